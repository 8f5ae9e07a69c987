/* The subcommands. Each returns the exit status; if it sets the error, main prints it. */
#pragma once

#include "config/roster.h"
#include "dealer/cli/flags.h"

#include <stdlib.h>
#include <sysexits.h>

static inline int exit_status(bool ok)
{
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_init(const struct arguments *arguments, struct error *err);
int command_keygen(const struct arguments *arguments, struct error *err);
int command_grant(const struct arguments *arguments, struct error *err);
int command_revoke(const struct arguments *arguments, struct error *err);
int command_plan(const struct arguments *arguments, struct error *err);
int command_split(const struct arguments *arguments, struct error *err);
int command_reshare(const struct arguments *arguments, struct error *err);
int command_reshare_from_key(const struct arguments *arguments, struct error *err);
int command_delete(const struct arguments *arguments, struct error *err);
int command_node_add(const struct arguments *arguments, struct error *err);
int command_node_replace(const struct arguments *arguments, struct error *err);
int command_node_remove(const struct arguments *arguments, struct error *err);
int command_node_move(const struct arguments *arguments, struct error *err);
int command_cron_replace(const struct arguments *arguments, struct error *err);
int command_update(const struct arguments *arguments, struct error *err);
int command_describe(const struct arguments *arguments, struct error *err);
int command_admin_new(const struct arguments *arguments, struct error *err);
int command_policy_show(const struct arguments *arguments, struct error *err);
int command_policy_set(const struct arguments *arguments, struct error *err);
int command_issuer_add(const struct arguments *arguments, struct error *err);
int command_issuer_remove(const struct arguments *arguments, struct error *err);
int command_approve(const struct arguments *arguments, struct error *err);
int command_backup(const struct arguments *arguments, struct error *err);
int command_restore(const struct arguments *arguments, struct error *err);
int command_status(const struct arguments *arguments, struct error *err);
int command_check(const struct arguments *arguments, struct error *err);
int command_openssl_conf(const struct arguments *arguments, struct error *err);
int command_activate(const struct arguments *arguments, struct error *err);
int command_deactivate(const struct arguments *arguments, struct error *err);

/* NAME=HOST[:PORT]. If the address is optional and left out, `node` keeps the one it has. */
MUST_USE bool node_spec_parse(const char *text, bool address_optional, struct roster_node *node,
                              struct error *err);
