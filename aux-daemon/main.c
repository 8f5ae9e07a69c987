#include "aux-daemon/daemon.h"
#include "aux-daemon/log.h"
#include "aux-daemon/threads/pool.h"
#include "base/secret/heap.h"
#include "base/secret/pages.h"
#include "config/typed_address.h"
#include "crypto/context.h"
#include "crypto/sealed_box.h"
#include "node/presign/reserve.h"

#include <getopt.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sysexits.h>

#define CONTINUE (-1)

static const char usage[] =
    "Usage: hermes-auxd --identity FILE --state-dir DIR [OPTION...]\n"
    "\n"
    "Runs one Hermes node in the foreground, logging to standard error, until SIGTERM.\n"
    "\n"
    "  --identity FILE     the node's file from 'hermes-dealer init' (or HERMES_IDENTITY)\n"
    "  --state-dir DIR     where it keeps its shares; created if it is missing\n"
    "  --state-key FILE    encrypt shares and link keys with this key (or HERMES_STATE_KEY_FILE)\n"
    "  --old-state-key FILE  change from this key to that of --state-key\n"
    "  --unseal            decrypt the state with --state-key, and keep it in clear\n"
    "  --listen HOST:PORT  listen here, not on its address in the roster\n"
    "  --threads N         threads for signing (default: one for each processor)\n"
    "  --stock-seconds N   stock EC keys that have no spare node for N s of demand (default: 80)\n"
    "  --stock-max N       but with at most N presignatures, over all keys (default: 8192)\n"
    "  --metrics HOST:PORT serve Prometheus metrics there, at /metrics, and /healthz and /readyz\n"
    "  --audit-log FILE    append a JSON line for each change, refusal and use; SIGHUP reopens it\n"
    "  --help, --version\n";

static int wrong_usage(const char *problem, const char *word)
{
    log_line(LOG_LEVEL_EVENT, "%s%s; see 'hermes-auxd --help'", problem, word);
    return EX_USAGE;
}

static unsigned count_processors(void)
{
    cpu_set_t allowed;
    int count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return count < WORKERS_MAX ? (unsigned)count : WORKERS_MAX;
}

static int take_number(const char *flag, unsigned lowest, unsigned highest, unsigned *value)
{
    struct error err;
    uint64_t number = 0;
    if (!number_parse(optarg, flag, lowest, highest, &number, &err))
        return wrong_usage(err.text, "");
    *value = (unsigned)number;
    return CONTINUE;
}

static int take_option(int option, const char *word, struct daemon_options *options)
{
    struct host_port address;
    struct error err;
    switch (option) {
    case 'i':
        options->identity = optarg;
        return CONTINUE;
    case 's':
        options->state_directory = optarg;
        return CONTINUE;
    case 'k':
        options->state_key = optarg;
        return CONTINUE;
    case 'o':
        options->old_state_key = optarg;
        return CONTINUE;
    case 'u':
        options->unseal = true;
        return CONTINUE;
    case 'a':
        options->audit_log = optarg;
        return CONTINUE;
    case 'l':
    case 'm':
        *(option == 'l' ? &options->listen : &options->metrics) = optarg;
        return typed_address_parse(optarg, ADDRESS_TO_LISTEN_ON, &address, &err)
                   ? CONTINUE
                   : wrong_usage(err.text, "");
    case 't':
        return take_number("--threads", 1, WORKERS_MAX, &options->workers);
    case 'S':
        return take_number("--stock-seconds", 0, RESERVE_SECONDS_MAX, &options->stock_seconds);
    case 'M':
        return take_number("--stock-max", 0, RESERVE_MAX, &options->stock_max);
    case 'h':
        return fputs(usage, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    case 'V':
        return puts("hermes-auxd " HERMES_VERSION) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    default:
        return wrong_usage(option == ':' ? "a value is missing after " : "unknown option ", word);
    }
}

static int parse_arguments(int argc, char **argv, struct daemon_options *options)
{
    static const struct option known[] = {
        {"identity", required_argument, NULL, 'i'},
        {"state-dir", required_argument, NULL, 's'},
        {"state", required_argument, NULL, 's'}, /* as an abbreviation it would be ambiguous */
        {"state-key", required_argument, NULL, 'k'},
        {"old-state-key", required_argument, NULL, 'o'},
        {"unseal", no_argument, NULL, 'u'},
        {"listen", required_argument, NULL, 'l'},
        {"threads", required_argument, NULL, 't'},
        {"stock-seconds", required_argument, NULL, 'S'},
        {"stock-max", required_argument, NULL, 'M'},
        {"audit-log", required_argument, NULL, 'a'},
        {"metrics", required_argument, NULL, 'm'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    for (int option = 0; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        int status = take_option(option, argv[optind - 1], options);
        if (status != CONTINUE)
            return status;
    }
    if (optind < argc)
        return wrong_usage("unexpected argument ", argv[optind]);
    if (options->identity == NULL || options->state_directory == NULL)
        return wrong_usage(options->identity == NULL ? "--identity" : "--state-dir", " is needed");
    if (options->state_key == NULL && (options->unseal || options->old_state_key != NULL))
        return wrong_usage(options->unseal ? "--unseal" : "--old-state-key", " needs --state-key");
    if (options->unseal && options->old_state_key != NULL)
        return wrong_usage("--unseal does not go with ", "--old-state-key");
    return CONTINUE;
}

/* Every worker process of every server keeps a link open, so the usual 1024 is soon too few. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int argc, char **argv)
{
    struct daemon_options options = {.identity = getenv("HERMES_IDENTITY"),
                                     .state_key = getenv("HERMES_STATE_KEY_FILE"),
                                     .workers = count_processors(),
                                     .stock_seconds = RESERVE_SECONDS_DEFAULT,
                                     .stock_max = RESERVE_DEFAULT};
    int status = parse_arguments(argc, argv, &options);
    if (status != CONTINUE)
        return status;

    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGHUP, SIG_IGN);
    raise_descriptor_limit();
    struct error err;
    secret_pages_forbid_dumps();
    if ((heap_hook_openssl() || FAIL_OPENSSL(&err, "take an allocator")) && crypto_init(&err) &&
        (sodium_ready() || FAIL(&err, ERROR_INTERNAL, "cannot start libsodium")) &&
        daemon_run(&options, &err))
        return EXIT_SUCCESS;
    log_line(LOG_LEVEL_EVENT, "%s", err.text);
    return EXIT_FAILURE;
}
