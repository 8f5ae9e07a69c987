/* Changing epoch with rival leaders, dishonest members and wrong clocks. */
#include "helpers/packet.h"

#include "crypto/share_ops.h"
#include "node/epochs/lifecycle.h"

#define A_DECADE INT64_C(315576000000)

static unsigned epochs_ever_staged(const struct sim *sim)
{
    unsigned count = 0;
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL; at = at->older)
        count++;
    return count;
}

static void assert_granted(struct sim *sim, struct sim_call *call)
{
    struct error err;
    assert_ok(sim_await_verdict(sim, call, &err), &err);
}

static void overlap_leaders(unsigned nodes, unsigned threshold)
{
    struct sim *sim = scene_open(nodes, threshold);
    for (unsigned jitter = 0; jitter < 40; jitter++) {
        struct sim_call *calls[NODE_SLOTS];
        uint64_t before = scene_adopted(sim)->epoch.number;
        sim->network.jitter = jitter;
        FOR_EACH_NODE (i, sim->roster.nodes)
            calls[i] = scene_call_leader(sim, i);
        FOR_EACH_NODE (i, sim->roster.nodes)
            assert_granted(sim, calls[i]);
        assert_true(sim_signs(sim, sim->keys[0], ALL_NODES));
        assert_true(scene_adopted(sim)->epoch.number > before);
    }
    /* There were rivals, and not just one epoch after another. */
    assert_true(epochs_ever_staged(sim) > scene_adopted(sim)->epoch.number);
    sim_run(sim, A_LONG_WHILE);
    scene_reshare_past_rivals(sim);
    scene_close(sim);
}

TEST(overlapping_leaders_all_succeed_and_keep_the_key)
{
    overlap_leaders(3, 2);
    overlap_leaders(4, 2);
    overlap_leaders(3, 3);
}

/* Node 3 gives each member a valid delta, but of a polynomial of its own. */
static bool equivocate(struct sim *sim, struct sim_packet *packet)
{
    struct run_message run;
    if (packet->from != 3 || !packet_read_run(packet, RUN_RESHARE, 1, &run))
        return true;
    const struct record *parent = scene_adopted(sim);
    struct sharing sharing = record_sharing(parent);
    struct buffer deltas[NODE_SLOTS] = {0};
    assert_true(share_ops_of(parent->epoch.scheme)->draw_deltas(&sharing, 3, deltas));
    run.payload = buffer_span(&deltas[packet->to]);
    packet_write_run(packet, &run);
    FOR_EACH_NODE (i, ALL_NODES)
        buffer_free(&deltas[i]);
    return true;
}

TEST(an_equivocating_member_gets_no_epoch_adopted_and_none_erased)
{
    struct error err;
    struct sim *sim = scene_open(3, 2);
    sim->ledger.liars = node_bit(3);
    scene_tamper(sim, equivocate, NULL);
    assert_refused(sim_reshare(sim, sim->keys[0], 1, &err), &err, ERROR_TIMEOUT, "too few members");
    assert_int_equal(scene_shares(sim, 1), 1 + 3);
    assert_int_equal(scene_adopted(sim)->epoch.number, 1);
    assert_true(sim_signs(sim, sim->keys[0], node_bit(1) | node_bit(2)));
    scene_tamper(sim, NULL, NULL);
    scene_reshare_past_rivals(sim);
    scene_close(sim);
}

static void equivocate_until_full(struct sim *sim)
{
    struct error err;
    scene_tamper(sim, equivocate, NULL);
    for (unsigned calls = 0; calls < STAGED_EPOCHS_MAX / 3 + 2; calls++)
        assert_false(sim_reshare(sim, sim->keys[0], 1, &err));
    assert_non_null(strstr(err.text, "reshare as the admin"));
}

