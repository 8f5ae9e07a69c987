/* Who gets healed, who does not, and what a failed heal shows to the donors. */
#include "helpers/packet.h"

#include "crypto/lagrange.h"
#include "crypto/rsa/t_rsa.h"

/* With k = 2, a signature from this node and one other needs its share. */
static void assert_heals(struct sim *sim, unsigned index)
{
    assert_true(scene_settles(sim, sim->roster.nodes));
    assert_true(sim_logged(sim, index, "healed epoch"));
    assert_true(sim_signs(sim, sim->keys[0], node_bit(1) | node_bit(index)));
    scene_reshare(sim);
    scene_close(sim);
}

TEST(an_empty_node_heals)
{
    struct sim *sim = scene_open(3, 2);
    scene_wipe(sim, 3);
    assert_heals(sim, 3);
}

TEST(a_restored_node_heals_and_erases_its_old_share)
{
    static struct sim_disk backup;
    struct sim *sim = scene_open(3, 2);
    sim_disk_copy(&backup, &sim->host[3].disk);
    scene_reshare(sim);
    sim_replace_disk(sim, 3, &backup);
    sim_disk_clear(&backup);
    assert_true(sim_start(sim, 3));
    assert_heals(sim, 3);
}

static void assert_enrolled_node_heals(unsigned index)
{
    struct sim *sim = scene_open(3, 2);
    sim_change_roster(sim, node_bit(index), 0);
    scene_wipe(sim, index);
    sim_run(sim, A_LONG_WHILE);
    assert_int_equal(scene_adopted(sim)->epoch.roster_generation, sim->roster.generation);
    assert_heals(sim, index);
}

TEST(a_replaced_or_added_node_heals_and_a_reshare_follows)
{
    assert_enrolled_node_heals(3);
    assert_enrolled_node_heals(4);
}

TEST(a_long_absent_node_heals_after_reshares_and_a_new_roster)
{
    struct sim *sim = scene_open(4, 2);
    sim_kill(sim, 4);
    sim_change_roster(sim, node_bit(2), 0);
    assert_true(sim_start(sim, 2));
    sim_run(sim, A_LONG_WHILE);
    for (unsigned i = 0; i < 50; i++)
        scene_reshare(sim);
    sim_run(sim, 3600 * (millis)1000);
    assert_true(sim_start(sim, 4));
    assert_heals(sim, 4);
}

TEST(thousands_of_reshares_with_heals_keep_the_share_length)
{
    struct sim *sim = scene_open(3, 2);
    size_t len = t_rsa_share_bits(sim->keys[0]->public_key.rsa) / 8;
    for (unsigned n = 1; n <= 2000; n++) {
        if (n % 10 == 0)
            scene_wipe(sim, 2 + n / 10 % 2);
        scene_reshare(sim);
        FOR_EACH_NODE (i, sim->roster.nodes) {
            struct buffer share = {0};
            put_idle_secret(&share, &sim_node_key(sim, i, sim->keys[0])->held->share);
            assert_int_equal(share.len, len);
            assert_in_range(share.data[0], 4, 255); /* at least 2^(B-6) */
            buffer_free(&share);
        }
    }
    assert_int_equal(scene_adopted(sim)->fields.reshares, 2000);
    assert_true(sim_signs(sim, sim->keys[0], node_bit(2) | node_bit(3)));
    scene_close(sim);
}

/* The lowest donor adds factor 2^exponent to its donation. */
struct shifting {
    int64_t factor;
    size_t exponent;
    unsigned target;

    unsigned attempts[NODE_SLOTS];
    millis donated_at;   /* when the first attempt's last donation was sent */
    struct buffer shown; /* all that the target sent, and when */
};

