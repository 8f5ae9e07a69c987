/* Nodes on different continents. Every latency here is one way. */
#include "helpers/impostor.h"
#include "helpers/packet.h"
#include "world/client.h"
#include "world/keygen.h"

#include "node/peers/successor.h"

#define LINKS_MAX 4096

static const struct setting {
    millis latency;
    bool has_link_keys;
} settings[] = {{40, false}, {150, true}, {300, false}, {300, true}, {600, false}, {600, true}};

#define FOR_EACH_SETTING(each)                                                                     \
    for (const struct setting *(each) = settings; (each) < settings + COUNT_OF(settings); (each)++)

/* The nodes start at that distance, so they have to find it out. */
static struct sim *open_distant(enum key_family family, unsigned nodes, const struct setting *at)
{
    struct sim *sim = scene_open_family(family, nodes, 2);
    scene_set_link_keys(sim, at->has_link_keys, sim->roster.nodes);
    assert_true(scene_connects(sim, sim->roster.nodes));
    FOR_EACH_NODE (i, sim->roster.nodes)
        sim_kill(sim, i);
    sim_run(sim, 100);
    sim->network.latency = at->latency;
    FOR_EACH_NODE (i, sim->roster.nodes)
        assert_true(sim_start(sim, i));
    sim_run(sim, A_LONG_WHILE);
    FOR_EACH_NODE (i, sim->roster.nodes)
        buffer_free(&sim->host[i].log);
    print_message("%d ms, link keys %s\n", (int)at->latency, at->has_link_keys ? "on" : "off");
    return sim;
}

static void close_without_faults(struct sim *sim)
{
    static const char *const faults[] = {"unreachable",  "refused",          "link alarm",
                                         "nothing came", "reshare for node", "not reshared"};
    FOR_EACH_NODE (i, sim->roster.nodes) {
        for (size_t n = 0; n < COUNT_OF(faults); n++) {
            if (sim_logged(sim, i, faults[n]))
                fail_msg("%.*s", (int)sim->host[i].log.len, sim->host[i].log.data);
        }
    }
    scene_close(sim);
}

static millis longest_presigning_so_far(const struct sim *sim)
{
    millis longest = 0;
    FOR_EACH_NODE (i, sim->roster.nodes) {
        FOR_EACH_RUN (run, sim->host[i].node) {
            if (run->protocol->is_frequent)
                longest = latest(longest, sim_host_now(&sim->host[i]) - run->started_at);
        }
    }
    return longest;
}

TEST(a_batch_does_not_wait_for_links)
{
    struct combiner_options options = COMBINER_DEFAULTS;
    options.timeout = A_LONG_WHILE;
    FOR_EACH_SETTING(at)
    {
        struct sim *sim = open_distant(FAMILY_EC, 3, at);
        struct sim_client *client = sim_client_new(sim, options);
        millis longest = 0;
        for (millis until = sim->now + 2 * (millis)PROOF_LIFE; sim->now < until;) {
            sim_client_sign(client, sim->keys[0], 1);
            sim_client_run(client, 100);
            longest = latest(longest, longest_presigning_so_far(sim));
        }
        /* The leader's first message, six rounds and the signers' reports. */
        millis trips = at->latency <= 300 ? 8 : 12;
        assert_in_range(longest, 4 * at->latency, trips * at->latency + 50);
        sim_client_free(client);
        close_without_faults(sim);
    }
}

TEST(passes_need_no_second_attempt)
{
    FOR_EACH_SETTING(at)
    {
        struct sim *sim = open_distant(FAMILY_RSA, 4, at);
        while (sim->key_count < SIM_KEYS_MAX)
            (void)sim_split(sim, FAMILY_RSA, 2);
        for (unsigned pass = 0; pass < 4; pass++) {
            const struct sim_call *call = sim_call_reshare(sim, NULL, 1 + pass % 2);
            SIM_RUN_UNTIL(sim, call->reply_count == sim->key_count, 2 * (millis)SIM_PATIENCE);
            for (unsigned i = 0; i < sim->key_count; i++) {
                const struct record *record = ledger_adopted(sim, &sim->keys[i]->id)->record;
                assert_int_equal(record->epoch.number, 2 + pass);
                assert_int_equal(record->fields.members, sim->roster.nodes);
            }
            sim_run(sim, 1700 * (millis)pass);
        }
        close_without_faults(sim);
    }
}

