/* Puts a node together, runs it until SIGTERM or SIGINT, and takes it apart. */
#pragma once

#include "base/error.h"

struct daemon_options {
    const char *identity;
    const char *state_directory;
    const char *listen;        /* NULL for the roster's address */
    const char *audit_log;     /* may be NULL */
    const char *metrics;       /* likewise */
    const char *state_key;     /* likewise */
    const char *old_state_key; /* only with state_key, as is `unseal` */
    bool unseal;
    unsigned workers;
    unsigned stock_seconds;
    unsigned stock_max;
};

MUST_USE bool daemon_run(const struct daemon_options *options, struct error *err);
