/* When leaders presign, how much, and what their stocks are good for. */
#include "helpers/packet.h"
#include "helpers/stock.h"

#define STOCK_MIN 16
#define STOCK_MAX 1024
#define DEMAND_PERIOD 120000
/* To dial a node, ask it and hear from it, if it need not presign first. */
#define ROUND_TRIP 2

static bool count_presigning(struct sim *sim, struct sim_packet *packet)
{
    struct run_message run;
    *(unsigned *)sim->network.tamper_context += packet_read_presigning(packet, &run);
    return true;
}

static void assert_stock_signs_without(struct sim *sim, unsigned down)
{
    unsigned signatures = 0;
    sim_kill(sim, down);
    sim_run(sim, A_MOMENT);
    FOR_EACH_NODE (i, sim_running(sim)) {
        while (scene_signs_at_once(sim, i))
            signatures++;
    }
    /* It does run out, so it was the stock that signed. */
    assert_in_range(signatures, STOCK_MIN, 4 * STOCK_MIN);
    assert_true(sim_start(sim, down));
    sim_run(sim, 3000);
    assert_true(scene_signs_at_once(sim, 1));
    sim_run(sim, A_MOMENT);
}

TEST(three_nodes_sign_from_stock_with_any_one_down)
{
    for (unsigned down = 1; down <= 3; down++) {
        struct sim *sim = scene_open_stocked(3, 2);
        assert_stock_signs_without(sim, down);
        scene_close(sim);
    }
}

static bool spoil_presigning(struct sim *sim, struct sim_packet *packet)
{
    struct run_message run;
    (void)sim;
    if (packet_read_presigning(packet, &run) && run.round == 4)
        packet_flip_payload(packet, &run, 31);
    return true;
}

static void sign_through_each(struct sim *sim, unsigned count)
{
    FOR_EACH_NODE (i, sim->roster.nodes) {
        for (unsigned n = 0; n < count; n++)
            assert_true(scene_signs_at_once(sim, i));
    }
    sim_run(sim, A_MOMENT);
}

/* Failed batches make leaders choose anew. If all then chose one node, no stock would outlast it.
 */
TEST(they_still_do_after_batches_have_failed)
{
    struct sim *sim = scene_open_ec(3, 2);
    for (unsigned n = 0; n < 9; n++) {
        scene_tamper(sim, spoil_presigning, NULL);
        scene_reshare(sim);
        (void)sim_ticket(sim, sim->keys[0], 1, 0);
        scene_tamper(sim, NULL, NULL);
        sim_run(sim, 3000);
        assert_stock_signs_without(sim, 1 + n % 3);
    }
    scene_close(sim);
}

TEST(they_still_do_after_a_client_has_avoided_a_signer)
{
    struct sim *sim = scene_open_stocked(3, 2);
    assert_int_equal(sim_ticket(sim, sim->keys[0], 1, node_bit(2)).signers, 0x05);
    sim_run(sim, A_LONG_WHILE);
    scene_reshare(sim);
    sim_run(sim, A_MOMENT);
    assert_stock_signs_without(sim, 3);
    scene_close(sim);
}

static bool drop_presigning_of_node_1(struct sim *sim, struct sim_packet *packet)
{
    struct run_message run;
    (void)sim;
    return packet->from != 1 || !packet_read_presigning(packet, &run);
}

TEST(a_leader_that_cannot_avoid_a_signer_does_not_presign_without_end)
{
    struct sim *sim = scene_open_stocked(4, 2);
    scene_tamper(sim, drop_presigning_of_node_1, NULL);
    assert_int_equal(sim_ticket(sim, sim->keys[0], 3, node_bit(2) | node_bit(4)).signers, 0x0c);
    sim_run(sim, 1000);
    assert_in_range(scene_stock(sim, 3), STOCK_MIN, 4 * STOCK_MIN);
    scene_close(sim);
}

TEST(four_nodes_go_on_presigning_with_any_one_down)
{
    for (unsigned down = 1; down <= 4; down++) {
        struct sim *sim = scene_open_stocked(4, 2);
        sim_kill(sim, down);
        sim_run(sim, A_MOMENT);
        sim->roster.nodes &= ~node_bit(down);
        sign_through_each(sim, 3 * STOCK_MIN);
        scene_close(sim);
    }
}

TEST(an_idle_key_causes_no_presigning)
{
    unsigned messages = 0;
    struct sim *sim = scene_open_ec(3, 2);
    scene_tamper(sim, count_presigning, &messages);
    scene_reshare(sim);
    sim_run(sim, A_LONG_WHILE);
    assert_int_equal(messages, 0);

    assert_true(scene_signs_at_once(sim, 1));
    sim_run(sim, DEMAND_PERIOD / 2);
    messages = 0;
    scene_reshare(sim);
    assert_int_not_equal(messages, 0);

    sim_run(sim, 2 * (millis)DEMAND_PERIOD); /* the leaders must not keep each other busy */
    messages = 0;
    scene_reshare(sim);
    sim_run(sim, 10 * (millis)DEMAND_PERIOD);
    assert_int_equal(messages, 0);
    FOR_EACH_NODE (i, sim->roster.nodes)
        assert_true(TAILQ_EMPTY(&stock_of(sim_node_key(sim, i, sim->keys[0]))->batches));
    scene_close(sim);
}