static void shift_donation(const struct shifting *shifting, struct sim_packet *packet,
                           struct run_message *run)
{
    struct fixed_int donation;
    struct fixed_int shift;
    struct buffer shifted = {0};
    fixed_int_from_bytes(&donation, run->payload.len * 8, run->payload);
    fixed_int_init(&shift, run->payload.len * 8);
    fixed_int_add_power_of_two(&shift, shifting->exponent);
    fixed_int_scale(&shift, shifting->factor);
    fixed_int_add(&donation, &shift);
    put_fixed_int(&shifted, &donation, run->payload.len);
    run->payload = buffer_span(&shifted);
    packet_write_run(packet, run);
    buffer_free(&shifted);
}

static bool shift_donations(struct sim *sim, struct sim_packet *packet)
{
    struct shifting *shifting = sim->network.tamper_context;
    struct run_message run;
    if (packet->from == shifting->target) {
        put_u64(&shifting->shown, (uint64_t)sim->now);
        put_blob(&shifting->shown, buffer_span(&packet->bytes));
    }
    if (packet_read_run(packet, RUN_HEAL, ROUND_INVITE, &run))
        shifting->attempts[packet->from] += packet->to == set_next(run.descriptor.members, 0);
    if (!packet_read_run(packet, RUN_HEAL, 2, &run))
        return true;
    if (shifting->attempts[packet->to] == 1)
        shifting->donated_at = sim->now;
    if (packet->from == set_next(run.descriptor.members, 0))
        shift_donation(shifting, packet, &run);
    return true;
}

/* Returns whether node 2 healed. Either way it acts 100 ms after the last donation arrives. */
static bool heals_despite(struct shifting *shifting)
{
    struct sim *sim = scene_open(3, 2);
    shifting->target = 2;
    scene_tamper(sim, shift_donations, shifting);
    scene_wipe(sim, 2);
    SIM_RUN_UNTIL(sim, scene_shares(sim, 2) > 0 || sim_logged(sim, 2, "do not make the share"),
                  A_LONG_WHILE);
    assert_int_equal(sim->now, shifting->donated_at + 1 + 100);
    bool healed = scene_settles(sim, sim->roster.nodes);
    put_span(&shifting->shown, buffer_span(&sim->host[2].log));
    scene_close(sim);
    return healed;
}

TEST(heals_shifted_by_one_by_d_and_out_of_range_look_the_same)
{
    struct sim *sim = scene_open(3, 2);
    size_t share_bits = t_rsa_share_bits(sim->keys[0]->public_key.rsa);
    scene_close(sim);
    struct lagrange weights;
    lagrange_at_var(&weights, node_bit(1) | node_bit(3), 2);
    assert_int_equal(weights.denominator, 2);

    struct shifting by_one = {.factor = 1};
    struct shifting others[] = {
        {.factor = weights.denominator},
        {.factor = weights.denominator, .exponent = share_bits},      /* too large */
        {.factor = -weights.denominator, .exponent = share_bits - 4}, /* too small */
        {.factor = -weights.denominator, .exponent = share_bits},     /* negative */
    };
    assert_false(heals_despite(&by_one));
    assert_true(by_one.attempts[2] > 1);
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_false(heals_despite(&others[i]));
        assert_span_equal(buffer_span(&others[i].shown), buffer_span(&by_one.shown));
        buffer_free(&others[i].shown);
    }

    struct shifting none = {0};
    assert_true(heals_despite(&none));
    assert_false(span_equal_var(buffer_span(&none.shown), buffer_span(&by_one.shown)));
    buffer_free(&none.shown);
    buffer_free(&by_one.shown);
}

struct donations {
    void (*change)(struct descriptor *descriptor); /* in node 1's pads; may be NULL */
    unsigned target;
    node_set donors; /* that sent it one */
};

static bool watch_donations(struct sim *sim, struct sim_packet *packet)
{
    struct donations *seen = sim->network.tamper_context;
    struct run_message run;
    if (packet->to == seen->target && packet_read_run(packet, RUN_HEAL, 2, &run))
        seen->donors |= node_bit(packet->from);
    if (seen->change != NULL && packet->from == 1 && packet_read_run(packet, RUN_HEAL, 1, &run)) {
        seen->change(&run.descriptor);
        packet_write_run(packet, &run);
    }
    return true;
}