/* The admin's word lets each full node stage one more epoch. */
static void reshare_as_admin(struct sim *sim)
{
    struct error err;
    scene_tamper(sim, NULL, NULL);
    sim_permit(sim, sim->keys[0], false);
    assert_ok(sim_reshare(sim, sim->keys[0], 1, &err), &err);
    sim_run(sim, 100);
}

TEST(staging_stops_at_the_cap_and_the_admin_allows_one_more)
{
    struct error err;
    struct sim *sim = scene_open(3, 2);
    equivocate_until_full(sim);
    assert_int_equal(scene_shares(sim, 2), 1 + STAGED_EPOCHS_MAX);

    /* A member keeps to the cap even if the leader does not. */
    struct run_message invitation = scene_invitation(sim, RUN_RESHARE, 3, sim->roster.nodes);
    scene_send_run(sim, 3, node_bit(2), &invitation);
    sim_run(sim, 100);
    assert_true(sim_logged(sim, 2, "for node n3 is aborted: it holds 32 epochs"));

    sim_permit(sim, sim->keys[0], false);
    assert_false(sim_reshare(sim, sim->keys[0], 1, &err));
    assert_int_equal(scene_shares(sim, 2), 1 + STAGED_EPOCHS_MAX + 1);
    assert_true(sim_signs(sim, sim->keys[0], node_bit(1) | node_bit(2)));

    reshare_as_admin(sim);
    scene_reshare(sim);
    scene_close(sim);
}

/* Otherwise a member who picks high ids could leave the nodes full after the admin's reshare. */
TEST(rivals_of_the_adopted_epoch_do_not_count_against_the_cap)
{
    struct sim *sim = scene_open(3, 2);
    equivocate_until_full(sim);
    reshare_as_admin(sim);
    unsigned adopted_and_rivals = scene_shares(sim, 2);
    assert_true(adopted_and_rivals > 1);
    equivocate_until_full(sim);
    assert_int_equal(scene_shares(sim, 2), adopted_and_rivals + STAGED_EPOCHS_MAX);
    scene_close(sim);
}

/* Only node 1 gets the deltas. The liars in the context claim to have adopted what it stages. */
static bool report_falsely(struct sim *sim, struct sim_packet *packet)
{
    if (set_has(*(const node_set *)sim->network.tamper_context, packet->from))
        packet_claim_epoch(sim, packet, &sim_node_key(sim, 1, sim->keys[0])->held->record->epoch);
    if (packet->to != 1)
        packet_withhold_delta(packet);
    return true;
}

static struct sim *open_after_false_reports(node_set liars)
{
    struct sim *sim = scene_open(3, 2);
    sim->ledger.liars = node_bit(3);
    scene_tamper(sim, report_falsely, &liars);
    (void)scene_call_leader(sim, 1);
    sim_run(sim, 2 * (millis)A_LONG_WHILE);
    scene_tamper(sim, NULL, NULL);
    return sim;
}

TEST(a_false_report_erases_nothing)
{
    struct sim *sim = open_after_false_reports(node_bit(3));
    assert_true(scene_shares(sim, 1) > 1);
    assert_int_equal(scene_adopted(sim)->epoch.number, 1);
    assert_true(sim_signs(sim, sim->keys[0], node_bit(1) | node_bit(2)));
    scene_close(sim);

    /* The control: one liar more than Q - k. */
    sim = open_after_false_reports(node_bit(2) | node_bit(3));
    assert_non_null(strstr(sim->failure, LEDGER_KEY_LOST));
    sim_free(sim);
}

TEST(a_leader_cannot_reshare_with_less_than_a_quorum)
{
    struct sim *sim = scene_open(4, 2);
    for (unsigned count = 2; count <= 3; count++) {
        node_set members = set_lowest(ALL_NODES, count);
        struct run_message invitation = scene_invitation(sim, RUN_RESHARE, 4, members);
        scene_send_run(sim, 4, members, &invitation);
        sim_run(sim, A_LONG_WHILE);
        assert_int_equal(epochs_ever_staged(sim), count == 2 ? 1 : 2);
    }
    assert_true(sim_logged(sim, 1, "not a quorum"));
    scene_close(sim);
}

