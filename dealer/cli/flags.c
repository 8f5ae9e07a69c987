#include "dealer/cli/flags.h"

#include "config/key_entry.h"
#include "config/policy.h"
#include "config/typed_address.h"
#include "crypto/rsa/key.h"

#include <stdio.h>
#include <string.h>

#define REPEATABLE (FLAG(IDENTITY) | FLAG(PASSIN) | FLAG(ADMIN))

static bool read_threshold(const char *text, uint64_t *number, struct error *err)
{
    return number_parse(text, "--threshold", 2, MAX_NODES, number, err);
}

static bool read_nodes(const char *text, uint64_t *number, struct error *err)
{
    return number_parse(text, "--nodes", 2, MAX_NODES, number, err);
}

static bool read_max_age(const char *text, uint64_t *number, struct error *err)
{
    return number_parse(text, "--max-age", 0, UINT32_MAX, number, err);
}

static bool read_key_name(const char *text, uint64_t *number, struct error *err)
{
    *number = 0;
    return name_check(text, "key", err);
}

static bool read_client_name(const char *text, uint64_t *number, struct error *err)
{
    *number = 0;
    return name_check(text, "client", err);
}

static bool read_rate(const char *text, uint64_t *number, struct error *err)
{
    return number_parse(text, "--rate", 1, UINT32_MAX, number, err);
}

static bool read_address(const char *text, uint64_t *number, struct error *err)
{
    struct host_port address;
    *number = 0;
    return typed_address_parse(text, ADDRESS_TO_DIAL, &address, err);
}

static bool read_rights(const char *text, uint64_t *rights, struct error *err)
{
    for (const char *word = text;; word += strcspn(word, ",") + 1) {
        size_t len = strcspn(word, ",");
        if (len == strlen("sign") && strncmp(word, "sign", len) == 0)
            *rights |= RIGHT_SIGN;
        else if (len == strlen("decrypt") && strncmp(word, "decrypt", len) == 0)
            *rights |= RIGHT_DECRYPT;
        else
            return FAIL(err, ERROR_ARGUMENT,
                        "--allow takes sign, decrypt or sign,decrypt, not '%.80s'", text);
        if (word[len] == '\0')
            return true;
    }
}

static bool read_quorum(const char *text, uint64_t *number, struct error *err)
{
    return number_parse(text, "--quorum", 1, ADMINS_MAX, number, err);
}

static bool read_switch(const char *text, uint64_t *number, struct error *err)
{
    *number = strcmp(text, "on") == 0;
    return *number != 0 || strcmp(text, "off") == 0 ||
           FAIL(err, ERROR_ARGUMENT, "--link-keys and --backups take on or off, not '%.80s'", text);
}

static bool read_prefix(const char *text, uint64_t *number, struct error *err)
{
    *number = 0;
    return name_check(text, "key", err) || FAIL_IN(err, "--prefix");
}

static bool read_max_keys(const char *text, uint64_t *number, struct error *err)
{
    return number_parse(text, "--max-keys", 1, CLUSTER_KEYS_MAX, number, err);
}

/* Ed25519 has no size to choose, and gives 0. */
static bool read_type(const char *text, uint64_t *bits, struct error *err)
{
    *bits = 0;
    if (strcasecmp(text, "ed25519") == 0)
        return true;
    if (strncasecmp(text, "rsa:", strlen("rsa:")) != 0)
        return FAIL(err, ERROR_ARGUMENT,
                    "--type takes ed25519 or rsa:BITS, not '%.80s'; for an EC key use --curve",
                    text);
    return number_parse(text + strlen("rsa:"), "the size in --type", RSA_MIN_BITS, RSA_MAX_BITS,
                        bits, err) &&
           (*bits % 8 == 0 ||
            FAIL(err, ERROR_ARGUMENT, "the size in --type must be a multiple of 8"));
}