/* The target invites the donors, whether or not an honest node would. */
static node_set donors_that_serve(struct sim *sim, unsigned target, node_set donors,
                                  void (*change)(struct descriptor *descriptor))
{
    struct donations seen = {.change = change, .target = target};
    struct run_message invitation = scene_invitation(sim, RUN_HEAL, target, donors);
    scene_tamper(sim, watch_donations, &seen);
    scene_send_run(sim, target, donors, &invitation);
    sim_run(sim, A_LONG_WHILE);
    scene_tamper(sim, NULL, NULL);
    return seen.donors;
}

static void name_other_donors(struct descriptor *descriptor)
{
    descriptor->members ^= node_bit(3) | node_bit(4);
}

static void name_other_target(struct descriptor *descriptor)
{
    descriptor->initiator = 4;
}

TEST(donors_that_disagree_on_the_set_or_the_target_abort)
{
    void (*const changes[])(struct descriptor *) = {name_other_donors, name_other_target};
    const node_set donors = set_lowest(ALL_NODES, 3);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct sim *sim = scene_open(5, 3);
        assert_int_equal(donors_that_serve(sim, 5, donors, changes[i]) & ~node_bit(1), 0);
        assert_true(sim_logged(sim, 2, "a heal for node n5 is aborted"));
        assert_int_equal(donors_that_serve(sim, 5, donors, NULL), donors);
        scene_close(sim);
    }
}

TEST(donors_serve_only_in_a_set_of_exactly_k_other_nodes)
{
    struct sim *sim = scene_open(5, 3);
    assert_int_equal(donors_that_serve(sim, 5, set_lowest(ALL_NODES, 2), NULL), 0);
    assert_int_equal(donors_that_serve(sim, 5, set_lowest(ALL_NODES, 4), NULL), 0);
    assert_true(sim_logged(sim, 1, "exactly 3 other nodes"));
    assert_int_equal(donors_that_serve(sim, 5, set_lowest(ALL_NODES, 3), NULL), 7);
    scene_close(sim);
}

/* A dishonest donor opens the run, since node 4 itself has no voice once it is removed. */
TEST(donors_serve_only_a_node_of_their_newest_roster)
{
    for (node_set removed = 0; removed <= node_bit(4); removed += node_bit(4)) {
        struct sim *sim = scene_open(4, 2);
        struct donations seen = {.target = 4};
        sim_change_roster(sim, 0, removed);
        sim_publish(sim, sim->roster_entry, sim->roster.nodes);
        sim_run(sim, A_LONG_WHILE);
        struct run_message invitation =
            scene_invitation(sim, RUN_HEAL, 4, node_bit(1) | node_bit(2));
        scene_tamper(sim, watch_donations, &seen);
        scene_send_run(sim, 2, node_bit(1), &invitation);
        sim_run(sim, A_LONG_WHILE);
        assert_int_equal(set_has(seen.donors, 1), removed == 0);
        assert_int_equal(sim_logged(sim, 1, "a heal for node ? is aborted"), removed != 0);
        scene_close(sim);
    }
}

/* A (5,3) cluster in which the deprived nodes missed a reshare that the others staged. */
static struct sim *open_after_partial_reshare(node_set deprived)
{
    struct sim *sim = scene_open(5, 3);
    scene_tamper(sim, withhold_deltas, &deprived);
    (void)scene_call_leader(sim, 1);
    sim_run(sim, 2 * (millis)A_LONG_WHILE);
    scene_tamper(sim, NULL, NULL);
    return sim;
}