/* Node 3 sends its second round early and never its first, so that the payload has to wait. */
TEST(a_member_cannot_park_a_huge_payload_on_a_node)
{
    static const uint8_t filler[SHARING_PAYLOAD_MAX + 1];
    for (size_t len = SHARING_PAYLOAD_MAX; len <= sizeof(filler); len++) {
        struct sim *sim = scene_open(3, 3);
        struct run_message early = scene_invitation(sim, RUN_RESHARE, 3, sim->roster.nodes);
        early.round = 2;
        early.payload = (struct span){filler, len};
        scene_send_run(sim, 3, node_bit(1), &early);
        sim_run(sim, 100);
        assert_int_equal(LIST_EMPTY(&sim->host[1].node->runs.active), len == sizeof(filler));
        scene_close(sim);
    }
}

struct traffic {
    node_set deprived; /* first, for withhold_deltas */
    struct buffer outline;
    uint64_t digest;
};

/* Dates travel in polls, so the outline has all but the bytes themselves. */
static bool outline_traffic(struct sim *sim, struct sim_packet *packet)
{
    struct traffic *traffic = sim->network.tamper_context;
    put_u64(&traffic->outline, (uint64_t)sim->now);
    put_u64(&traffic->outline, packet->link);
    put_u64(&traffic->outline, packet->bytes.len);
    return withhold_deltas(sim, packet);
}

static void restart_all_with_dates_moved(struct sim *sim, millis jump)
{
    FOR_EACH_NODE (i, sim->roster.nodes) {
        sim_kill(sim, i);
        sim->host[i].date_offset += i % 2 == 0 ? jump : -jump;
        assert_true(sim_start(sim, i));
    }
    sim_run(sim, 2100);
    assert_true(sim_signs(sim, sim->keys[0], ALL_NODES));
}

static void live_through_jumps(millis jump, struct traffic *traffic)
{
    struct sim *sim = scene_open(3, 2);
    scene_tamper(sim, outline_traffic, traffic);
    restart_all_with_dates_moved(sim, jump);
    scene_reshare(sim);
    scene_wipe(sim, 2);
    scene_reshare(sim);

    /* A node may find a staged epoch that seems to be years old, or from the future. */
    traffic->deprived = node_bit(2) | node_bit(3);
    (void)scene_call_leader(sim, 2);
    sim_run(sim, 100);
    traffic->deprived = 0;
    restart_all_with_dates_moved(sim, -2 * jump);
    scene_reshare_past_rivals(sim);
    traffic->digest = sim->digest;
    scene_close(sim);
}

TEST(clock_jumps_change_nothing_but_dates)
{
    struct traffic steady = {0};
    live_through_jumps(0, &steady);
    for (millis jump = -A_DECADE; jump <= A_DECADE; jump += 2 * A_DECADE) {
        struct traffic jumping = {0};
        live_through_jumps(jump, &jumping);
        assert_span_equal(buffer_span(&jumping.outline), buffer_span(&steady.outline));
        assert_int_not_equal(jumping.digest, steady.digest);
        buffer_free(&jumping.outline);
    }
    buffer_free(&steady.outline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_leaders_all_succeed_and_keep_the_key),
        cmocka_unit_test(an_equivocating_member_gets_no_epoch_adopted_and_none_erased),
        cmocka_unit_test(staging_stops_at_the_cap_and_the_admin_allows_one_more),
        cmocka_unit_test(rivals_of_the_adopted_epoch_do_not_count_against_the_cap),
        cmocka_unit_test(a_false_report_erases_nothing),
        cmocka_unit_test(a_leader_cannot_reshare_with_less_than_a_quorum),
        cmocka_unit_test(a_member_cannot_park_a_huge_payload_on_a_node),
        cmocka_unit_test(clock_jumps_change_nothing_but_dates),
    };
    return RUN_TESTS(tests);
}
