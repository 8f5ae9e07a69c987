/* Nodes whose meters are out of step, and a client that asks all of them every millisecond. */
#include "protocol/token_bucket.h"
#include "support/unit.h"

#define START 100000
#define SECONDS 200

struct trial {
    unsigned nodes;
    unsigned threshold;
    uint32_t rate;
    enum rate_claim claim;
    bool borrows;
};

static bool ask(struct token_bucket *bucket, uint32_t rate, enum rate_claim claim, millis now)
{
    struct use_request use = {.request.input = {(const uint8_t *)&now, sizeof(now)}};
    rate_set_claim(&use, claim);
    return rate_allows_use(bucket, rate, &use, now);
}

/* Returns the results, in hundredths of the rate. */
static unsigned run(struct trial trial)
{
    struct token_bucket meters[MAX_NODES] = {0};
    unsigned given[MAX_NODES] = {0};
    unsigned results = 0;
    for (unsigned i = 0; i < trial.nodes; i++) {
        while (token_bucket_allows(&meters[i], trial.rate,
                                   START - i * 1000 / trial.rate / trial.nodes))
            continue;
    }
    for (millis now = START; now < START + SECONDS * 1000; now++) {
        bool granted[MAX_NODES] = {0};
        unsigned answers = 0;
        for (unsigned i = 0; i < trial.nodes; i++)
            answers += granted[i] = ask(&meters[i], trial.rate, trial.claim, now);
        for (unsigned i = 0; i < trial.nodes; i++) {
            if (trial.borrows && granted[0] && !granted[i] && answers < trial.threshold)
                answers += granted[i] = ask(&meters[i], trial.rate, RATE_BORROW, now);
            given[i] += granted[i];
        }
        results += answers >= trial.threshold;
    }
    for (unsigned i = 0; i < trial.nodes; i++)
        assert_true(given[i] <= (SECONDS + 1) * trial.rate + 2);
    return results * 100 / (SECONDS * trial.rate);
}

static void expect(enum rate_claim claim, bool borrows, unsigned least, unsigned most)
{
    static const unsigned shapes[][2] = {{2, 2}, {3, 2}, {3, 3}, {5, 3}, {16, 11}, {16, 16}};
    static const uint32_t rates[] = {1, 5, 50};
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        for (size_t r = 0; r < COUNT_OF(rates); r++) {
            unsigned got =
                run((struct trial){shapes[s][0], shapes[s][1], rates[r], claim, borrows});
            print_message("(%u,%u) at rate %u: %u%%\n", shapes[s][0], shapes[s][1], rates[r], got);
            assert_in_range(got, least, most);
        }
    }
}

TEST(control_first_come_first_served_gives_nothing)
{
    expect(RATE_IN_TURN, false, 0, 0);
}

TEST(a_combiner_that_borrows_gets_the_whole_rate)
{
    expect(RATE_IN_TURN, true, 99, 101);
}

TEST(the_draw_gives_most_of_it_to_one_that_cannot_borrow)
{
    expect(RATE_BY_DRAW, false, 60, 101);
}

TEST(always_borrowing_gains_one_small_burst_and_no_more)
{
    struct token_bucket bucket = {0};
    unsigned given = 0;
    for (millis now = START; now <= START + SECONDS * 1000; now++)
        given += ask(&bucket, 8, RATE_BORROW, now);
    assert_int_equal(given, 8 * (SECONDS + 1) + 2 + 8 / 4);
}

TEST(a_client_within_its_rate_is_never_refused)
{
    for (enum rate_claim claim = RATE_BY_DRAW; claim <= RATE_BORROW; claim++) {
        struct token_bucket bucket = {0};
        for (unsigned n = 1; n < 10; n++)
            assert_true(ask(&bucket, 10, claim, START));
        for (millis now = START; now < START + SECONDS * 1000; now += 100)
            assert_true(ask(&bucket, 10, claim, now));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(control_first_come_first_served_gives_nothing),
        cmocka_unit_test(a_combiner_that_borrows_gets_the_whole_rate),
        cmocka_unit_test(the_draw_gives_most_of_it_to_one_that_cannot_borrow),
        cmocka_unit_test(always_borrowing_gains_one_small_burst_and_no_more),
        cmocka_unit_test(a_client_within_its_rate_is_never_refused),
    };
    return RUN_TESTS(tests);
}