static const struct {
    const char *name;
    const char *value; /* what the value is called, or NULL if it takes none */
    const char *help;
    bool (*read)(const char *text, uint64_t *number, struct error *err);
} flags[FLAG_COUNT] = {
    [FLAG_IDENTITY] = {"identity", "FILE",
                       "the role file to act as (or HERMES_IDENTITY); admins' may repeat", NULL},
    [FLAG_NODE] = {"node", "HOST:PORT", "a node to ask for the roster, if the file's is stale",
                   read_address},
    [FLAG_OUT] = {"out", "PATH", "where to write", NULL},
    [FLAG_FORCE] = {"force", NULL, "overwrite files that exist", NULL},
    [FLAG_UNSAFE] = {"unsafe", NULL, "override a safety refusal", NULL},
    [FLAG_NAME] = {"name", "NAME", "the key's name in the cluster", read_key_name},
    [FLAG_THRESHOLD] = {"threshold", "K", "how many nodes it takes to use the key", read_threshold},
    [FLAG_CURVE] = {"curve", "CURVE", "P-256 (the default), P-384 or P-521", NULL},
    [FLAG_TYPE] = {"type", "TYPE", "ed25519 or rsa:BITS, instead of --curve", read_type},
    [FLAG_CLIENT] = {"client", "NAME", "the name of a key file, unique for its key",
                     read_client_name},
    [FLAG_RATE] = {"rate", "PER_SECOND", "the most uses that each node allows it", read_rate},
    [FLAG_ALLOW] = {"allow", "RIGHTS", "sign (the default), decrypt or sign,decrypt", read_rights},
    [FLAG_PASSIN] = {"passin", "SOURCE", "pass:TEXT, env:NAME, file:PATH, fd:N or stdin", NULL},
    [FLAG_PASSOUT] = {"passout", "SOURCE", "encrypt the new role file; the sources are --passin's",
                      NULL},
    [FLAG_PROPOSAL] = {"proposal", "FILE", "change nothing, and write this for admins to approve",
                       NULL},
    [FLAG_CLUSTER] = {"cluster", "FILE", "the description that 'describe' wrote", NULL},
    [FLAG_ADMIN] = {"admin", "NAME=PIN", "an admin; repeat it for the whole new list", NULL},
    [FLAG_QUORUM] = {"quorum", "M", "how many admins a change needs", read_quorum},
    [FLAG_LINK_KEYS] = {"link-keys", "on|off", "make a copy of a node's file and disk expire",
                        read_switch},
    [FLAG_BACKUPS] = {"backups", "on|off", "allow backups, which a quorum can open", read_switch},
    [FLAG_PREFIX] = {"prefix", "PREFIX", "how the names of the issuer's keys must begin",
                     read_prefix},
    [FLAG_MAX_KEYS] = {"max-keys", "N", "how many keys the issuer may have (100 by default)",
                       read_max_keys},
    [FLAG_FROM_KEY] = {"from-key", "KEYFILE", "deal new shares from the original key", NULL},
    [FLAG_CHECK] = {"check", NULL, "only verify; needs no network", NULL},
    [FLAG_EXPORT] = {"export", "FILE", "write one key as PKCS#8; needs no network", NULL},
    [FLAG_QUIET] = {"quiet", NULL, "print nothing on success", NULL},
    [FLAG_YES] = {"yes", NULL, "confirm the change, which may not be undone", NULL},
    [FLAG_JSON] = {"json", NULL, "print JSON", NULL},
    [FLAG_ENSURE] = {"ensure", NULL, "succeed and change nothing if all is already as asked", NULL},
    [FLAG_IN_PLACE] = {"in-place", NULL, "rewrite each file, keeping all else in it", NULL},
    [FLAG_ALL_KEYS] = {"all-keys", NULL, "on every key that has this client", NULL},
    [FLAG_MAX_AGE] = {"max-age", "SECONDS",
                      "count an older epoch as degraded, or as due for a reshare", read_max_age},
    [FLAG_CERT] = {"cert", "FILE", "a certificate that must match the key", NULL},
    [FLAG_PKCS11] = {"pkcs11", NULL, "test the PKCS#11 module in place of the provider", NULL},
    [FLAG_MODULE] = {"module", "PATH",
                     "where hermes.so is on the server; for check, hermes-pkcs11.so", NULL},
    [FLAG_SYSTEM_CONF] = {"system-conf", "FILE", "the system's openssl.cnf, if not OpenSSL's own",
                          NULL},
    [FLAG_THETA] = {"theta", "SECONDS", "the mean time that it takes to steal one node's share",
                    NULL},
    [FLAG_TAU] = {"tau", "SECONDS", "the time between reshares", NULL},
    [FLAG_NODES] = {"nodes", "L", "rate this many nodes, with --threshold", read_nodes},
    [FLAG_BUDGET] = {"budget", "MONEY", "search within this cost of all nodes", NULL},
    [FLAG_VM_COST] = {"vm-cost", "MONEY", "the cost of one node", NULL},
    [FLAG_MAX_LATENCY] = {"max-latency", "MS", "search within this latency", NULL},
    [FLAG_LATENCY_MODEL] = {"latency-model", "C0,C1,C2,C3", "latency is C0 + C1 L + C2 K + C3 L/K",
                            NULL},
    [FLAG_LATENCY_FROM] = {"latency-from", "FILE", "fit that model to the benchmark's JSON", NULL},
    [FLAG_HELP] = {"help", NULL, "show this help", NULL},
    [FLAG_VERSION] = {"version", NULL, "show the version", NULL},
};

