/* What the combiner does while the nodes are busy, or it is far behind itself. */
#include "helpers/scene.h"
#include "world/client.h"

#define TIMEOUT 2000

static struct sim *sim;
static struct sim_client *client;
static node_set busy;
static unsigned refusals[NODE_SLOTS];

static bool refuse_as_busy(struct sim *unused, struct sim_packet *packet)
{
    static const struct error why = {ERROR_BUSY, "it is overloaded"};
    struct message reply;
    struct error err;
    (void)unused;
    if (packet->to == SIM_OUTSIDER && set_has(busy, packet->from) &&
        message_parse(buffer_span(&packet->bytes), &reply, &err) && reply.type == MESSAGE_USE_AS) {
        put_refusal(&packet->bytes, &reply, &why);
        refusals[packet->from]++;
    }
    return true;
}

static int begin(void **state)
{
    (void)state;
    sim = scene_open(3, 2);
    client = sim_client_new(sim, (struct combiner_options){.timeout = TIMEOUT, .hedge = 100});
    busy = 0;
    memset(refusals, 0, sizeof(refusals));
    scene_tamper(sim, refuse_as_busy, NULL);
    assert_true(sim_client_signs(client, sim->keys[0], 2));
    return 0;
}

static int end(void **state)
{
    (void)state;
    sim_client_free(client);
    scene_close(sim);
    return 0;
}

/* With a fixed pause of 25 ms, each node would be asked about 50 times. */
TEST(busy_nodes_are_asked_ever_less_often)
{
    unsigned before = client->signatures;
    busy = ALL_NODES;
    sim_client_sign(client, sim->keys[0], 1);
    sim_client_run(client, 1300);
    FOR_EACH_NODE (i, sim->roster.nodes)
        assert_in_range(refusals[i], 3, 12);
    busy = 0;
    sim_client_finish(client);
    assert_int_equal(client->signatures, before + 1);
}

TEST(the_window_shrinks_only_while_several_nodes_are_busy)
{
    busy = node_bit(1);
    sim_client_sign(client, sim->keys[0], SIM_OPERATIONS_MAX);
    for (unsigned step = 0; step < TIMEOUT && client->in_flight > 0; step++) {
        sim_client_run(client, 1);
        assert_int_equal(client->links.held_back, 0);
    }
    assert_true(refusals[1] > 0);

    busy = ALL_NODES;
    sim_client_sign(client, sim->keys[0], 1);
    sim_client_run(client, 200);
    unsigned held_back = client->links.held_back;
    assert_in_range(held_back, 1, client->links.window - 1);
    busy = 0;
    sim_client_finish(client);
    for (unsigned n = 0; n < held_back; n++)
        assert_true(sim_client_signs(client, sim->keys[0], 1));
    assert_int_equal(client->links.held_back, 0);
}

TEST(the_newest_goes_first_once_the_oldest_has_used_half_of_its_time)
{
    const struct sim_operation *slot = client->file[0].slot;
    for (int is_behind = 0; is_behind <= 1; is_behind++) {
        client->links.window = 0;
        sim_client_sign(client, sim->keys[0], 1);
        sim_run(sim, TIMEOUT / 2 + (is_behind ? 50 : -50));
        sim_client_sign(client, sim->keys[0], 1);
        client->links.window = 1;
        core_tick(&client->links, sim->now);
        assert_int_equal(slot[0].op->is_in_flight, !is_behind);
        assert_int_equal(slot[1].op->is_in_flight, is_behind);
        sim_client_finish(client);
    }
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(busy_nodes_are_asked_ever_less_often),
        SCENE(the_window_shrinks_only_while_several_nodes_are_busy),
        SCENE(the_newest_goes_first_once_the_oldest_has_used_half_of_its_time),
    };
    return RUN_TESTS(tests);
}
