/* Whether OpenSSL's configuration activates the provider properly, and if not, what is wrong. */
#pragma once

#include "dealer/activation/system_file.h"
#include "dealer/cli/flags.h"

/* Loads the configuration into OpenSSL's default context, as a server would. */
MUST_USE bool check_openssl_conf(struct error *err);
/* The part of it that no change to Hermes's lines can cure. */
MUST_USE bool check_not_fips(struct error *err);
/* Fails if the lines that 'activate' added to a parsed file override its FIPS mode. */
MUST_USE bool check_fips_kept(const struct system_file *system, struct error *err);
/* Prints a warning if the configuration in use lacks something that the system's file sets. */
void check_system_policy(const struct arguments *arguments);
/* The same for the configuration at `path`. */
void check_policy_of(const char *path, const struct arguments *arguments);