TEST(a_key_is_generated)
{
    FOR_EACH_SETTING(at)
    {
        struct error err;
        struct sim *sim = open_distant(FAMILY_RSA, 3, at);
        const struct sim_key *key = sim_generate(sim, FAMILY_EC, 2, 1, &err);
        assert_ok(key != NULL, &err);
        assert_true(sim_converges(sim, key, sim->roster.nodes));
        close_without_faults(sim);
    }
}

/* With three nodes the reshare needs it, so the leader has to wait for the heal. */
TEST(a_replaced_node_heals_and_takes_part)
{
    FOR_EACH_SETTING(at)
    {
        struct error err;
        struct sim *sim = open_distant(FAMILY_RSA, 3, at);
        sim_change_roster(sim, node_bit(3), 0);
        sim_publish(sim, sim->roster_entry, node_bit(1) | node_bit(2));
        scene_wipe(sim, 3);
        SIM_RUN_UNTIL(sim,
                      node_reachable(sim->host[1].node) == sim->roster.nodes &&
                          node_reachable(sim->host[3].node) == sim->roster.nodes,
                      A_LONG_WHILE);
        assert_ok(sim_reshare(sim, sim->keys[0], 1, &err), &err);
        assert_true(scene_settles(sim, sim->roster.nodes));
        scene_close(sim);
    }
}

TEST(no_peer_ever_looks_unreachable)
{
    FOR_EACH_SETTING(at)
    {
        struct sim *sim = open_distant(FAMILY_RSA, 3, at);
        const struct node *node = sim->host[1].node;
        (void)scene_call_leader(sim, 2);
        SIM_RUN_UNTIL(sim, node_reachable(node) != sim->roster.nodes, 2 * (millis)A_LONG_WHILE);
        assert_int_equal(node_reachable(node), sim->roster.nodes);
        assert_in_range(mesh_round_trip(node), 2 * at->latency, 2 * at->latency + 10);
        close_without_faults(sim);
    }
}

struct link_history {
    millis first_used_at[LINKS_MAX];
    millis oldest_carrier;
    millis poll_delay;
};

static bool note_ages(struct sim *sim, struct sim_packet *packet)
{
    struct link_history *history = sim->network.tamper_context;
    assert_in_range(packet->link, 1, LINKS_MAX - 1);
    millis *first = &history->first_used_at[packet->link];
    *first = *first != 0 ? *first : sim->now;
    if (packet_is(packet, MESSAGE_RUN, KIND_REQUEST))
        history->oldest_carrier = latest(history->oldest_carrier, sim->now - *first);
    if (packet_is(packet, MESSAGE_POLL, KIND_REPLY) && packet->from == 3)
        packet->delay = history->poll_delay;
    return true;
}

TEST(a_peer_that_answers_late_cannot_keep_a_link_with_secrets_open)
{
    struct combiner_options options = COMBINER_DEFAULTS;
    static struct link_history history = {.poll_delay = 2500};
    options.timeout = A_LONG_WHILE;
    struct sim *sim = open_distant(FAMILY_EC, 3, &(struct setting){300, false});
    struct sim_client *client = sim_client_new(sim, options);
    scene_tamper(sim, note_ages, &history);
    for (millis until = sim->now + A_LONG_WHILE; sim->now < until;) {
        sim_client_sign(client, sim->keys[0], 1);
        sim_client_run(client, 200);
        assert_in_range(mesh_round_trip(sim->host[1].node), 0, ROUND_TRIP_MAX);
    }
    assert_in_range(history.oldest_carrier, 1000, PROOF_LIFE);
    sim_client_free(client);
    scene_close(sim);
}

static bool note_reshare_link(struct sim *sim, struct sim_packet *packet)
{
    struct run_message run;
    if (packet_read_run(packet, RUN_RESHARE, 1, &run) && packet->from == 1 && packet->to == 2)
        *(link_id *)sim->network.tamper_context = packet->link;
    return true;
}

