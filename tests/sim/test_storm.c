/* The seeded run itself: that it repeats, reaches every kind of fault and notices a lost key. */
#include "random_runs/storm.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* The searches end long before, unless the run has lost its teeth. */
#define SEEDS_MAX 500

static void a_seed_gives_the_same_run_traced_or_not(void **state)
{
    (void)state;
    FILE *trace = tmpfile();
    assert_non_null(trace);
    uint64_t digests[8];
    for (size_t seed = 0; seed < COUNT_OF(digests); seed++)
        digests[seed] = storm_run(seed, WEAKNESS_NONE, NULL).digest;
    for (size_t seed = COUNT_OF(digests); seed-- > 0;)
        assert_int_equal(storm_run(seed, WEAKNESS_NONE, trace).digest, digests[seed]);
    for (size_t seed = 1; seed < COUNT_OF(digests); seed++)
        assert_int_not_equal(digests[seed], digests[seed - 1]);
    assert_true(ftell(trace) > 0);
    assert_int_equal(fclose(trace), 0);
}

static void runs_reach_everything_that_is_tallied(void **state)
{
    (void)state;
    unsigned unseen = (1U << TALLY_COUNT) - 1;
    for (uint64_t seed = 0; seed < SEEDS_MAX && unseen != 0; seed++) {
        struct outcome outcome = storm_run(seed, WEAKNESS_NONE, NULL);
        for (size_t i = 0; i < TALLY_COUNT; i++)
            unseen &= outcome.tally[i] > 0 ? ~(1U << i) : ~0U;
    }
    if (unseen != 0)
        fail_msg("there were no %s", tally_names[__builtin_ctz(unseen)]);
}

static bool shows(const struct outcome *outcome, enum weakness weakness)
{
    bool is_about_lies = weakness == WEAKNESS_SMALL_QUORUM || weakness == WEAKNESS_TRUST_LEADER;
    return strstr(outcome->failure, LEDGER_KEY_LOST) != NULL &&
           outcome->tally[TALLY_LOST_DISKS] == 0 &&
           (!is_about_lies || outcome->tally[TALLY_FALSE_REPORTS] > 0);
}

static uint64_t first_seed_that_shows(enum weakness weakness)
{
    for (uint64_t seed = 0; seed < SEEDS_MAX; seed++) {
        struct outcome outcome = storm_run(seed, weakness, NULL);
        if (shows(&outcome, weakness)) {
            print_message("%s, seed %" PRIu64 ": %s\n", weakness_names[weakness], seed,
                          outcome.failure);
            return seed;
        }
    }
    fail_msg("no seed loses the key under %s", weakness_names[weakness]);
    return 0;
}

static void each_weakened_rule_loses_a_key_that_the_real_rule_keeps(void **state)
{
    (void)state;
    for (enum weakness weakness = WEAKNESS_NONE + 1; weakness < WEAKNESS_COUNT; weakness++) {
        struct outcome control = storm_run(first_seed_that_shows(weakness), WEAKNESS_NONE, NULL);
        assert_string_equal(control.failure, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_seed_gives_the_same_run_traced_or_not),
        cmocka_unit_test(runs_reach_everything_that_is_tallied),
        cmocka_unit_test(each_weakened_rule_loses_a_key_that_the_real_rule_keeps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
