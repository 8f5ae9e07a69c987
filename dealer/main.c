#include "base/secret/heap.h"
#include "base/secret/pages.h"
#include "crypto/context.h"
#include "dealer/cli/interrupts.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cli/secret_memory.h"
#include "dealer/commands/commands.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define MANY SIZE_MAX
#define SESSION (FLAG(IDENTITY) | FLAG(PASSIN) | FLAG(NODE))
#define CHANGING (FLAG(ENSURE) | FLAG(JSON))
#define CHANGE (SESSION | CHANGING | FLAG(UNSAFE))
#define PROPOSABLE (CHANGE | FLAG(PROPOSAL) | FLAG(FORCE))
/* So that a script may pass the same leading flags to every subcommand. */
#define ALWAYS_ACCEPTED FLAG(IDENTITY)

/* Whether a command has a whole private key in memory, and so must run in secret pages. */
enum whole_key {
    NO_KEY,
    READS_KEY,
    BY_FLAG /* --from-key reads one, and --type makes one */
};

static const struct command {
    const char *name;
    const char *synopsis;
    const char *summary;
    command_function *run;
    enum whole_key whole_key;
    size_t min_operands;
    size_t max_operands;
    uint64_t required;
    uint64_t optional;
} commands[] = {
    {"init", "--out DIR NAME=HOST:PORT...", "Create the role files of a cluster of 2 to 16 nodes",
     command_init, NO_KEY, 1, MANY, FLAG(OUT), CHANGING | FLAG(FORCE) | FLAG(PASSIN)},
    {"split", "KEYFILE --name NAME --threshold K --out FILE",
     "Split a private key over the nodes, and write the key file that replaces it", command_split,
     READS_KEY, 1, 1, FLAG(NAME) | FLAG(THRESHOLD) | FLAG(OUT),
     CHANGE | FLAG(FORCE) | FLAG(ALLOW) | FLAG(RATE)},
    {"keygen", "--name NAME --curve CURVE --threshold K --out FILE",
     "Generate an EC or Ed25519 key in shares, or RSA in memory, and write its key file",
     command_keygen, BY_FLAG, 0, 0, FLAG(NAME) | FLAG(THRESHOLD) | FLAG(OUT),
     CHANGE | FLAG(FORCE) | FLAG(CURVE) | FLAG(TYPE) | FLAG(ALLOW) | FLAG(RATE)},
    {"reshare", "[NAME...]", "Start a new epoch for the named keys, or for all", command_reshare,
     BY_FLAG, 0, MANY, 0, CHANGE | FLAG(QUIET) | FLAG(FROM_KEY) | FLAG(THRESHOLD) | FLAG(MAX_AGE)},
    {"status", "", "Show nodes, keys and epochs; exit 0 if healthy, 1 if degraded, 2 if worse",
     command_status, NO_KEY, 0, 0, 0, SESSION | FLAG(JSON) | FLAG(MAX_AGE)},
    {"grant", "NAME --client CLIENT --out FILE", "Write one more key file, for another host",
     command_grant, NO_KEY, 1, 1, FLAG(CLIENT) | FLAG(OUT), PROPOSABLE | FLAG(ALLOW) | FLAG(RATE)},
    {"revoke", "NAME --client CLIENT", "Make a key file stop working", command_revoke, NO_KEY, 0, 1,
     FLAG(CLIENT), CHANGE | FLAG(ALL_KEYS)},
    {"delete", "NAME --yes", "Erase a key on every node", command_delete, NO_KEY, 1, 1, FLAG(YES),
     PROPOSABLE},
    {"node add", "NAME=HOST:PORT --out FILE", "Add a node, and write its role file",
     command_node_add, NO_KEY, 1, 1, FLAG(OUT), PROPOSABLE},
    {"node replace", "NAME[=HOST:PORT] --out FILE",
     "Give a node a new role file, and perhaps a new address", command_node_replace, NO_KEY, 1, 1,
     FLAG(OUT), PROPOSABLE},
    {"node remove", "NAME", "Take a node out of the roster", command_node_remove, NO_KEY, 1, 1, 0,
     PROPOSABLE},
    {"node move", "NAME=HOST:PORT...", "Give nodes new addresses, and keep their role files",
     command_node_move, NO_KEY, 1, MANY, 0, PROPOSABLE},
    {"cron replace", "--out FILE", "Replace the cron identity", command_cron_replace, NO_KEY, 0, 0,
     FLAG(OUT), PROPOSABLE},
    {"describe", "--out FILE", "Write the cluster's public description, for 'admin new'",
     command_describe, NO_KEY, 0, 0, FLAG(OUT), SESSION | CHANGING | FLAG(FORCE)},
    {"admin new", "--cluster FILE --out FILE", "Make an admin's identity, and print its pin",
     command_admin_new, NO_KEY, 0, 0, FLAG(CLUSTER) | FLAG(OUT),
     CHANGING | FLAG(PASSOUT) | FLAG(FORCE)},
    {"policy show", "", "Show the admins, the quorum, the issuers and the settings",
     command_policy_show, NO_KEY, 0, 0, 0, SESSION | FLAG(JSON)},
    {"policy set", "", "Change the admins, the quorum or the settings", command_policy_set, NO_KEY,
     0, 0, 0, PROPOSABLE | FLAG(ADMIN) | FLAG(QUORUM) | FLAG(LINK_KEYS) | FLAG(BACKUPS)},
    {"issuer add", "NAME --prefix PREFIX --out FILE",
     "Write a role file that may make and delete keys of its own", command_issuer_add, NO_KEY, 1, 1,
     FLAG(PREFIX) | FLAG(OUT), PROPOSABLE | FLAG(MAX_KEYS) | FLAG(PASSOUT)},
    {"issuer remove", "NAME", "Retire an issuer; its keys keep working", command_issuer_remove,
     NO_KEY, 1, 1, 0, PROPOSABLE},
    {"approve", "FILE", "Read a proposal and sign it; with enough signatures, apply it",
     command_approve, NO_KEY, 1, 1, 0, CHANGE | FLAG(YES)},
    {"backup", "--out FILE", "Write a backup of every key, which only a quorum of admins can open",
     command_backup, NO_KEY, 0, 0, FLAG(OUT), SESSION | CHANGING | FLAG(FORCE)},
    {"restore", "FILE [NAME...]", "Deal keys from a backup, or verify or export them",
     command_restore, READS_KEY, 1, MANY, 0,
     CHANGE | FLAG(YES) | FLAG(THRESHOLD) | FLAG(CHECK) | FLAG(EXPORT) | FLAG(FORCE)},
    {"update", "FILE --out NEW | --in-place FILE...",
     "Give role files and key files the newest roster and policy", command_update, NO_KEY, 1, MANY,
     0,
     CHANGING | FLAG(OUT) | FLAG(IN_PLACE) | FLAG(NODE) | FLAG(FORCE) | FLAG(PASSIN) |
         FLAG(PASSOUT)},
    {"check", "KEYFILE", "Test the provider, each node, a real signature and the certificate",
     command_check, NO_KEY, 1, 1, 0,
     FLAG(CERT) | FLAG(PKCS11) | FLAG(MODULE) | FLAG(NODE) | FLAG(JSON) | FLAG(SYSTEM_CONF)},
    {"openssl-conf", "", "Print an openssl.cnf that activates the provider", command_openssl_conf,
     NO_KEY, 0, 0, 0, FLAG(MODULE) | FLAG(SYSTEM_CONF) | FLAG(JSON)},
    {"activate", "", "Activate the provider for every program, in the system's openssl.cnf",
     command_activate, NO_KEY, 0, 0, 0,
     CHANGING | FLAG(MODULE) | FLAG(SYSTEM_CONF) | FLAG(CHECK) | FLAG(UNSAFE)},
    {"deactivate", "", "Undo 'activate'", command_deactivate, NO_KEY, 0, 0, 0,
     CHANGING | FLAG(SYSTEM_CONF)},
    {"plan", "--theta SECONDS --tau SECONDS",
     "Choose nodes and threshold for a budget and a latency limit, or rate a set-up", command_plan,
     NO_KEY, 0, 0, FLAG(THETA) | FLAG(TAU),
     FLAG(NODES) | FLAG(THRESHOLD) | FLAG(BUDGET) | FLAG(VM_COST) | FLAG(MAX_LATENCY) |
         FLAG(LATENCY_MODEL) | FLAG(LATENCY_FROM) | FLAG(JSON)},
};