/* Whoever read a successor's keys during one reshare could otherwise follow the next. */
TEST(a_link_that_was_dialled_before_a_reshare_ended_does_not_carry_the_next)
{
    for (millis moment = 0; moment < 4000; moment += 500) {
        link_id carrier = 0;
        struct sim *sim = open_distant(FAMILY_RSA, 3, &(struct setting){100, false});
        const struct node *node = sim->host[1].node;
        sim_run(sim, moment);
        scene_tamper(sim, note_reshare_link, &carrier);
        (void)scene_call_leader(sim, 1);
        SIM_RUN_UNTIL(sim, carrier != 0 && LIST_EMPTY(&node->runs.active), A_LONG_WHILE);
        link_id newest = sim->network.end_count;
        carrier = 0;
        (void)scene_call_leader(sim, 1);
        SIM_RUN_UNTIL(sim, carrier != 0, A_LONG_WHILE);
        assert_true(carrier > newest);
        SIM_RUN_UNTIL(sim, sim_dialled_link(sim, 1, 2) != carrier, 2600);
        assert_int_not_equal(sim_dialled_link(sim, 1, 2), carrier);
        close_without_faults(sim);
    }
}

static bool note_oldest_carrier(struct sim *sim, struct sim_packet *packet)
{
    link_id *oldest = sim->network.tamper_context;
    if (packet_is(packet, MESSAGE_RUN, KIND_REQUEST) && packet->from == 1 && packet->to == 2 &&
        (*oldest == 0 || packet->link < *oldest))
        *oldest = packet->link;
    return true;
}

TEST(a_link_that_has_rested_is_not_young_when_its_peer_turns_distant)
{
    link_id carrier = 0;
    struct error err;
    struct sim *sim = scene_open(3, 2);
    const struct sim_key *other = sim_split(sim, FAMILY_RSA, 2);
    sim_run(sim, A_LONG_WHILE);
    link_id old = sim_dialled_link(sim, 1, 2);
    assert_ok(sim_reshare(sim, sim->keys[0], 1, &err), &err);
    assert_int_not_equal(sim_dialled_link(sim, 1, 2), old);
    SIM_RUN_UNTIL(sim, sim_dialled_link(sim, 1, 2) == old, A_LONG_WHILE);
    assert_int_equal(sim_dialled_link(sim, 1, 2), old);

    sim->host[1].node->mesh.peer[2].round_trip = ROUND_TRIP_MAX / 5;
    scene_tamper(sim, note_oldest_carrier, &carrier);
    assert_ok(sim_reshare(sim, other, 1, &err), &err);
    assert_true(carrier > old);
    scene_close(sim);
}

static bool ends_runs_as_near(struct node *node)
{
    node->mesh.peer[2].round_trip = 2;
    return LIST_EMPTY(&node->runs.active);
}

TEST(a_successor_does_not_carry_the_next_reshare_when_its_peer_turns_near)
{
    link_id carrier = 0;
    struct sim *sim = open_distant(FAMILY_RSA, 3, &(struct setting){300, false});
    struct node *node = sim->host[1].node;
    scene_tamper(sim, note_reshare_link, &carrier);
    (void)scene_call_leader(sim, 1);
    SIM_RUN_UNTIL(sim, carrier != 0, A_LONG_WHILE);
    node->mesh.peer[2].successor_dialled_at = 0;
    successor_close(node, 2);
    successor_dial(node, 2);
    sim->host[1].wake_at = sim->now;
    assert_false(LIST_EMPTY(&node->runs.active));
    sim->network.latency = 1;
    SIM_RUN_UNTIL(sim, ends_runs_as_near(node), A_LONG_WHILE);

    link_id newest = sim->network.end_count;
    carrier = 0;
    (void)scene_call_leader(sim, 1);
    SIM_RUN_UNTIL(sim, carrier != 0, A_LONG_WHILE);
    assert_true(carrier > newest);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_does_not_wait_for_links),
        cmocka_unit_test(passes_need_no_second_attempt),
        cmocka_unit_test(a_key_is_generated),
        cmocka_unit_test(a_replaced_node_heals_and_takes_part),
        cmocka_unit_test(no_peer_ever_looks_unreachable),
        cmocka_unit_test(a_peer_that_answers_late_cannot_keep_a_link_with_secrets_open),
        cmocka_unit_test(a_link_that_was_dialled_before_a_reshare_ended_does_not_carry_the_next),
        cmocka_unit_test(a_link_that_has_rested_is_not_young_when_its_peer_turns_distant),
        cmocka_unit_test(a_successor_does_not_carry_the_next_reshare_when_its_peer_turns_near),
    };
    return RUN_TESTS(tests);
}
