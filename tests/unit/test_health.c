/* What the dealer concludes from reports, when K - 1 of them are lies. */
#include "support/cluster.h"
#include "support/unit.h"

#include "protocol/epoch_record.h"
#include "survey/key_health.h"
#include "survey/roster_safety.h"

#define GENERATION 10
#define FIVE 0x1fU
#define HONEST 0x07U
#define LIARS 0x18U

static struct survey survey;
static struct survey_item key;
static struct roster roster;

static int clear(void **state)
{
    (void)state;
    FOR_EACH_NODE (i, ALL_NODES)
        free(key.reports[i]);
    key = (struct survey_item){0};
    return 0;
}

static struct epoch epoch_of(uint8_t number, unsigned threshold, node_set mask)
{
    return (struct epoch){id_of(number),  GENERATION, 1,    number,
                          key.key.scheme, threshold,  mask, mask & roster.nodes};
}

static void adopt(node_set nodes, struct epoch epoch)
{
    FOR_EACH_NODE (i, nodes) {
        free(key.reports[i]);
        key.reports[i] = calloc(1, sizeof(struct peer_epochs) + sizeof(epoch));
        assert_non_null(key.reports[i]);
        *key.reports[i] = (struct peer_epochs){.has_adopted = true, .adopted = epoch, .count = 1};
        key.reports[i]->held[0] = epoch;
    }
}

/* Five nodes, and a key of threshold 3 whose epoch 1 is on all nodes of the mask. */
static void deal(enum mode mode, node_set mask)
{
    roster = roster_of(FIVE, 1);
    key.key =
        (struct key_entry){.generation = GENERATION, .scheme = scheme_of(mode), .threshold = 3};
    FOR_EACH_NODE (i, FIVE)
        survey.node[i].can_write = true;
    adopt(FIVE & mask, epoch_of(1, 3, mask));
}

static struct key_health health_of(node_set up)
{
    return key_health_of(&survey, &key, &roster, up, NULL);
}

static struct roster_safety safety_of_removing(unsigned node, node_set up)
{
    struct key_health health = health_of(up);
    struct roster after = roster_of(FIVE & ~node_bit(node), 2);
    struct epoch epoch = *health.current;
    epoch.eligible = health.eligible;
    return roster_safety_of(&(struct roster_change){&roster, &after, up}, &epoch, &roster,
                            health.holders);
}

TEST(spares_count_holders_and_for_a_reshare_only_willing_ones)
{
    deal(MODE_T_RSA, ALL_NODES);
    assert_int_equal(health_of(FIVE).signing_spare, 2);
    assert_int_equal(health_of(FIVE).resharing_spare, 0);
    survey.node[1].can_write = false;
    key.reports[2]->full = true;
    assert_int_equal(health_of(FIVE).signing_spare, 2);
    assert_int_equal(health_of(FIVE).resharing_spare, -2);
}

TEST(liars_choose_no_threshold_under_any_generation)
{
    for (uint64_t generation = GENERATION - 1; generation <= GENERATION + 1; generation++) {
        deal(MODE_T_RSA, ALL_NODES);
        struct epoch lie = epoch_of(9, 2, LIARS);
        lie.key_generation = generation;
        adopt(LIARS, lie);
        assert_int_equal(health_of(FIVE).holders, HONEST);
        struct key_health health = health_of(FIVE & ~1U);
        assert_int_equal(health.current->threshold, 3);
        assert_int_equal(health.signing_spare, -1);
        assert_int_equal(health.resharing_spare, -3);
        assert_null(health_of(LIARS).current);
    }
}

TEST(liars_choose_no_mode)
{
    deal(MODE_ECDSA, ALL_NODES);
    struct epoch lie = epoch_of(9, 3, ALL_NODES);
    lie.scheme = scheme_of(MODE_T_RSA);
    adopt(LIARS, lie);
    assert_ptr_equal(health_of(LIARS | 1).current->scheme, key.key.scheme);
    assert_int_equal(health_of(LIARS | 1).signing_spare, -4);
}

