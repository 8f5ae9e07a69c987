/* Most nodes go back to snapshots, and the rest have adopted an epoch that too few still hold. */
#include "helpers/impostor.h"
#include "helpers/packet.h"

#include "protocol/epoch_rules.h"

#define NODES(first, last) ((node_set)((2 * node_bit(last) - 1) & ~(node_bit(first) - 1)))

static struct sim_disk snapshots[NODE_SLOTS];

static void take_snapshots(struct sim *sim, node_set nodes)
{
    FOR_EACH_NODE (i, nodes)
        sim_disk_copy(&snapshots[i], &sim->host[i].disk);
}

static void restore(struct sim *sim, node_set nodes)
{
    FOR_EACH_NODE (i, nodes) {
        sim_replace_disk(sim, i, &snapshots[i]);
        sim_disk_clear(&snapshots[i]);
    }
    FOR_EACH_NODE (i, nodes)
        assert_true(sim_start(sim, i));
}

/* The snapshots have epoch 1, and the other nodes epoch 4. */
static struct sim *open_aged(enum key_family family, unsigned nodes, unsigned threshold,
                             node_set copied)
{
    struct sim *sim = scene_open_family(family, nodes, threshold);
    take_snapshots(sim, copied);
    for (unsigned i = 0; i < 3; i++)
        scene_reshare(sim);
    return sim;
}

static uint64_t adopted_by(const struct sim *sim, unsigned index)
{
    return sim_node_key(sim, index, sim->keys[0])->adopted->epoch.number;
}

/* Every node ends with one share, of an epoch above all that came before. */
static void assert_recovers(struct sim *sim, uint64_t number)
{
    assert_true(scene_settles(sim, sim_running(sim)));
    FOR_EACH_NODE (i, sim_running(sim)) {
        assert_int_equal(adopted_by(sim, i), number);
        assert_int_equal(scene_shares(sim, i), 1);
    }
    assert_true(sim_signs(sim, sim->keys[0], sim_running(sim)));
    scene_reshare(sim);
    scene_close(sim);
}

static void assert_nothing_changes(struct sim *sim, unsigned kept, uint64_t number)
{
    sim_run(sim, A_LONG_WHILE);
    FOR_EACH_NODE (i, sim_running(sim))
        assert_int_equal(scene_shares(sim, i), 1);
    assert_int_equal(adopted_by(sim, kept), number);
}

