/* ECDSA with just k nodes that answer the client, while the others still presign with them. */
#include "helpers/stock.h"
#include "world/client.h"

#include "support/unit.h"

#define FRESH_PROCESSES 6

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

static void end(struct sim *sim)
{
    assert_string_equal(sim->failure, "");
    sim_free(sim);
}

TEST(a_slow_signer_is_not_blamed_for_a_silent_one)
{
    for (unsigned silent = 1; silent <= 5; silent++) {
        struct sim *sim = scene_open_stocked(5, 3);
        sim->network.tamper = slow_down_replies;
        assert_true(signs_despite(sim, node_bit(silent) | node_bit((silent + 1) % 5 + 1), 0));
        end(sim);
    }
}

TEST(a_node_that_failed_earlier_takes_the_place_of_a_silent_one)
{
    struct sim *sim = scene_open_stocked(5, 3);
    assert_true(signs_despite(sim, node_bit(2) | node_bit(4), node_bit(1) | node_bit(3)));
    end(sim);
}

TEST(any_number_of_nodes_may_be_silent)
{
    struct sim *sim = scene_open_stocked(MAX_NODES, 2);
    assert_true(signs_despite(sim, ALL_NODES & ~node_bit(1) & ~node_bit(MAX_NODES - 1), 0));
    end(sim);
}

TEST(one_more_silent_node_is_a_time_out)
{
    struct sim *sim = scene_open_stocked(3, 2);
    assert_false(signs_despite(sim, node_bit(1) | node_bit(2), 0));
    end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_signer_is_not_blamed_for_a_silent_one),
        cmocka_unit_test(a_node_that_failed_earlier_takes_the_place_of_a_silent_one),
        cmocka_unit_test(any_number_of_nodes_may_be_silent),
        cmocka_unit_test(one_more_silent_node_is_a_time_out),
    };
    return RUN_TESTS(tests);
}
