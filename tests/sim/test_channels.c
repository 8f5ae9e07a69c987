/* What each link may carry, and for how long. */
#include "helpers/packet.h"

#include "protocol/use_message.h"

#define LINKS_MAX 32

/* The links on which run messages were sent. */
struct carriers {
    unsigned count;
    link_id links[LINKS_MAX];
};

static bool has_carried(const struct carriers *carriers, link_id link)
{
    for (unsigned i = 0; i < carriers->count; i++) {
        if (carriers->links[i] == link)
            return true;
    }
    return false;
}

static bool note_carriers(struct sim *sim, struct sim_packet *packet)
{
    struct carriers *carriers = sim->network.tamper_context;
    if (!packet_is(packet, MESSAGE_RUN, KIND_REQUEST))
        return true;
    assert_int_equal(packet->link, sim_dialled_link(sim, packet->from, packet->to));
    assert_true(carriers->count < LINKS_MAX);
    if (!has_carried(carriers, packet->link))
        carriers->links[carriers->count++] = packet->link;
    return true;
}

/* A thief has node 3's key but not its address, and greets node 1. */
static struct sim_call *thief_greets(struct sim *sim, const struct id *echo)
{
    struct buffer hello = {0};
    struct id own_cookie = id_of(7);
    put_id(&hello, &own_cookie);
    if (echo != NULL)
        put_id(&hello, echo);
    struct sim_call *call =
        sim_call(sim, &sim->roster.node[3].pin, 1, MESSAGE_HELLO, buffer_span(&hello));
    SIM_RUN_UNTIL(sim, call->reply_count == 1, A_LONG_WHILE);
    buffer_free(&hello);
    return call;
}

/* What an intruder on node 3 reads, after it has made node 1 send a new one. */
static struct id fresh_cookie(struct sim *sim)
{
    sim_run(sim, COOKIE_LIFE);
    sim_hang_up(sim, thief_greets(sim, NULL));
    SIM_RUN_UNTIL(sim, mesh_has_fresh_cookie(sim->host[1].node, 3), A_LONG_WHILE);
    return sim->host[1].node->mesh.peer[3].current.cookie;
}

/* It asks nodes 1 and 2 to heal node 3. */
static bool starts_a_heal(struct sim *sim, const struct sim_call *thief)
{
    struct carriers carriers = {0};
    struct buffer bytes = {0};
    struct run_message invitation = scene_invitation(sim, RUN_HEAL, 3, node_bit(1) | node_bit(2));
    put_run_message(&bytes, &invitation);
    scene_tamper(sim, note_carriers, &carriers);
    sim_inject(sim, thief->link, buffer_span(&bytes));
    sim_run(sim, 200);
    scene_tamper(sim, NULL, NULL);
    assert_int_equal(thief->reply_count, 1); /* to its hello: the donations go to the address */
    buffer_free(&bytes);
    return carriers.count > 0;
}

TEST(a_run_message_is_refused_on_a_link_without_the_cookie)
{
    struct sim *sim = scene_open(3, 2);
    const struct mesh *mesh = &sim->host[1].node->mesh;
    const struct id former = mesh->peer[3].current.cookie;
    const struct id cookie = fresh_cookie(sim);
    assert_false(starts_a_heal(sim, thief_greets(sim, NULL)));
    assert_true(sim_logged(sim, 1, "has not echoed the cookie"));
    assert_false(starts_a_heal(sim, thief_greets(sim, &(struct id){0})));
    assert_false(starts_a_heal(sim, thief_greets(sim, &former)));
    assert_false(starts_a_heal(sim, thief_greets(sim, &mesh->peer[2].current.cookie)));
    assert_true(starts_a_heal(sim, thief_greets(sim, &cookie)));
    scene_close(sim);
}

TEST(a_proof_of_address_lasts_ten_seconds)
{
    for (millis wait = 9000; wait <= 10000; wait += 1000) {
        struct sim *sim = scene_open(3, 2);
        const struct id cookie = fresh_cookie(sim);
        const struct sim_call *thief = thief_greets(sim, &cookie);
        sim_run(sim, wait);
        assert_int_equal(starts_a_heal(sim, thief), wait == 9000);
        scene_close(sim);
    }
}

TEST(a_proof_of_address_ends_when_the_node_restarts)
{
    for (int restarts = 0; restarts <= 1; restarts++) {
        struct sim *sim = scene_open(3, 2);
        const struct id cookie = fresh_cookie(sim);
        const struct sim_call *thief = thief_greets(sim, &cookie);
        if (restarts)
            sim_kill(sim, 3);
        assert_true(sim_start(sim, 3));
        sim_run(sim, 1000);
        assert_int_equal(starts_a_heal(sim, thief), !restarts);
        scene_close(sim);
    }
}