static void print_overview(void)
{
    puts("Usage: hermes-dealer [--identity FILE] COMMAND [ARGUMENT...]\n\n"
         "Splits private keys over Hermes nodes and looks after them.\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-13s %s\n", commands[i].name, commands[i].summary);
    puts("\n'hermes-dealer COMMAND --help' lists a command's options; --version shows the "
         "version.\nExit status: 0 done, 1 failed, 64 wrong usage.");
}

static void print_help(const struct command *command)
{
    printf("Usage: hermes-dealer %s %s%s[OPTION...]\n\n%s.\n\n", command->name, command->synopsis,
           command->synopsis[0] != '\0' ? " " : "", command->summary);
    for (size_t flag = 0; flag < FLAG_COUNT; flag++) {
        if (((command->required | command->optional | FLAG(HELP)) >> flag & 1) != 0)
            flag_print_help((enum flag)flag);
    }
}

/* How many operands the command's name takes up, or 0 if they do not spell it. */
static size_t match(const struct command *command, const struct arguments *arguments)
{
    const char *rest = command->name;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        size_t len = strcspn(rest, " ");
        if (strlen(arguments->operands[i]) != len ||
            strncmp(arguments->operands[i], rest, len) != 0)
            return 0;
        if (rest[len] == '\0')
            return i + 1;
        rest += len + 1;
    }
    return 0;
}

static const struct command *take_command(struct arguments *arguments)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        size_t words = match(&commands[i], arguments);
        if (words > 0) {
            arguments->operands += words;
            arguments->operand_count -= words;
            return &commands[i];
        }
    }
    return NULL;
}