bool has_flag(const struct arguments *arguments, enum flag flag)
{
    return arguments->value[flag] != NULL;
}

const char *flag_value_at(const struct arguments *arguments, enum flag flag, size_t at)
{
    if (at == 0)
        return arguments->value[flag];
    for (size_t i = 0; i < arguments->repeat_count; i++) {
        if (arguments->repeats[i].flag == flag && --at == 0)
            return arguments->repeats[i].value;
    }
    return NULL;
}

const char *flag_name(enum flag flag)
{
    return flags[flag].name;
}

void flag_print_help(enum flag flag)
{
    char left[64];
    (void)snprintf(left, sizeof(left), "--%s %s", flags[flag].name,
                   flags[flag].value != NULL ? flags[flag].value : "");
    printf("  %-22s %s\n", left, flags[flag].help);
}

/* Not getopt_long, whose abbreviations a later flag could make ambiguous in someone's script. */
static enum flag find_flag(const char *word, size_t len)
{
    if (strcmp(word, "-h") == 0)
        return FLAG_HELP;
    size_t flag = 0;
    while (flag < FLAG_COUNT && !(word[1] == '-' && strlen(flags[flag].name) + 2 == len &&
                                  strncmp(word + 2, flags[flag].name, len - 2) == 0))
        flag++;
    return (enum flag)flag;
}

/* Takes --flag, --flag VALUE or --flag=VALUE, and leaves *word at the last word it used. */
static bool take_flag(struct arguments *arguments, char ***word, struct error *err)
{
    const char *text = **word;
    size_t len = strcspn(text, "=");
    enum flag flag = find_flag(text, len);
    if (flag == FLAG_COUNT)
        return FAIL(err, ERROR_ARGUMENT, "unknown option %.*s", (int)len, text);
    if (has_flag(arguments, flag) && (REPEATABLE >> flag & 1) == 0)
        return FAIL(err, ERROR_ARGUMENT, "--%s is given twice", flags[flag].name);
    if (flags[flag].value == NULL) {
        arguments->value[flag] = "";
        return text[len] == '\0' ||
               FAIL(err, ERROR_ARGUMENT, "--%s takes no value", flags[flag].name);
    }
    const char *value = text[len] == '=' ? text + len + 1 : *++*word;
    if (value == NULL || *value == '\0')
        return FAIL(err, ERROR_ARGUMENT, "--%s needs a value", flags[flag].name);
    if (!has_flag(arguments, flag))
        arguments->value[flag] = value;
    else if (arguments->repeat_count < REPEATS_MAX)
        arguments->repeats[arguments->repeat_count++] = (struct repeat){flag, value};
    else
        return FAIL(err, ERROR_ARGUMENT, "--%s is given too often", flags[flag].name);
    return flags[flag].read == NULL || flags[flag].read(value, &arguments->number[flag], err);
}

bool arguments_parse(struct arguments *arguments, int argc, char **argv, struct error *err)
{
    *arguments = (struct arguments){.operands = argv + 1};
    bool flags_ended = false;
    for (char **word = argv + 1; word < argv + argc; word++) {
        if (flags_ended || (*word)[0] != '-' || (*word)[1] == '\0')
            arguments->operands[arguments->operand_count++] = *word;
        else if (strcmp(*word, "--") == 0)
            flags_ended = true;
        else if (!take_flag(arguments, &word, err))
            return false;
    }
    return true;
}