/* An intruder who once read that link's keys may have read everything on it since. */
TEST(the_cookie_of_a_long_lived_link_proves_nothing)
{
    struct sim *sim = scene_open(3, 2);
    sim_run(sim, A_LONG_WHILE);
    const struct id cookie = sim->host[1].node->mesh.peer[3].current.cookie;
    assert_false(starts_a_heal(sim, thief_greets(sim, &cookie)));
    scene_close(sim);
}

static unsigned batches_shared_with_3(const struct sim *sim)
{
    unsigned count = 0;
    const struct batch *batch = NULL;
    TAILQ_FOREACH (batch, &stock_of(sim_node_key(sim, 1, sim->keys[0]))->batches, in_stock)
        count += set_has(batch->signers, 3) && batch->made_at < sim_host_now(&sim->host[1]) - 1000;
    return count;
}

TEST(a_hint_ends_batches_only_with_a_proof_of_address)
{
    for (int proves = 0; proves <= 1; proves++) {
        struct sim *sim = scene_open_family(FAMILY_EC, 3, 2);
        struct buffer hint = {0};
        assert_true(sim_signs(sim, sim->keys[0], ALL_NODES));
        const struct id cookie = fresh_cookie(sim);
        assert_true(batches_shared_with_3(sim) > 0);
        put_request_header(&hint, MESSAGE_HINT, 0);
        put_u16(&hint, ALL_NODES);
        sim_inject(sim, thief_greets(sim, proves ? &cookie : NULL)->link, buffer_span(&hint));
        sim_run(sim, 500);
        assert_int_equal(batches_shared_with_3(sim) == 0, proves);
        buffer_free(&hint);
        scene_close(sim);
    }
}

TEST(a_real_hint_is_followed_once_its_link_is_proven_again)
{
    struct sim *sim = scene_open(3, 2);
    const struct peer_view *peers = &sim->host[1].node->peers;
    sim_run(sim, A_LONG_WHILE);
    uint64_t round = peers->round;
    SIM_RUN_UNTIL(sim, peers->round > round, A_LONG_WHILE);
    mesh_hint(sim->host[3].node);
    sim->host[3].wake_at = sim->now;
    sim_run(sim, 100);
    assert_int_equal(peers->round, round + 2);
    scene_close(sim);
}

TEST(the_receiver_closes_a_link_that_carried_a_run_message)
{
    struct sim *sim = scene_open(3, 2);
    const struct id cookie = fresh_cookie(sim);
    const struct sim_call *silent = thief_greets(sim, &cookie);
    const struct sim_call *carrier = thief_greets(sim, &cookie);
    assert_true(starts_a_heal(sim, carrier));
    sim_run(sim, 3000);
    assert_true(carrier->closed);
    assert_false(silent->closed);
    scene_close(sim);
}

static bool delay_all(struct sim *sim, struct sim_packet *packet)
{
    (void)sim;
    packet->delay = 150;
    return true;
}

/* The proofs are renewed under way, and no link is closed that its sender still uses. */
TEST(reshares_go_on_for_many_lives_of_a_proof_between_distant_nodes)
{
    struct sim *sim = scene_open(3, 2);
    struct error err;
    scene_tamper(sim, delay_all, NULL);
    for (millis until = sim->now + 6 * (millis)PROOF_LIFE; sim->now < until;) {
        assert_ok(sim_reshare(sim, sim->keys[0], 1, &err), &err);
        sim_run(sim, rng_below(6000));
    }
    FOR_EACH_NODE (i, sim->roster.nodes) {
        assert_false(sim_logged(sim, i, "has not echoed"));
        assert_false(sim_logged(sim, i, "unreachable"));
    }
    scene_close(sim);
}

/* Node 2's key answers at node 3's address. */
TEST(the_wrong_key_at_the_right_address_gets_no_secret)
{
    for (unsigned owner = 2; owner <= 3; owner++) {
        struct sim *sim = scene_open(4, 2);
        struct carriers carriers = {0};
        struct run_message invitation = scene_invitation(sim, RUN_RESHARE, 4, 7);
        sim->host[3].credentials.identity.pin = sim->roster.node[owner].pin;
        sim_run(sim, 1500);
        scene_tamper(sim, note_carriers, &carriers);
        scene_send_run(sim, 4, node_bit(1), &invitation);
        SIM_RUN_UNTIL(sim, has_carried(&carriers, sim_dialled_link(sim, 1, 3)), A_LONG_WHILE);
        assert_int_equal(has_carried(&carriers, sim_dialled_link(sim, 1, 3)), owner == 3);
        scene_close(sim);
    }
}

TEST(no_link_carries_two_reshares_of_a_key)
{
    struct sim *sim = scene_open(3, 2);
    struct carriers carriers[2] = {0};
    for (size_t i = 0; i < COUNT_OF(carriers); i++) {
        scene_tamper(sim, note_carriers, &carriers[i]);
        scene_reshare(sim);
        assert_int_equal(carriers[i].count, 6);
    }
    for (unsigned i = 0; i < carriers[1].count; i++)
        assert_false(has_carried(&carriers[0], carriers[1].links[i]));
    scene_close(sim);
}

