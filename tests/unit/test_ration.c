#include "aux-daemon/telemetry/ration.h"
#include "support/unit.h"

#define START 100000
#define LIMITS                                                                                     \
    {                                                                                              \
        .each = {.burst = 100, .interval = 1000}, .all = {.burst = 200, .interval = 100 }          \
    }

static unsigned long lines;
static unsigned long accounted;

static bool count(const struct ration_account *account)
{
    lines++;
    accounted += account->left_out;
    return true;
}

static bool refuse(struct ration *ration, unsigned peer, millis now)
{
    struct id pin = {{(uint8_t)(peer >> 8), (uint8_t)peer}};
    struct ration_account *account = ration_admit(ration, &(struct ration_line){.pin = &pin}, now);
    if (account == NULL)
        return false;
    lines++;
    accounted += 1 + account->left_out;
    account->left_out = 0;
    return true;
}

TEST(more_peers_than_can_exist_are_bounded_and_all_counted)
{
    const unsigned peers = RATION_PEERS_MAX + 1000;
    const unsigned seconds = 10;
    struct ration ration = LIMITS;
    millis now = START;
    lines = accounted = 0;
    for (; now < START + seconds * 1000; now += 1000) {
        for (unsigned peer = 0; peer < peers; peer++)
            (void)refuse(&ration, peer, now);
        ration_tick(&ration, count, now);
        assert_true(ration.accounts.count <= RATION_PEERS_MAX);
    }
    assert_true(lines <= 3UL * (200 + 10 * seconds));

    for (; ration.accounts.count > 0 && now < START + 2000000; now += 1000)
        ration_tick(&ration, count, now);
    assert_int_equal(ration.accounts.count, 0);
    assert_int_equal(accounted, peers * seconds);
    ration_end(&ration, count);
}

TEST(a_quiet_peer_is_shown_amid_the_floods_of_many)
{
    struct ration ration = LIMITS;
    for (unsigned second = 0; second < 30; second++) {
        millis now = START + second * 1000;
        for (unsigned n = 0; n < 10000; n++)
            (void)refuse(&ration, n % 100, now);
        assert_false(refuse(&ration, 0, now));
        assert_true(refuse(&ration, 1000 + second, now));
        ration_tick(&ration, count, now);
    }
    ration_end(&ration, count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_peers_than_can_exist_are_bounded_and_all_counted),
        cmocka_unit_test(a_quiet_peer_is_shown_amid_the_floods_of_many),
    };
    return RUN_TESTS(tests);
}