TEST(liars_choose_no_mask_and_no_quorum)
{
    deal(MODE_T_RSA, ALL_NODES);
    struct epoch lie = epoch_of(9, 3, LIARS | 4);
    adopt(LIARS, lie);
    node_set up = FIVE & ~4U;
    assert_false(health_of(up).confirmed);
    assert_int_equal(health_of(up).expected, FIVE);
    assert_int_equal(reshare_progress_of(&survey, &key, &roster, up, &lie).quorum, 5);
    assert_true(safety_of_removing(1, up).too_few_signers);

    /* Control: a third holder makes the same epoch true. */
    adopt(4, lie);
    assert_int_equal(health_of(FIVE).expected, LIARS | 4);
    assert_int_equal(reshare_progress_of(&survey, &key, &roster, FIVE, &lie).quorum, 3);
    assert_false(safety_of_removing(1, FIVE).too_few_signers);
}

TEST(liars_cannot_hide_an_absent_holder_of_a_d_rsa_key)
{
    deal(MODE_D_RSA, LIARS | 4);
    assert_false(safety_of_removing(1, FIVE).too_few_signers);
    adopt(LIARS, epoch_of(9, 3, LIARS | 1));
    assert_true(safety_of_removing(3, FIVE & ~4U).too_few_signers);
    assert_false(safety_of_removing(2, FIVE & ~4U).too_few_signers);
}

TEST(liars_cannot_hide_that_the_epoch_is_of_an_older_roster)
{
    deal(MODE_T_RSA, ALL_NODES);
    struct epoch lie = epoch_of(9, 3, ALL_NODES);
    lie.roster_generation = 2;
    adopt(LIARS, lie);
    assert_int_equal(health_of(LIARS | 1).oldest->roster_generation, 1);
}

TEST(liars_do_not_number_the_next_deal)
{
    deal(MODE_T_RSA, ALL_NODES);
    adopt(LIARS, epoch_of(200, 3, ALL_NODES));
    assert_int_equal(health_of(FIVE).highest_number, 1);
    adopt(1, epoch_of(200, 3, ALL_NODES));
    assert_int_equal(health_of(FIVE).highest_number, 200);
}

TEST(an_earlier_deal_counts_by_its_record_until_the_last_is_adopted)
{
    deal(MODE_T_RSA, ALL_NODES);
    struct record earlier = {.epoch = epoch_of(5, 2, ALL_NODES)};
    earlier.epoch.key_generation--;
    void *row = &earlier;
    const struct table records = {.rows = &row, .count = 1};
    adopt(LIARS, earlier.epoch);
    struct key_health health = key_health_of(&survey, &key, &roster, LIARS, &records);
    assert_int_equal(health.signing_spare, 0);
    assert_true(health.deal_unfinished);
    assert_int_equal(key_health_of(&survey, &key, &roster, LIARS | 1, &records).signing_spare, -2);
    earlier.key.id = id_of(7);
    assert_null(key_health_of(&survey, &key, &roster, LIARS, &records).current);
}

TEST(a_reshare_needs_adopters_beyond_the_liars)
{
    deal(MODE_T_RSA, ALL_NODES);
    struct epoch goal = epoch_of(9, 2, LIARS);
    adopt(LIARS, goal);
    struct reshare_progress progress = reshare_progress_of(&survey, &key, &roster, FIVE, &goal);
    assert_int_equal(progress.quorum, 5);
    assert_int_equal(progress.adopters, LIARS);
    assert_int_equal(progress.possible, LIARS);
}

TEST(a_removal_exposes_a_key_with_k_departed_holders)
{
    deal(MODE_T_RSA, ALL_NODES);
    assert_false(safety_of_removing(1, FIVE & ~2U).exposes_key);
    assert_true(safety_of_removing(1, FIVE & ~6U).exposes_key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(spares_count_holders_and_for_a_reshare_only_willing_ones, clear),
        cmocka_unit_test_teardown(liars_choose_no_threshold_under_any_generation, clear),
        cmocka_unit_test_teardown(liars_choose_no_mode, clear),
        cmocka_unit_test_teardown(liars_choose_no_mask_and_no_quorum, clear),
        cmocka_unit_test_teardown(liars_cannot_hide_an_absent_holder_of_a_d_rsa_key, clear),
        cmocka_unit_test_teardown(liars_cannot_hide_that_the_epoch_is_of_an_older_roster, clear),
        cmocka_unit_test_teardown(liars_do_not_number_the_next_deal, clear),
        cmocka_unit_test_teardown(an_earlier_deal_counts_by_its_record_until_the_last_is_adopted,
                                  clear),
        cmocka_unit_test_teardown(a_reshare_needs_adopters_beyond_the_liars, clear),
        cmocka_unit_test_teardown(a_removal_exposes_a_key_with_k_departed_holders, clear),
    };
    return RUN_TESTS(tests);
}
