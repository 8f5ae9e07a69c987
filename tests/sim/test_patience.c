/* How long the combiner holds a thread while nodes fail, and that it notices when they are back. */
#include "helpers/scene.h"
#include "world/client.h"

#define TIMEOUT 2000
#define VISIT_GAP 50

static struct sim *sim;
static struct sim_client *client;
static node_set silenced;
static node_set refusing;
static bool spares_others; /* than the first key */

static bool is_for_first_key(unsigned node, uint32_t tag)
{
    const struct sent_request *sent = TAILQ_FIRST(&client->links.link[node].sent);
    while (sent != NULL && sent->tag != tag)
        sent = TAILQ_NEXT(sent, on_link);
    return sent != NULL && sent->op != NULL && sent->op->key == &client->file[0].loaded;
}

/* Silenced nodes' replies vanish, and those of refusing nodes become "starting". */
static bool spoil_replies(struct sim *unused, struct sim_packet *packet)
{
    static const struct error why = {ERROR_STARTING, "it is starting"};
    struct message reply;
    struct error err;
    (void)unused;
    if (packet->to != SIM_OUTSIDER || !message_parse(buffer_span(&packet->bytes), &reply, &err))
        return true;
    if (set_has(refusing, packet->from) && reply.type == MESSAGE_USE_AS &&
        (!spares_others || is_for_first_key(packet->from, reply.tag)))
        put_refusal(&packet->bytes, &reply, &why);
    return !set_has(silenced, packet->from);
}

static void open_scene(enum key_family family, unsigned keys, millis timeout)
{
    sim = scene_open_family(family, 3, 2);
    while (sim->key_count < keys)
        (void)sim_split(sim, family, 2);
    client = sim_client_new(sim, (struct combiner_options){.timeout = timeout, .hedge = 100});
    silenced = refusing = 0;
    spares_others = false;
    scene_tamper(sim, spoil_replies, NULL);
    for (unsigned n = 0; n < keys; n++)
        assert_true(sim_client_signs(client, sim->keys[n], 2));
}

static int end(void **state)
{
    (void)state;
    sim_client_free(client);
    scene_close(sim);
    return 0;
}

struct visits {
    unsigned served;
    unsigned failed;
    millis stalled;
};

/* The keys take turns. */
static struct visits visit_for(millis duration)
{
    struct visits visits = {0};
    for (millis until = sim->now + duration, turn = 0; sim->now < until; turn++) {
        millis before = sim->now;
        bool ok = sim_client_signs(client, sim->keys[turn % sim->key_count], 1);
        *(ok ? &visits.served : &visits.failed) += 1;
        visits.stalled += ok ? 0 : sim->now - before;
        sim_run(sim, VISIT_GAP);
    }
    return visits;
}

static void assert_outage_is_cheap_and_ends(node_set silent, node_set starting)
{
    const millis duration = 20 * (millis)TIMEOUT;
    silenced = silent;
    refusing = starting;
    struct visits during = visit_for(duration);
    assert_int_equal(during.served, 0);
    assert_in_range(during.stalled, TIMEOUT, TIMEOUT + (duration - TIMEOUT) / 10);

    silenced = refusing = 0;
    (void)visit_for(5 * (millis)TIMEOUT);
    assert_int_equal(visit_for(TIMEOUT).failed, 0);
}

TEST(a_distant_ec_key_recovers_under_steady_traffic)
{
    open_scene(FAMILY_EC, 1, TIMEOUT);
    sim->network.latency = 25;
    assert_outage_is_cheap_and_ends(ALL_NODES, 0);
}

TEST(a_distant_ec_key_recovers_from_refusals)
{
    open_scene(FAMILY_EC, 1, TIMEOUT);
    sim->network.latency = 25;
    assert_outage_is_cheap_and_ends(0, ALL_NODES);
}

TEST(many_keys_share_one_allowance)
{
    open_scene(FAMILY_RSA, SIM_KEYS_MAX, TIMEOUT);
    assert_outage_is_cheap_and_ends(node_bit(3), node_bit(2));
}

TEST(a_failing_key_spends_nothing_that_a_sound_one_needs)
{
    open_scene(FAMILY_RSA, 2, TIMEOUT);
    sim->network.latency = 25;
    spares_others = true;
    refusing = ALL_NODES;
    struct visits visits = visit_for(10 * (millis)TIMEOUT);
    assert_true(visits.failed > 10);
    assert_in_range(visits.served, visits.failed - 1, visits.failed);
}

TEST(a_failing_key_leaves_room_in_the_window)
{
    open_scene(FAMILY_RSA, 2, TIMEOUT);
    client->links.options.is_patient = true;
    spares_others = true;
    refusing = ALL_NODES;
    assert_false(sim_client_signs(client, sim->keys[0], 1));
    unsigned before = client->signatures;
    sim_client_sign(client, sim->keys[0], SIM_OPERATIONS_MAX);
    sim_client_sign(client, sim->keys[1], 1);
    sim_client_run(client, TIMEOUT / 4);
    assert_int_equal(client->signatures, before + 1);
}

TEST(links_that_are_only_distant_are_kept)
{
    open_scene(FAMILY_RSA, 1, 1400);
    sim->network.latency = 150;
    (void)visit_for(5000);
    unsigned dials = client->dials;
    assert_int_equal(visit_for(5000).failed, 0);
    assert_int_equal(client->dials, dials);
}

/* The process has timed no answer at that distance, and ECDSA takes it two round trips. */
TEST(a_signature_that_distant_nodes_have_begun_to_answer_is_not_given_up)
{
    open_scene(FAMILY_EC, 1, COMBINER_DEFAULTS.timeout);
    sim_client_free(client);
    client = sim_client_new(sim, COMBINER_DEFAULTS);
    silenced = ALL_NODES;
    for (unsigned n = 0; n < 3; n++)
        assert_false(sim_client_signs(client, sim->keys[0], 1));
    silenced = 0;
    sim->network.latency = 150;
    sim_run(sim, 12000);
    assert_true(sim_client_signs(client, sim->keys[0], 1));
}

#define SCENE(test) cmocka_unit_test_teardown(test, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(a_distant_ec_key_recovers_under_steady_traffic),
        SCENE(a_distant_ec_key_recovers_from_refusals),
        SCENE(many_keys_share_one_allowance),
        SCENE(a_failing_key_spends_nothing_that_a_sound_one_needs),
        SCENE(a_failing_key_leaves_room_in_the_window),
        SCENE(links_that_are_only_distant_are_kept),
        SCENE(a_signature_that_distant_nodes_have_begun_to_answer_is_not_given_up),
    };
    return RUN_TESTS(tests);
}