static bool check_usage(const struct command *command, const struct arguments *arguments,
                        struct error *err)
{
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        enum flag flag = (enum flag)i;
        bool accepted = ((command->required | command->optional | ALWAYS_ACCEPTED) >> i & 1) != 0;
        if (has_flag(arguments, flag) && !accepted)
            return FAIL(err, ERROR_ARGUMENT, "%s takes no --%s", command->name, flag_name(flag));
        if (!has_flag(arguments, flag) && (command->required >> i & 1) != 0)
            return FAIL(err, ERROR_ARGUMENT, "%s needs --%s", command->name, flag_name(flag));
    }
    if (arguments->operand_count > command->max_operands)
        return FAIL(err, ERROR_ARGUMENT, "unexpected argument '%.80s'",
                    arguments->operands[command->max_operands]);
    if (arguments->operand_count < command->min_operands)
        return FAIL(err, ERROR_ARGUMENT, "an argument is missing: %s %s", command->name,
                    command->synopsis);
    return (command->optional & FLAG(IDENTITY)) == 0 || has_flag(arguments, FLAG_IDENTITY) ||
           FAIL(err, ERROR_ARGUMENT, "%s needs --identity or HERMES_IDENTITY", command->name);
}

static void explain_missing_command(const struct arguments *arguments, struct error *err)
{
    if (arguments->operand_count == 0) {
        error_set(err, ERROR_ARGUMENT, "a command is needed");
        return;
    }
    const char *word = arguments->operands[0];
    const char *joint = "; try";
    size_t len = strlen(word);
    error_set(err, ERROR_ARGUMENT, "unknown command '%.80s'", word);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strncmp(commands[i].name, word, len) == 0 && commands[i].name[len] == ' ') {
            error_append(err, "%s '%s'", joint, commands[i].name);
            joint = " or";
        }
    }
}

/* These print a report in either form, and no other text. */
static bool prints_own_json(const struct command *command)
{
    return command->run == command_status || command->run == command_plan ||
           command->run == command_policy_show;
}

static int execute(const struct command *command, const struct arguments *arguments,
                   struct error *err)
{
    if (!(heap_hook_openssl() || FAIL_OPENSSL(err, "take an allocator")) || !crypto_init(err))
        return EXIT_FAILURE;
    bool has_whole_key = command->whole_key == READS_KEY ||
                         (command->whole_key == BY_FLAG &&
                          (has_flag(arguments, FLAG_FROM_KEY) || has_flag(arguments, FLAG_TYPE)));
    return has_whole_key ? run_in_secret_memory(command->run, arguments, err)
                         : command->run(arguments, err);
}

static int execute_for_json(const struct command *command, const struct arguments *arguments,
                            struct error *err)
{
    if (!result_begin(err))
        return EXIT_FAILURE;
    int status = execute(command, arguments, err);
    bool is_changing = (command->optional & FLAG(ENSURE)) != 0;
    if (status == EX_USAGE || result_end(is_changing, status != EXIT_SUCCESS ? err : NULL) ||
        status != EXIT_SUCCESS)
        return status;
    error_set(err, ERROR_FILE, "cannot write to standard output: %s; check where it leads",
              strerror(errno));
    return EXIT_FAILURE;
}

static int run(const struct command *command, struct arguments *arguments, struct error *err)
{
    if (has_flag(arguments, FLAG_VERSION)) {
        puts("hermes-dealer " HERMES_VERSION);
        return EXIT_SUCCESS;
    }
    if (has_flag(arguments, FLAG_HELP)) {
        if (command != NULL)
            print_help(command);
        else
            print_overview();
        return EXIT_SUCCESS;
    }
    if (command == NULL) {
        explain_missing_command(arguments, err);
        return EX_USAGE;
    }
    const char *identity = getenv("HERMES_IDENTITY");
    if (!has_flag(arguments, FLAG_IDENTITY) && identity != NULL && identity[0] != '\0')
        arguments->value[FLAG_IDENTITY] = identity;
    if (!check_usage(command, arguments, err))
        return EX_USAGE;
    arguments->may_propose = (command->optional & FLAG(PROPOSAL)) != 0;
    return has_flag(arguments, FLAG_JSON) && !prints_own_json(command)
               ? execute_for_json(command, arguments, err)
               : execute(command, arguments, err);
}

int main(int argc, char **argv)
{
    struct arguments arguments;
    struct error err = {0};
    const struct command *command = NULL;
    int status = EX_USAGE;
    (void)signal(SIGXFSZ, SIG_IGN);
    secret_pages_forbid_dumps();
    if (arguments_parse(&arguments, argc, argv, &err)) {
        command = take_command(&arguments);
        status = run(command, &arguments, &err);
    }
    output_discard();
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        error_set(&err, ERROR_FILE, "cannot write to standard output: %s; check where it leads",
                  strerror(errno));
        status = EXIT_FAILURE;
    }
    if (status == EX_USAGE)
        error_append(&err, "; see 'hermes-dealer %s%s--help'", command != NULL ? command->name : "",
                     command != NULL ? " " : "");
    if (status != EXIT_SUCCESS && err.code != ERROR_NONE)
        output_note("%s", err.text);
    interrupts_end();
    return status;
}
