/* The combiner's core with many operations, of several keys, in flight over the same links. */
#include "world/client.h"

#include "support/unit.h"

#define NODES 4

static struct sim *sim;
static struct sim_client *client;

static int start(void **state)
{
    (void)state;
    sim = sim_new(&(struct sim_options){.seed = 1, .nodes = NODES});
    (void)sim_split(sim, FAMILY_RSA, 2);
    (void)sim_split(sim, FAMILY_EC, 2);
    sim->network.jitter = 10; /* so that replies for the two keys overtake each other */
    client = sim_client_new(sim, COMBINER_DEFAULTS);
    return 0;
}

static int end(void **state)
{
    (void)state;
    assert_string_equal(sim->failure, "");
    sim_client_free(client);
    sim_free(sim);
    return 0;
}

static void sign_with_both_keys(void)
{
    sim_client_sign(client, sim->keys[0], SIM_OPERATIONS_MAX);
    sim_client_sign(client, sim->keys[1], SIM_OPERATIONS_MAX);
}

TEST(operations_of_two_keys_share_one_link_to_each_node)
{
    for (unsigned round = 1; round <= 3; round++) {
        sign_with_both_keys();
        sim_client_finish(client);
        assert_int_equal(client->signatures, round * 2 * SIM_OPERATIONS_MAX);
    }
    assert_int_equal(client->dials, NODES);
    assert_true(client->shared_sends > 2 * SIM_OPERATIONS_MAX);
}

TEST(all_operations_outlive_a_node_that_goes_silent_under_them)
{
    sign_with_both_keys();
    sim_client_finish(client);
    sign_with_both_keys();
    sim_cut_power(sim, 1);
    sim->network.unreachable[1] = ALL_NODES;
    client->silent = node_bit(1);
    sim_client_finish(client);
    assert_int_equal(client->signatures, 4 * SIM_OPERATIONS_MAX);
}

TEST(what_one_key_learns_of_a_node_serves_the_other)
{
    client->refusing = node_bit(1);
    assert_true(sim_client_signs(client, sim->keys[0], SIM_OPERATIONS_MAX));
    assert_true(set_has(client->health.avoided, 1));
    unsigned dials = client->dials;
    sim_client_sign(client, sim->keys[1], SIM_OPERATIONS_MAX);
    assert_int_equal(client->links.link[1].state, SHARED_LINK_NONE);
    assert_int_equal(client->dials, dials);
}

TEST(a_cancelled_operation_disturbs_no_other)
{
    assert_true(sim_client_signs(client, sim->keys[0], SIM_OPERATIONS_MAX));
    sim_client_sign(client, sim->keys[0], SIM_OPERATIONS_MAX);
    assert_true(client->file[0].slot[0].op->asked != 0);
    sim_client_cancel(client, sim->keys[0]);
    sim_client_finish(client);
    assert_int_equal(client->signatures, 2 * SIM_OPERATIONS_MAX - 1);
    assert_int_equal(client->dials, NODES);
}

TEST(a_deleted_key_fails_alone)
{
    sim_delete(sim, sim->keys[1], sim->roster.nodes);
    sim_run(sim, 1000);
    sign_with_both_keys();
    sim_client_finish(client);
    assert_int_equal(client->signatures, SIM_OPERATIONS_MAX);
    assert_int_equal(client->err.code, ERROR_REVOKED);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, start, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(operations_of_two_keys_share_one_link_to_each_node),
        SCENE(all_operations_outlive_a_node_that_goes_silent_under_them),
        SCENE(what_one_key_learns_of_a_node_serves_the_other),
        SCENE(a_cancelled_operation_disturbs_no_other),
        SCENE(a_deleted_key_fails_alone),
    };
    return RUN_TESTS(tests);
}