TEST(a_heal_needs_2k_minus_2_holders_unless_the_admin_waives_one_attempt)
{
    struct sim *sim = open_after_partial_reshare(node_bit(5));
    assert_true(sim_logged(sim, 5, "healed epoch 2"));
    scene_close(sim);

    sim = open_after_partial_reshare(node_bit(4) | node_bit(5));
    struct shifting spoiling = {.factor = 1, .target = 5};
    scene_tamper(sim, shift_donations, &spoiling);
    assert_true(scene_shares(sim, 3) > 1);
    sim_permit(sim, sim->keys[0], false);
    sim_run(sim, A_LONG_WHILE);
    assert_int_equal(spoiling.attempts[5], 0);
    assert_int_equal(scene_shares(sim, 5), 1);

    sim_permit(sim, sim->keys[0], true);
    sim_run(sim, A_LONG_WHILE);
    assert_int_equal(spoiling.attempts[5], 1);
    assert_int_equal(scene_adopted(sim)->epoch.number, 1);

    spoiling.factor = 0;
    sim_permit(sim, sim->keys[0], true);
    assert_true(scene_settles(sim, sim->roster.nodes));
    assert_int_equal(scene_adopted(sim)->epoch.number, 2);
    buffer_free(&spoiling.shown);
    scene_close(sim);
}

/* At (5,4) a reshare has fewer than 2k - 2 members, so it narrows the mask. A deal does not. */
static struct sim *open_with_sixth_node(bool reshared)
{
    struct sim *sim = scene_open(5, 4);
    if (reshared)
        scene_reshare(sim);
    sim_change_roster(sim, node_bit(6), 0);
    assert_true(sim_start(sim, 6));
    sim_run(sim, A_LONG_WHILE);
    return sim;
}

TEST(a_node_outside_the_mask_neither_asks_nor_is_served)
{
    const node_set donors = set_lowest(ALL_NODES, 4);
    struct sim *sim = open_with_sixth_node(true);
    assert_int_equal(scene_shares(sim, 6), 0);
    assert_false(sim_logged(sim, 6, "heal"));
    assert_int_equal(donors_that_serve(sim, 6, donors, NULL), 0);
    assert_true(sim_logged(sim, 1, "may not be given to that node"));
    scene_close(sim);

    sim = open_with_sixth_node(false);
    assert_int_equal(scene_shares(sim, 6), 1);
    assert_int_equal(donors_that_serve(sim, 6, donors, NULL), donors);
    scene_close(sim);
}

/* Nodes 1 and 2 claim an epoch that does not exist, and are the first to answer every poll. */
static bool answer_first_with_a_decoy(struct sim *sim, struct sim_packet *packet)
{
    if (packet->to == 7 && packet->from <= 2)
        packet_claim_epoch(sim, packet, sim->network.tamper_context);
    else if (packet->to == 7 && packet_is(packet, MESSAGE_POLL, KIND_REPLY))
        packet->delay = 20;
    return true;
}

TEST(quick_liars_cannot_keep_a_node_from_healing)
{
    struct sim *sim = scene_open(7, 3);
    struct epoch decoy = scene_adopted(sim)->epoch;
    decoy.id = id_of(1);
    decoy.number++;
    scene_tamper(sim, answer_first_with_a_decoy, &decoy);
    scene_wipe(sim, 7);
    assert_true(scene_settles(sim, sim->roster.nodes));
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_node_heals),
        cmocka_unit_test(a_restored_node_heals_and_erases_its_old_share),
        cmocka_unit_test(a_replaced_or_added_node_heals_and_a_reshare_follows),
        cmocka_unit_test(a_long_absent_node_heals_after_reshares_and_a_new_roster),
        cmocka_unit_test(thousands_of_reshares_with_heals_keep_the_share_length),
        cmocka_unit_test(heals_shifted_by_one_by_d_and_out_of_range_look_the_same),
        cmocka_unit_test(donors_that_disagree_on_the_set_or_the_target_abort),
        cmocka_unit_test(donors_serve_only_in_a_set_of_exactly_k_other_nodes),
        cmocka_unit_test(donors_serve_only_a_node_of_their_newest_roster),
        cmocka_unit_test(a_heal_needs_2k_minus_2_holders_unless_the_admin_waives_one_attempt),
        cmocka_unit_test(a_node_outside_the_mask_neither_asks_nor_is_served),
        cmocka_unit_test(quick_liars_cannot_keep_a_node_from_healing),
    };
    return RUN_TESTS(tests);
}
