/* sim: runs a range of seeds, or replays one. */
#include "random_runs/storm.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_USAGE 2

struct arguments {
    const char *program;
    uint64_t seed;
    uint64_t count;
    enum weakness weakness;
    bool trace;
};

/* Written before each run, so that a crash can name its seed too. */
static char replay[4096];

static void print_replay_and_die(int signal_number)
{
    if (write(STDERR_FILENO, replay, strlen(replay)) < 0)
        _exit(EXIT_FAILURE);
    (void)raise(signal_number);
}

static void catch_crashes(void)
{
    static const int signals[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    const struct sigaction action = {.sa_handler = print_replay_and_die,
                                     .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction before;
        /* A sanitizer's handler says more, and then aborts. */
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            (void)sigaction(signals[i], &action, NULL);
    }
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && *end == '\0' && errno == 0;
}

static bool parse_weakness(const char *text, enum weakness *weakness)
{
    for (*weakness = WEAKNESS_NONE; *weakness < WEAKNESS_COUNT; (*weakness)++) {
        if (strcmp(text, weakness_names[*weakness]) == 0)
            return true;
    }
    return false;
}

static bool parse(int argc, char **argv, struct arguments *arguments)
{
    static const struct option options[] = {{"seed", required_argument, NULL, 's'},
                                            {"count", required_argument, NULL, 'c'},
                                            {"weaken", required_argument, NULL, 'w'},
                                            {"trace", no_argument, NULL, 't'},
                                            {0}};
    const char *seed = getenv("HERMES_SEED");
    bool ok = seed == NULL || parse_number(seed, &arguments->seed);
    for (int option = 0; ok && (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        arguments->trace |= option == 't';
        ok = option == 't' || (option == 's' && parse_number(optarg, &arguments->seed)) ||
             (option == 'c' && parse_number(optarg, &arguments->count)) ||
             (option == 'w' && parse_weakness(optarg, &arguments->weakness));
    }
    return ok && optind == argc && arguments->count > 0;
}

static int print_usage(const char *program)
{
    (void)fprintf(stderr, "Usage: %s [--seed FIRST] [--count SEEDS] [--trace] [--weaken RULE]\n",
                  program);
    (void)fputs("FIRST is by default $HERMES_SEED, or 0. RULE is one of:", stderr);
    for (size_t i = 0; i < WEAKNESS_COUNT; i++)
        (void)fprintf(stderr, " %s", weakness_names[i]);
    (void)fputs("\n", stderr);
    return EXIT_USAGE;
}

static bool passes(const struct arguments *arguments, uint64_t seed,
                   uint64_t tally[static TALLY_COUNT])
{
    bool weakened = arguments->weakness != WEAKNESS_NONE;
    (void)snprintf(replay, sizeof(replay),
                   "Seed %" PRIu64 " fails. Replay it with: %s --trace --seed %" PRIu64 "%s%s\n",
                   seed, arguments->program, seed, weakened ? " --weaken " : "",
                   weakened ? weakness_names[arguments->weakness] : "");
    struct outcome outcome = storm_run(seed, arguments->weakness, arguments->trace ? stdout : NULL);
    for (size_t i = 0; i < TALLY_COUNT; i++)
        tally[i] += outcome.tally[i];
    if (outcome.failure[0] != '\0')
        printf("%s    %s\n", replay, outcome.failure);
    return outcome.failure[0] == '\0';
}

int main(int argc, char **argv)
{
    struct arguments arguments = {.program = argv[0], .count = 1};
    if (!parse(argc, argv, &arguments))
        return print_usage(argv[0]);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    catch_crashes();
    printf("%" PRIu64 " seeds from HERMES_SEED=%" PRIu64 "\n", arguments.count, arguments.seed);

    uint64_t tally[TALLY_COUNT] = {0};
    uint64_t failures = 0;
    for (uint64_t i = 0; i < arguments.count; i++)
        failures += !passes(&arguments, arguments.seed + i, tally);
    for (size_t i = 0; i < TALLY_COUNT; i++)
        printf("%10" PRIu64 " %s\n", tally[i], tally_names[i]);
    printf("%" PRIu64 " of %" PRIu64 " seeds failed\n", failures, arguments.count);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
