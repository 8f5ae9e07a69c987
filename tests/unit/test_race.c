/* The choice between OpenSSL and the kernels, from invented times. */
#include "support/unit.h"

#include "crypto/modexp/modexp.h"
#include "crypto/modexp/race.h"

/* The machine's speed swings by more than the runners differ. Returns the commonest choice. */
static enum runner race(const uint64_t times[static RUNNER_COUNT], unsigned count, unsigned runs)
{
    unsigned chosen[RUNNER_COUNT] = {0};
    enum runner commonest = RUNNER_OPENSSL;
    for (unsigned run = 0; run < runs; run++) {
        enum runner runner = race_choose(3072, count);
        race_note(3072, runner, times[runner] * (1 + run / 25 % 3));
        if (++chosen[runner] > chosen[commonest])
            commonest = runner;
    }
    return commonest;
}

TEST(the_fastest_runner_is_chosen_and_other_widths_stay_with_openssl)
{
    uint64_t times[RUNNER_COUNT] = {[RUNNER_OPENSSL] = 1200,
                                    [RUNNER_SINGLE] = 1000,
                                    [RUNNER_SINGLE_512] = 1300,
                                    [RUNNER_IFMA] = 1400,
                                    [RUNNER_LANES] = 2500};
    assert_int_equal(race_choose(2560, KERNEL_LANES), RUNNER_OPENSSL);
    if (!kernel_supports(3072))
        skip();
    assert_int_equal(race(times, KERNEL_LANES, 100), RUNNER_LANES);
    assert_int_equal(race(times, 1, 100), RUNNER_SINGLE);
    assert_int_equal(race(times, 2, 100), RUNNER_SINGLE);
    assert_int_equal(race(times, 3, 100), RUNNER_LANES);
    times[RUNNER_OPENSSL] = 400;
    assert_int_equal(race(times, KERNEL_LANES, 40000), RUNNER_OPENSSL);
}

TEST(runners_far_behind_are_seldom_tried)
{
    unsigned others = 0;
    if (!kernel_supports(4096))
        skip();
    for (unsigned run = 0; run < 12000; run++) {
        enum runner runner = race_choose(4096, 1);
        race_note(4096, runner, runner == RUNNER_SINGLE ? 1000 : 2000);
        others += run >= 2000 && runner != RUNNER_SINGLE;
    }
    assert_in_range(others, 5, 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_runner_is_chosen_and_other_widths_stay_with_openssl),
        cmocka_unit_test(runners_far_behind_are_seldom_tried),
    };
    return RUN_TESTS(tests);
}