TEST(restored_nodes_reshare_past_the_rest_unaided)
{
    const struct {
        enum key_family family;
        unsigned nodes;
        unsigned threshold;
        node_set restored;
    } cases[] = {
        {FAMILY_RSA, 3, 2, NODES(1, 2)}, {FAMILY_EC, 3, 2, NODES(1, 2)},
        {FAMILY_EC, 3, 2, NODES(2, 3)},  {FAMILY_RSA, 4, 2, NODES(2, 4)},
        {FAMILY_EC, 4, 2, NODES(1, 3)},  {FAMILY_RSA, 5, 3, NODES(1, 4)},
        {FAMILY_EC, 5, 3, NODES(3, 5)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sim *sim =
            open_aged(cases[i].family, cases[i].nodes, cases[i].threshold, cases[i].restored);
        restore(sim, cases[i].restored);
        assert_recovers(sim, 5);
    }
}

TEST(snapshots_may_differ_in_age_if_k_share_an_epoch)
{
    struct sim *sim = open_aged(FAMILY_EC, 4, 2, NODES(2, 3));
    take_snapshots(sim, node_bit(1));
    scene_reshare(sim);
    restore(sim, NODES(1, 3));
    assert_recovers(sim, 6);
}

TEST(nothing_is_erased_while_no_epoch_has_k_holders)
{
    struct sim *sim = open_aged(FAMILY_RSA, 3, 2, node_bit(1));
    take_snapshots(sim, node_bit(2));
    scene_reshare(sim);
    restore(sim, NODES(1, 2));
    sim_permit(sim, sim->keys[0], true);
    assert_nothing_changes(sim, 3, 5);
    scene_close(sim);
}

TEST(snapshots_may_predate_the_roster)
{
    struct sim *sim = open_aged(FAMILY_EC, 3, 2, NODES(1, 2));
    scene_replace(sim, 3);
    SIM_RUN_UNTIL(sim, scene_adopted(sim)->epoch.number == 5, A_LONG_WHILE);
    assert_true(scene_settles(sim, ALL_NODES & sim->roster.nodes));
    restore(sim, NODES(1, 2));
    assert_recovers(sim, 6);
}

/* The admin may have dealt because the old shares were stolen. */
TEST(an_epoch_from_before_the_last_deal_is_never_reshared)
{
    struct sim *sim = open_aged(FAMILY_RSA, 3, 2, NODES(1, 2));
    sim_deal(sim, sim->keys[0], 2, sim->roster.nodes);
    sim_run(sim, 3000);
    uint64_t dealt = adopted_by(sim, 3);
    restore(sim, NODES(1, 2));
    sim_permit(sim, sim->keys[0], true);
    assert_nothing_changes(sim, 3, dealt);
    sim_deal(sim, sim->keys[0], 2, sim->roster.nodes);
    sim_run(sim, 3000);
    assert_recovers(sim, sim->keys[0]->deal->epoch.number);
}

TEST(an_epoch_that_an_absent_node_may_complete_is_not_overtaken)
{
    for (unsigned returns = 0; returns < 2; returns++) {
        struct sim *sim = open_aged(FAMILY_RSA, 4, 2, NODES(1, 2));
        sim_kill(sim, 4);
        restore(sim, NODES(1, 2));
        assert_nothing_changes(sim, 3, 4);
        if (returns)
            assert_true(sim_start(sim, 4));
        else
            sim_permit(sim, sim->keys[0], true);
        assert_recovers(sim, returns ? 4 : 5);
    }
}

TEST(fewer_than_2k_minus_2_rsa_holders_need_the_admin)
{
    struct sim *sim = open_aged(FAMILY_RSA, 5, 3, NODES(1, 3));
    restore(sim, NODES(1, 3));
    assert_nothing_changes(sim, 5, 4);
    sim_permit(sim, sim->keys[0], true);
    SIM_RUN_UNTIL(sim, adopted_by(sim, 1) == 5, A_LONG_WHILE);
    assert_int_equal(scene_adopted(sim)->epoch.eligible, NODES(1, 5));
    assert_recovers(sim, 5);
}

TEST(distant_nodes_recover_too)
{
    for (unsigned threshold = 2; threshold <= 3; threshold++) {
        struct sim *sim = open_aged(FAMILY_RSA, 2 * threshold - 1, threshold, NODES(1, threshold));
        sim->network.latency = 300;
        restore(sim, NODES(1, threshold));
        if (threshold > 2) {
            assert_nothing_changes(sim, 5, 4);
            sim_permit(sim, sim->keys[0], true);
        }
        assert_recovers(sim, 5);
    }
}

TEST(with_link_keys_the_restored_nodes_must_be_replaced)
{
    struct sim *sim = scene_open_family(FAMILY_EC, 3, 2);
    scene_set_link_keys(sim, true, sim->roster.nodes);
    scene_reshare(sim);
    take_snapshots(sim, NODES(1, 2));
    scene_reshare(sim);
    scene_reshare(sim);
    restore(sim, NODES(1, 2));
    assert_nothing_changes(sim, 3, 4);
    scene_replace(sim, 1);
    scene_replace(sim, 2);
    SIM_RUN_UNTIL(sim, adopted_by(sim, 3) > 4, A_LONG_WHILE);
    assert_recovers(sim, 5);
}

/* Node 3 invites the other two to a reshare with this number, and says whether they staged it. */
static bool members_accept(struct sim *sim, uint64_t number)
{
    struct run_message run = scene_invitation(sim, RUN_RESHARE, 3, NODES(1, 2));
    run.descriptor.epoch_id = sim_node_key(sim, 1, sim->keys[0])->adopted->epoch.id;
    run.descriptor.number = number;
    scene_send_run(sim, 3, NODES(1, 2), &run);
    sim_run(sim, 200);
    return sim_node_key(sim, 1, sim->keys[0])->held->record->epoch.number == number;
}

TEST(members_skip_only_as_far_as_a_stranded_node_needs)
{
    struct sim *sim = open_aged(FAMILY_RSA, 3, 2, NODES(1, 2));
    assert_false(members_accept(sim, 5));
    assert_true(sim_logged(sim, 1, "no stranded node"));
    restore(sim, NODES(1, 2));
    assert_true(scene_connects(sim, sim->roster.nodes));
    assert_false(members_accept(sim, 6));
    assert_true(members_accept(sim, 5));
    scene_close(sim);
}

static bool claim_to_the_leader(struct sim *sim, struct sim_packet *packet)
{
    if (packet->from == 4 && packet->to == 1)
        packet_claim_epoch(sim, packet, sim->network.tamper_context);
    return true;
}

TEST(a_liar_that_looks_stranded_to_the_leader_stops_no_reshare)
{
    struct error err;
    struct sim *sim = scene_open(4, 2);
    struct epoch claim = scene_adopted(sim)->epoch;
    claim.number = 1000;
    claim.id.bytes[0] ^= 1;
    scene_tamper(sim, claim_to_the_leader, &claim);
    assert_ok(sim_reshare(sim, sim->keys[0], 1, &err), &err);
    assert_int_equal(adopted_by(sim, 1), 1001);
    scene_close(sim);
}

TEST(a_claim_cannot_use_up_the_numbers)
{
    const struct epoch parent = {.number = 7};
    assert_true(rule_may_overtake(&parent, &(struct epoch){.number = 6 + EPOCHS_SKIPPED_MAX}));
    assert_false(rule_may_overtake(&parent, &(struct epoch){.number = 7 + EPOCHS_SKIPPED_MAX}));

    uint64_t high = rule_skip_limit(EPOCH_NUMBER_HIGH - 1, 0);
    uint64_t longest = rule_skip_limit(high, 0) - high;
    assert_in_range(high + RESHARES_MAX * longest, high + 1, DEAL_NUMBER_MAX / 2);
    assert_int_equal(rule_skip_limit(DEAL_NUMBER_MAX, UINT16_MAX), DEAL_NUMBER_MAX);
}

static bool claim_to_all(struct sim *sim, struct sim_packet *packet)
{
    if (packet->from == 4)
        packet_claim_epoch(sim, packet, sim->network.tamper_context);
    return true;
}

/* Node 4 looks stranded to nodes 1 and 2, and node 2 never gets a delta. */
static bool claim_and_spoil(struct sim *sim, struct sim_packet *packet)
{
    if (packet->to == 2)
        packet_withhold_delta(packet);
    return packet->to == 3 || claim_to_all(sim, packet);
}

static struct epoch false_epoch(const struct sim *sim, uint64_t number)
{
    struct epoch claim = scene_adopted(sim)->epoch;
    claim.number = number;
    claim.id.bytes[0] ^= 1;
    return claim;
}

/* Node 4 invites nodes 1 and 2 to skip as far as they may, and only node 1 stages the result. */
static struct sim *open_with_spoilt_skips(unsigned count)
{
    struct sim *sim = scene_open(4, 2);
    struct epoch claim = false_epoch(sim, EPOCHS_SKIPPED_MAX);
    for (unsigned i = 1; i <= 4; i++)
        sim->host[i].node->passes.next_stranded_pass_at = INT64_MAX;
    scene_tamper(sim, claim_and_spoil, &claim);
    for (unsigned i = 0; i < count; i++) {
        sim_run(sim, A_LONG_WHILE / 2);
        struct run_message run = scene_invitation(sim, RUN_RESHARE, 4, NODES(1, 2));
        run.descriptor.number = 1 + EPOCHS_SKIPPED_MAX;
        scene_send_run(sim, 4, NODES(1, 2), &run);
    }
    sim_run(sim, A_LONG_WHILE / 2);
    scene_tamper(sim, NULL, NULL);
    sim_kill(sim, 4);
    return sim;
}

TEST(ordinary_reshares_erase_a_skip_that_was_never_adopted)
{
    struct error err;
    struct sim *sim = open_with_spoilt_skips(1);
    assert_int_equal(scene_shares(sim, 1), 2);
    for (unsigned i = 0; i < 2; i++)
        assert_ok(sim_reshare(sim, sim->keys[0], 2, &err), &err);
    assert_true(scene_settles(sim, NODES(1, 3)));
    scene_close(sim);
}

TEST(a_member_stages_one_skip_at_a_time)
{
    struct sim *sim = open_with_spoilt_skips(3);
    assert_int_equal(scene_shares(sim, 1), 2);
    scene_close(sim);
}

TEST(the_admin_can_overtake_from_any_distance)
{
    struct error err;
    struct sim *sim = open_aged(FAMILY_RSA, 4, 2, NODES(1, 3));
    struct epoch claim = false_epoch(sim, 3 + EPOCHS_SKIPPED_MAX);
    scene_tamper(sim, claim_to_all, &claim);
    assert_ok(sim_reshare(sim, sim->keys[0], 1, &err), &err);
    scene_tamper(sim, NULL, NULL);
    assert_true(scene_settles(sim, NODES(1, 4)));
    restore(sim, NODES(1, 3));
    assert_nothing_changes(sim, 4, 4 + EPOCHS_SKIPPED_MAX);
    sim_permit(sim, sim->keys[0], true);
    assert_recovers(sim, 5 + EPOCHS_SKIPPED_MAX);
}

/* Node 4 claims an epoch that is out of reach, and the admin waives the limits. */
static void skip_for_a_liar(struct sim *sim, unsigned waivers)
{
    struct error err;
    struct epoch claim = false_epoch(sim, UINT64_C(1) << 47);
    scene_tamper(sim, claim_to_all, &claim);
    while (waivers-- > 0)
        sim_permit(sim, sim->keys[0], true);
    assert_ok(sim_reshare(sim, sim->keys[0], 1, &err), &err);
    scene_tamper(sim, NULL, NULL);
    assert_true(scene_settles(sim, NODES(1, 4)));
}

TEST(a_liar_gains_from_each_waiver_only_once)
{
    struct sim *sim = scene_open(4, 2);
    for (unsigned n = 1; n <= 2; n++) {
        skip_for_a_liar(sim, 1);
        assert_int_equal(adopted_by(sim, 1),
                         1 + n * (EPOCHS_SKIPPED_MAX + EPOCHS_SKIPPED_PER_WAIVER));
    }
    scene_close(sim);
}

/* A member that has staged a spoilt skip has fewer than the others, and would refuse their limit.
 */
TEST(a_quorum_skips_by_one_waiver_however_many_its_leader_has)
{
    struct sim *sim = scene_open(4, 2);
    skip_for_a_liar(sim, 3);
    assert_int_equal(adopted_by(sim, 1), 1 + EPOCHS_SKIPPED_MAX + EPOCHS_SKIPPED_PER_WAIVER);
    scene_close(sim);
}

TEST(further_waivers_reach_past_what_a_liar_gained)
{
    struct sim *sim = scene_open(4, 2);
    take_snapshots(sim, NODES(1, 3));
    skip_for_a_liar(sim, 1);
    uint64_t number = adopted_by(sim, 4);
    sim_run(sim, A_LONG_WHILE);
    restore(sim, NODES(1, 3));
    sim_run(sim, A_LONG_WHILE);
    sim_permit(sim, sim->keys[0], true);
    assert_nothing_changes(sim, 4, number);
    sim_permit(sim, sim->keys[0], true);
    assert_recovers(sim, number + 1);
}

/* The numbers are above the date in milliseconds, and the clocks disagree by decades. */
TEST(no_clock_has_a_say_in_a_skip)
{
    struct sim *sim = scene_open(4, 2);
    for (unsigned i = 0; i < 64; i++)
        skip_for_a_liar(sim, 1);
    take_snapshots(sim, NODES(1, 3));
    for (unsigned i = 0; i < 3; i++)
        scene_reshare(sim);
    uint64_t number = adopted_by(sim, 4);
    assert_true(number > 2 * (uint64_t)sim_date(sim));
    sim->host[1].date_offset = -sim_date(sim);
    sim->host[2].date_offset = sim_date(sim);
    restore(sim, NODES(1, 3));
    assert_recovers(sim, number + 1);
}

TEST(a_share_that_was_set_aside_is_tried_again)
{
    struct sim *sim = scene_open(3, 3);
    struct sim_disk *files = &sim->host[1].disk;
    struct disk disk = sim_disk_as_disk(files);
    char aside[2 * FILE_NAME_SIZE];
    sim_kill(sim, 1);
    for (unsigned i = 0; i < files->count; i++) {
        if (!sim_name_starts_with(&files->names[i], "share-"))
            continue;
        (void)snprintf(aside, sizeof(aside), "damaged-%s", files->names[i].text);
        assert_int_equal(disk.rename(files, files->names[i].text, aside), 0);
    }
    assert_true(sim_start(sim, 1));
    assert_int_equal(scene_shares(sim, 1), 1);
    assert_int_equal(sim_disk_count(files, "damaged-"), 0);
    scene_close(sim);
}

TEST(a_skip_that_cannot_be_healed_does_not_hide_the_epoch_in_use)
{
    struct sim *sim = open_with_spoilt_skips(1);
    struct epoch claim = sim_node_key(sim, 1, sim->keys[0])->held->record->epoch;
    scene_tamper(sim, claim_to_all, &claim);
    assert_true(sim_start(sim, 4));
    sim_run(sim, A_LONG_WHILE);
    sim_kill(sim, 2);
    scene_wipe(sim, 3);
    sim_run(sim, A_LONG_WHILE);
    assert_int_equal(scene_shares(sim, 3), 0);
    assert_true(sim_start(sim, 2));
    sim_run(sim, 4 * A_LONG_WHILE);
    assert_int_equal(scene_shares(sim, 3), 1);
    scene_close(sim);
}

static const struct sim_name *first_share(const struct sim_disk *files)
{
    const struct sim_name *name = files->names;
    while (!sim_name_starts_with(name, "share-"))
        name++;
    return name;
}

TEST(erasing_an_old_epoch_spares_the_damaged_share_of_the_adopted_one)
{
    struct sim *sim = open_aged(FAMILY_RSA, 3, 2, node_bit(1));
    struct sim_disk *files = &sim->host[1].disk;
    const struct sim_name *old = first_share(&snapshots[1]);
    sim_kill(sim, 1);
    sim_kill(sim, 2); /* so that it cannot heal */
    struct buffer *newest = &first_share(files)->live->contents;
    newest->data[newest->len - 1] ^= 1;
    assert_int_equal(
        sim_disk_as_disk(files).create(files, old->text, buffer_span(&old->live->contents)), 0);
    sim_disk_clear(&snapshots[1]);
    assert_true(sim_start(sim, 1));
    sim_run(sim, 3000);
    assert_int_equal(sim_disk_count(files, "share-"), 0);
    assert_int_equal(sim_disk_count(files, "damaged-share-"), 1);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(restored_nodes_reshare_past_the_rest_unaided),
        cmocka_unit_test(snapshots_may_differ_in_age_if_k_share_an_epoch),
        cmocka_unit_test(nothing_is_erased_while_no_epoch_has_k_holders),
        cmocka_unit_test(snapshots_may_predate_the_roster),
        cmocka_unit_test(an_epoch_from_before_the_last_deal_is_never_reshared),
        cmocka_unit_test(an_epoch_that_an_absent_node_may_complete_is_not_overtaken),
        cmocka_unit_test(fewer_than_2k_minus_2_rsa_holders_need_the_admin),
        cmocka_unit_test(distant_nodes_recover_too),
        cmocka_unit_test(with_link_keys_the_restored_nodes_must_be_replaced),
        cmocka_unit_test(members_skip_only_as_far_as_a_stranded_node_needs),
        cmocka_unit_test(a_liar_that_looks_stranded_to_the_leader_stops_no_reshare),
        cmocka_unit_test(a_claim_cannot_use_up_the_numbers),
        cmocka_unit_test(ordinary_reshares_erase_a_skip_that_was_never_adopted),
        cmocka_unit_test(a_member_stages_one_skip_at_a_time),
        cmocka_unit_test(the_admin_can_overtake_from_any_distance),
        cmocka_unit_test(a_liar_gains_from_each_waiver_only_once),
        cmocka_unit_test(a_quorum_skips_by_one_waiver_however_many_its_leader_has),
        cmocka_unit_test(further_waivers_reach_past_what_a_liar_gained),
        cmocka_unit_test(no_clock_has_a_say_in_a_skip),
        cmocka_unit_test(a_share_that_was_set_aside_is_tried_again),
        cmocka_unit_test(a_skip_that_cannot_be_healed_does_not_hide_the_epoch_in_use),
        cmocka_unit_test(erasing_an_old_epoch_spares_the_damaged_share_of_the_adopted_one),
    };
    return RUN_TESTS(tests);
}