#define CLIENTS_MAX 64

struct load {
    unsigned dry; /* answers that came without a next ticket */
    unsigned highest_stock;
};

/* Like warm combiners, each redeems a ticket of node 1 in every round trip and asks for the next.
 */
static struct load run_load(struct sim *sim, unsigned clients, unsigned round_trips)
{
    struct load load = {0};
    struct ticket tickets[CLIENTS_MAX] = {0};
    struct use_request use = sim_ecdsa_request(sim, sim->keys[0], BYTES("digest"));
    for (; round_trips > 0; round_trips--) {
        struct sim_call *calls[CLIENTS_MAX][NODE_SLOTS] = {0};
        for (unsigned n = 0; n < clients; n++) {
            use.ticket = tickets[n];
            FOR_EACH_NODE (i, tickets[n].signers | node_bit(1)) {
                use.wants_ticket = i == 1;
                calls[n][i] = sim_call_use(sim, &sim->keys[0]->client, i, &use);
            }
        }
        for (unsigned n = 0; n < clients; n++) {
            struct use_reply replies[NODE_SLOTS] = {0};
            sim_collect(sim, calls[n], tickets[n].signers | node_bit(1), replies);
            tickets[n] = replies[1].ticket;
            load.dry += tickets[n].signers == 0;
        }
        load.highest_stock = (unsigned)latest(load.highest_stock, scene_stock(sim, 1));
    }
    return load;
}

TEST(a_stock_follows_demand_up_to_a_cap)
{
    struct sim *sim = scene_open_stocked(3, 2);
    assert_in_range(scene_stock(sim, 1), STOCK_MIN, 2 * STOCK_MIN);
    assert_in_range(run_load(sim, 1, 200).highest_stock, 2 * STOCK_MIN + 1, STOCK_MAX / 3);
    assert_int_equal(run_load(sim, 1, 200).dry, 0);
    assert_in_range(run_load(sim, 32, 150).highest_stock, STOCK_MAX / 2, STOCK_MAX + BATCH_MAX);
    assert_int_equal(run_load(sim, 32, 50).dry, 0);
    assert_in_range(scene_stock(sim, 2), STOCK_MIN, 2 * STOCK_MIN);

    sim_run(sim, A_LONG_WHILE);
    scene_reshare(sim);
    sim_run(sim, A_MOMENT);
    assert_in_range(scene_stock(sim, 1), STOCK_MIN, 2 * STOCK_MIN);
    scene_close(sim);
}

/* The longest that any request for a ticket takes while the epoch changes. */
static millis longest_wait_across_epochs(struct sim *sim, unsigned leader)
{
    millis longest = 0;
    uint64_t number = scene_adopted(sim)->epoch.number;
    (void)scene_call_leader(sim, 2);
    for (millis until = sim->now + 2 * (millis)A_MOMENT; sim->now < until;) {
        millis asked_at = sim->now;
        struct ticket ticket = scene_ticket(sim, leader);
        longest = latest(longest, sim->now - asked_at);
        (void)sim_redeem(sim, sim->keys[0], &ticket);
    }
    assert_true(scene_settles(sim, sim->roster.nodes));
    assert_int_equal(scene_adopted(sim)->epoch.number, number + 1);
    return longest;
}

TEST(a_key_in_use_has_a_stock_across_an_epoch_change)
{
    for (unsigned nodes = 3; nodes <= 4; nodes++) {
        struct sim *sim = scene_open_ec(nodes, 2);
        assert_true(longest_wait_across_epochs(sim, 1) > ROUND_TRIP); /* it was not in use yet */
        for (unsigned leader = 1; leader <= nodes; leader++) {
            assert_true(scene_signs_at_once(sim, leader));
            sim_run(sim, 2000);
            assert_int_equal(longest_wait_across_epochs(sim, leader), ROUND_TRIP);
        }
        scene_close(sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_nodes_sign_from_stock_with_any_one_down),
        cmocka_unit_test(they_still_do_after_batches_have_failed),
        cmocka_unit_test(they_still_do_after_a_client_has_avoided_a_signer),
        cmocka_unit_test(a_leader_that_cannot_avoid_a_signer_does_not_presign_without_end),
        cmocka_unit_test(four_nodes_go_on_presigning_with_any_one_down),
        cmocka_unit_test(an_idle_key_causes_no_presigning),
        cmocka_unit_test(a_stock_follows_demand_up_to_a_cap),
        cmocka_unit_test(a_key_in_use_has_a_stock_across_an_epoch_change),
    };
    return RUN_TESTS(tests);
}
