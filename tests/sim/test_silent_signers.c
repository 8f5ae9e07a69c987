/* ECDSA with just k nodes that answer the client, while the others still presign with them. */
#include "helpers/stock.h"
#include "world/client.h"

#include "support/unit.h"

#define FRESH_PROCESSES 6
#define HOLD_UP 500

/* Longer than the hedge, so that the first attempt is late for its well signers too. */
static bool slow_down_replies(struct sim *sim, struct sim_packet *packet)
{
    (void)sim;
    if (packet->to == SIM_OUTSIDER)
        packet->delay = 3 * COMBINER_DEFAULTS.hedge / 2;
    return true;
}

/* Whether each of several new processes signs. Every node that they can hear is well. */
static bool signs_despite(struct sim *sim, node_set silent, node_set avoided_before)
{
    bool ok = true;
    for (unsigned n = 0; n < FRESH_PROCESSES; n++) {
        struct sim_client *client = sim_client_new(sim, COMBINER_DEFAULTS);
        client->silent = silent;
        FOR_EACH_NODE (i, avoided_before)
            node_health_note_failure(&client->health, i, false, sim->now);
        ok &= sim_client_signs(client, sim->keys[0], 1);
        sim_client_free(client);
        sim_run(sim, 10000); /* the leaders go back to their usual signers */
    }
    return ok;
}

TEST(a_slow_signer_is_not_blamed_for_a_silent_one)
{
    for (unsigned silent = 1; silent <= 5; silent++) {
        struct sim *sim = scene_open_stocked(5, 3);
        sim->network.tamper = slow_down_replies;
        assert_true(signs_despite(sim, node_bit(silent) | node_bit((silent + 1) % 5 + 1), 0));
        scene_close(sim);
    }
}

TEST(a_node_that_failed_earlier_takes_the_place_of_a_silent_one)
{
    struct sim *sim = scene_open_stocked(5, 3);
    assert_true(signs_despite(sim, node_bit(2) | node_bit(4), node_bit(1) | node_bit(3)));
    scene_close(sim);
}

TEST(any_number_of_nodes_may_be_silent)
{
    struct sim *sim = scene_open_stocked(MAX_NODES, 2);
    assert_true(signs_despite(sim, ALL_NODES & ~node_bit(1) & ~node_bit(MAX_NODES - 1), 0));
    scene_close(sim);
}

TEST(one_more_silent_node_is_a_time_out)
{
    struct sim *sim = scene_open_stocked(3, 2);
    assert_false(signs_despite(sim, node_bit(1) | node_bit(2), 0));
    scene_close(sim);
}

struct faults {
    unsigned silent; /* towards the client */
    unsigned late;   /* towards everyone */
    millis late_until;
};

static bool drop_or_delay(struct sim *sim, struct sim_packet *packet)
{
    const struct faults *faults = sim->network.tamper_context;
    if (packet->from == faults->late)
        packet->delay = latest(faults->late_until - sim->now, 0);
    return packet->to != SIM_OUTSIDER || packet->from != faults->silent;
}

static void keep_signing(struct sim_client *client, millis duration)
{
    struct sim *sim = client->sim;
    for (millis until = sim->now + duration; sim->now < until; sim_client_run(client, 20)) {
        millis began = sim->now;
        assert_true(sim_client_signs(client, sim->keys[0], 1));
        assert_in_range(sim->now - began, 0, 2 * HOLD_UP);
    }
}

/* Node 1 has lost its peers and cannot presign, but the client sees nothing wrong with it. */
static void hold_up_a_signer(struct faults faults, millis after)
{
    struct sim *sim = scene_open_stocked(4, 2);
    struct sim_client *client = sim_client_new(sim, COMBINER_DEFAULTS);
    sim->network.latency = 1;
    keep_signing(client, 200);

    scene_tamper(sim, drop_or_delay, &faults);
    client->silent = node_bit(faults.silent);
    sim_partition(sim, node_bit(1));
    (void)sim_call_reshare(sim, NULL, 2);
    keep_signing(client, after);
    faults.late_until = sim->now + HOLD_UP;
    keep_signing(client, 3000);
    sim_client_free(client);
    scene_close(sim);
}

TEST(a_leader_that_the_client_avoids_still_leaves_out_the_silent_node)
{
    node_set linked = node_bit(2) | node_bit(3) | node_bit(4);
    for (millis after = 1200; after <= 1600; after += 400) {
        FOR_EACH_NODE (silent, linked) {
            FOR_EACH_NODE (late, linked & ~node_bit(silent))
                hold_up_a_signer((struct faults){.silent = silent, .late = late}, after);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_signer_is_not_blamed_for_a_silent_one),
        cmocka_unit_test(a_node_that_failed_earlier_takes_the_place_of_a_silent_one),
        cmocka_unit_test(any_number_of_nodes_may_be_silent),
        cmocka_unit_test(one_more_silent_node_is_a_time_out),
        cmocka_unit_test(a_leader_that_the_client_avoids_still_leaves_out_the_silent_node),
    };
    return RUN_TESTS(tests);
}
