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

TEST(refusals_of_different_operations_add_up_and_put_off_hedging_for_a_while)
{
    const struct link_set *links = &client->links;
    for (unsigned node = 1; node <= 2; node++) {
        assert_true(links->hedge < TIMEOUT / 2);
        busy = node_bit(node);
        while (refusals[node] == 0)
            assert_true(sim_client_signs(client, sim->keys[0], 1));
    }
    assert_int_equal(links->hedge, TIMEOUT / 2);
    assert_true(links->held_back > 0);
    assert_true(links->usual_hedge < TIMEOUT / 2); /* which bounds the waits in an outage */

    /* The second node alone neither shrinks the window further nor keeps hedging off. */
    for (millis until = sim->now + TIMEOUT / 2; sim->now < until;) {
        unsigned held_back = links->held_back;
        assert_true(sim_client_signs(client, sim->keys[0], 1));
        assert_true(links->held_back <= held_back);
        sim_client_run(client, 50);
    }
    assert_true(sim_client_signs(client, sim->keys[0], 1));
    assert_true(links->hedge < TIMEOUT / 2);
}

/* As a control, another key's operation must wait for a ticket of its own. */
TEST(a_ticket_that_comes_too_late_goes_to_an_operation_that_waits_for_one)
{
    const struct sim_key *keys[] = {sim_split(sim, FAMILY_EC, 2), sim_split(sim, FAMILY_EC, 2)};
    const struct sim_key_file *files[COUNT_OF(keys)];
    for (size_t n = 0; n < COUNT_OF(keys); n++) {
        assert_true(sim_client_signs(client, keys[n], 1));
        files[n] = sim_client_key_file(client, keys[n]);
    }
    for (size_t waiting = 0; waiting < COUNT_OF(keys); waiting++) {
        for (size_t n = 0; n < COUNT_OF(keys); n++)
            key_free_tickets(&sim_client_key_file(client, keys[n])->loaded);
        sim_client_run(client, TIMEOUT);
        uint32_t turn = client->links.turn;
        sim_client_sign(client, keys[0], 1);
        core_tick(&client->links, sim->now);
        unsigned leader = set_next(files[0]->slot[0].op->asked, 0);
        sim_client_cancel(client, keys[0]);
        sim_run(sim, TICKET_WAIT / 4);

        /* So that the next operation asks the same leader. */
        key_free_tickets(&sim_client_key_file(client, keys[0])->loaded);
        client->links.turn = turn;
        sim_client_sign(client, keys[waiting], 1);
        core_tick(&client->links, sim->now);
        const struct key_operation *op = files[waiting]->slot[0].op;
        assert_int_equal(op->asked, node_bit(leader));
        assert_true(sim_client_read(client));
        assert_int_equal(op->replied, waiting == 0 ? node_bit(leader) : 0);
        assert_true(op->quickest_answer >= TICKET_WAIT / 4);
        sim_client_finish(client);
    }
}

/* Otherwise a few time-outs under load would cut all later waits short, and none would succeed. */
TEST(a_key_that_serves_callers_side_by_side_keeps_its_whole_time_out)
{
    struct combiner_key *key = &client->file[0].loaded;
    for (unsigned callers = 1; callers <= 2; callers++) {
        sim_client_run(client, TIMEOUT);
        assert_true(sim_client_signs(client, sim->keys[0], callers));
        key->timed_out_for = ERROR_TIMEOUT;
        node_health_note_stall(&client->health, sim->now + 100 * (millis)TIMEOUT);
        assert_int_equal(sim_client_signs(client, sim->keys[0], 1), callers > 1);
        key->timed_out_for = ERROR_NONE;
        client->health.stall_paid_at = sim->now - 100 * (millis)TIMEOUT;
    }
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(busy_nodes_are_asked_ever_less_often),
        SCENE(the_window_shrinks_only_while_several_nodes_are_busy),
        SCENE(refusals_of_different_operations_add_up_and_put_off_hedging_for_a_while),
        SCENE(a_ticket_that_comes_too_late_goes_to_an_operation_that_waits_for_one),
        SCENE(a_key_that_serves_callers_side_by_side_keeps_its_whole_time_out),
        SCENE(the_newest_goes_first_once_the_oldest_has_used_half_of_its_time),
    };
    return RUN_TESTS(tests);
}
