/* The command line, parsed and checked once for every subcommand. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum flag {
    FLAG_IDENTITY,
    FLAG_NODE,
    FLAG_OUT,
    FLAG_FORCE,
    FLAG_UNSAFE,
    FLAG_NAME,
    FLAG_THRESHOLD,
    FLAG_CURVE,
    FLAG_TYPE,
    FLAG_CLIENT,
    FLAG_RATE,
    FLAG_ALLOW,
    FLAG_PASSIN,
    FLAG_PASSOUT,
    FLAG_PROPOSAL,
    FLAG_CLUSTER,
    FLAG_ADMIN,
    FLAG_QUORUM,
    FLAG_LINK_KEYS,
    FLAG_BACKUPS,
    FLAG_PREFIX,
    FLAG_MAX_KEYS,
    FLAG_FROM_KEY,
    FLAG_CHECK,
    FLAG_EXPORT,
    FLAG_QUIET,
    FLAG_YES,
    FLAG_JSON,
    FLAG_ENSURE,
    FLAG_IN_PLACE,
    FLAG_ALL_KEYS,
    FLAG_MAX_AGE,
    FLAG_CERT,
    FLAG_PKCS11,
    FLAG_MODULE,
    FLAG_SYSTEM_CONF,
    FLAG_THETA,
    FLAG_TAU,
    FLAG_NODES,
    FLAG_BUDGET,
    FLAG_VM_COST,
    FLAG_MAX_LATENCY,
    FLAG_LATENCY_MODEL,
    FLAG_LATENCY_FROM,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_COUNT
};

#define FLAG(name) (UINT64_C(1) << FLAG_##name)

/* Enough for the files and passphrases of two policies' admins, and the list of one. */
#define REPEATS_MAX 96

struct arguments {
    const char *value[FLAG_COUNT]; /* NULL if absent, and "" for a flag that takes no value */
    uint64_t number[FLAG_COUNT];   /* of a numeric flag, or the rights of --allow; 0 if absent */
    struct repeat {
        enum flag flag;
        const char *value;
    } repeats[REPEATS_MAX]; /* the values of a flag after its first */
    size_t repeat_count;
    char **operands;
    size_t operand_count;
    bool may_propose; /* the command takes --proposal */
};

/* Flags may come anywhere. The operands include the subcommand's words. */
MUST_USE bool arguments_parse(struct arguments *arguments, int argc, char **argv,
                              struct error *err);
bool has_flag(const struct arguments *arguments, enum flag flag);
/* For a flag that may be repeated: its values from 0 on, and then NULL. */
const char *flag_value_at(const struct arguments *arguments, enum flag flag, size_t at);
const char *flag_name(enum flag flag);
/* One line of --help. */
void flag_print_help(enum flag flag);
