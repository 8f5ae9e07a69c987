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
    FLAG_CLIENT,
    FLAG_RATE,
    FLAG_ALLOW,
    FLAG_PASSIN,
    FLAG_FROM_KEY,
    FLAG_CHECK,
    FLAG_EXPORT,
    FLAG_QUIET,
    FLAG_YES,
    FLAG_JSON,
    FLAG_MAX_AGE,
    FLAG_CERT,
    FLAG_MODULE,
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

struct arguments {
    const char *value[FLAG_COUNT]; /* NULL if absent, and "" for a flag that takes no value */
    uint64_t number[FLAG_COUNT];   /* of a numeric flag, or the rights of --allow; 0 if absent */
    char **operands;
    size_t operand_count;
};

/* Flags may come anywhere. The operands include the subcommand's words. */
MUST_USE bool arguments_parse(struct arguments *arguments, int argc, char **argv,
                              struct error *err);
bool has_flag(const struct arguments *arguments, enum flag flag);
const char *flag_name(enum flag flag);
/* One line of --help. */
void flag_print_help(enum flag flag);