TEST(all_keys_of_a_pass_share_its_links)
{
    struct sim *sim = scene_open(3, 2);
    struct carriers carriers = {0};
    while (sim->key_count < PASS_WINDOW + 4)
        (void)sim_split(sim, FAMILY_RSA, 2 + sim->key_count % 2);
    sim_run(sim, A_LONG_WHILE);
    scene_tamper(sim, note_carriers, &carriers);
    const struct sim_call *call = sim_call_reshare(sim, NULL, 1);
    SIM_RUN_UNTIL(sim, call->reply_count == sim->key_count, A_LONG_WHILE);
    for (unsigned i = 0; i < sim->key_count; i++)
        assert_int_equal(ledger_adopted(sim, &sim->keys[i]->id)->record->epoch.number, 2);
    assert_int_equal(carriers.count, 6);
    scene_close(sim);
}

static unsigned open_carriers(const struct sim *sim, const struct carriers *carriers)
{
    unsigned count = 0;
    FOR_EACH_NODE (from, sim->roster.nodes) {
        FOR_EACH_NODE (to, sim->roster.nodes)
            count += has_carried(carriers, sim_dialled_link(sim, from, to));
    }
    return count;
}

/* With its keys and a recording, an intruder could subtract the deltas from the new share. */
TEST(a_link_that_carried_deltas_closes_soon_after)
{
    struct sim *sim = scene_open(3, 2);
    struct carriers carriers = {0};
    scene_tamper(sim, note_carriers, &carriers);
    scene_reshare(sim);
    assert_int_equal(open_carriers(sim, &carriers), 6);
    sim_run(sim, 1100);
    assert_int_equal(open_carriers(sim, &carriers), 0);

    link_id successor = sim_dialled_link(sim, 1, 2);
    sim_run(sim, A_LONG_WHILE);
    assert_int_not_equal(successor, 0);
    assert_int_equal(sim_dialled_link(sim, 1, 2), successor);
    assert_false(sim_logged(sim, 1, "unreachable"));
    scene_close(sim);
}

static bool answers(struct sim *sim, enum operation operation, size_t len, struct error *err)
{
    static const uint8_t value[RSA_MAX_BYTES] = {0, 2};
    const struct sim_key *key = sim->keys[0];
    const struct use_request use = {.roster_generation = sim->roster.generation,
                                    .key_id = key->id,
                                    .request = {.operation = operation, .input = {value, len}}};
    struct message reply;
    return sim_await(sim, sim_call_use(sim, &key->client, 1, &use), &reply, err);
}

TEST(a_sign_only_client_cannot_submit_a_raw_value)
{
    struct error err;
    struct sim *sim = scene_open(3, 2);
    size_t len = sim->keys[0]->public_key.rsa->len;
    assert_ok(answers(sim, OPERATION_SIGN_PKCS1, 16, &err), &err);
    assert_refused(answers(sim, OPERATION_DECRYPT, len, &err), &err, ERROR_DENIED, "not decrypt");
    for (unsigned operation = 0; operation <= UINT8_MAX; operation++)
        assert_false(answers(sim, (enum operation)operation, len, &err));

    struct client_entry client;
    assert_ok(client_entry_decode(&client, sim->keys[0]->client_entry, &err), &err);
    client.generation++;
    client.rights |= RIGHT_DECRYPT;
    struct entry *entry = client_entry_sign(&client, &sim->admin, &err);
    assert_ok(entry != NULL, &err);
    sim_publish(sim, entry, node_bit(1));
    free(entry);
    sim_run(sim, 100);
    assert_ok(answers(sim, OPERATION_DECRYPT, len, &err), &err);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_message_is_refused_on_a_link_without_the_cookie),
        cmocka_unit_test(a_proof_of_address_lasts_ten_seconds),
        cmocka_unit_test(a_proof_of_address_ends_when_the_node_restarts),
        cmocka_unit_test(the_cookie_of_a_long_lived_link_proves_nothing),
        cmocka_unit_test(a_hint_ends_batches_only_with_a_proof_of_address),
        cmocka_unit_test(a_real_hint_is_followed_once_its_link_is_proven_again),
        cmocka_unit_test(the_receiver_closes_a_link_that_carried_a_run_message),
        cmocka_unit_test(reshares_go_on_for_many_lives_of_a_proof_between_distant_nodes),
        cmocka_unit_test(the_wrong_key_at_the_right_address_gets_no_secret),
        cmocka_unit_test(no_link_carries_two_reshares_of_a_key),
        cmocka_unit_test(all_keys_of_a_pass_share_its_links),
        cmocka_unit_test(a_link_that_carried_deltas_closes_soon_after),
        cmocka_unit_test(a_sign_only_client_cannot_submit_a_raw_value),
    };
    return RUN_TESTS(tests);
}
