/* What a node does with an Ed25519 nonce, as a client that makes its own requests sees it. */
#include "helpers/scene.h"
#include "support/ed25519_key.h"

#include "node/signing/use_job.h"

static struct sim *sim;
static struct sim_call *link_to[NODE_SLOTS];
static struct frost_commitment entries[3];
static struct use_request use;
static struct error err;

/* The newest reply on the link. False for a refusal. */
static bool await_reply(struct sim_call *call, unsigned count, struct frost_reply *frost)
{
    struct message reply;
    struct use_reply body;
    struct span last = NO_BYTES;
    SIM_RUN_UNTIL(sim, call->reply_count > count, A_LONG_WHILE);
    assert_int_equal(call->reply_count, count + 1);
    for (struct reader in = reader_of(buffer_span(&call->replies)); reader_has_more(&in);)
        last = get_blob(&in);
    assert_ok(message_parse(last, &reply, &err), &err);
    if (!message_is_granted(&reply, &err))
        return false;
    get_use_reply(&reply.body, &body);
    assert_true(frost_reply_decode(frost, body.redeemed));
    assert_true(body.answer_count == 0 || frost->status == FROST_DONE);
    return true;
}

static bool ask(struct sim_call *call, const struct use_request *request, struct frost_reply *frost)
{
    struct buffer bytes = {0};
    put_request_header(&bytes, MESSAGE_USE, 1);
    put_use_request(&bytes, request);
    sim_inject(sim, call->link, buffer_span(&bytes));
    buffer_free(&bytes);
    return await_reply(call, call->reply_count, frost);
}

static struct frost_commitment open_link(unsigned node)
{
    const struct use_request commit = {.key_id = sim->keys[0]->id,
                                       .request.operation = OPERATION_SIGN_ED25519};
    struct frost_reply frost = {0};
    link_to[node] = sim_call_use(sim, &sim->keys[0]->client, node, &commit);
    assert_true(await_reply(link_to[node], 0, &frost));
    return frost.next;
}

/* What node 1 makes of `use`. */
static enum frost_status outcome(void)
{
    struct frost_reply frost = {0};
    assert_ok(ask(link_to[1], &use, &frost), &err);
    return frost.status;
}

static size_t nonces_on(unsigned node)
{
    return node_keyring(sim->host[node].node)->nonces.count;
}

/* As it stands, `use` is a good request for nodes 1 and 2. */
static int start(void **state)
{
    (void)state;
    sim = scene_open_family(FAMILY_ED25519, 3, 2);
    FOR_EACH_NODE (i, sim->roster.nodes)
        entries[i - 1] = open_link(i);
    use = (struct use_request){
        .key_id = sim->keys[0]->id,
        .request = {.operation = OPERATION_SIGN_ED25519, .input = BYTES("a message")},
        .frost.list = {3, entries}};
    return 0;
}

static int end(void **state)
{
    (void)state;
    scene_close(sim);
    return 0;
}

/* Its first request is the control for all that follow. */
TEST(a_nonce_answers_once_even_for_the_same_request)
{
    assert_int_equal(outcome(), FROST_DONE);
    assert_int_equal(outcome(), FROST_NONCE_GONE);
    use.request.input = BYTES("another message");
    assert_int_equal(outcome(), FROST_NONCE_GONE);
}

TEST(a_nonce_answers_for_no_second_list)
{
    assert_int_equal(outcome(), FROST_DONE);
    entries[1] = entries[2];
    use.frost.list.signers = 5;
    assert_int_equal(outcome(), FROST_NONCE_GONE);
}

TEST(a_changed_own_entry_is_refused_and_costs_the_nonce)
{
    const struct frost_commitment own = entries[0];
    memcpy(entries[0].binding, entries[2].binding, ED25519_LEN);
    assert_int_equal(outcome(), FROST_NONCE_GONE);
    entries[0] = own;
    assert_int_equal(outcome(), FROST_NONCE_GONE);
}

TEST(a_point_of_mixed_order_is_refused_and_costs_the_nonce)
{
    add_small_order_point(entries[1].hiding, 4);
    assert_int_equal(outcome(), FROST_BAD_POINT);
    add_small_order_point(entries[1].hiding, 4);
    assert_int_equal(outcome(), FROST_NONCE_GONE);
}

TEST(the_signers_are_k_nodes_of_the_epoch)
{
    static const node_set wrong[] = {1, 7, 9};
    struct frost_reply frost;
    for (size_t n = 0; n < COUNT_OF(wrong); n++) {
        entries[0] = open_link(1);
        use.frost.list.signers = wrong[n];
        assert_int_equal(outcome(), FROST_WRONG_EPOCH);
    }
    use.frost.list.signers = 6;
    assert_refused(ask(link_to[1], &use, &frost), &err, ERROR_ARGUMENT, "not among the signers");
}

TEST(an_oversized_message_is_refused_and_costs_the_nonce)
{
    static const uint8_t message[ED25519_MESSAGE_MAX + 1];
    struct frost_reply frost;
    use.request.input = SPAN_OF(message);
    assert_refused(ask(link_to[1], &use, &frost), &err, ERROR_ARGUMENT, "longer than 30720");
    use.request.input.len--;
    assert_int_equal(outcome(), FROST_NONCE_GONE);
    entries[0] = open_link(1);
    assert_int_equal(outcome(), FROST_DONE);
}

TEST(a_nonce_belongs_to_its_link_and_its_key)
{
    struct sim_call *own_link = link_to[1];
    struct use_request other = use;
    struct frost_reply frost = {0};
    (void)open_link(1);
    assert_int_equal(outcome(), FROST_NONCE_GONE);
    link_to[1] = own_link;
    assert_int_equal(outcome(), FROST_DONE);

    /* The admin may use both keys on one link. */
    other.frost.list.signers = 0;
    link_to[1] = sim_call_use(sim, &sim->admin.pin, 1, &other);
    assert_true(await_reply(link_to[1], 0, &frost));
    entries[0] = frost.next;
    other = use;
    other.key_id = sim_split(sim, FAMILY_ED25519, 2)->id;
    assert_true(ask(link_to[1], &other, &frost));
    assert_int_equal(frost.status, FROST_NONCE_GONE);
    assert_int_equal(outcome(), FROST_DONE);
}

TEST(a_new_epoch_voids_the_nonces)
{
    scene_reshare(sim);
    assert_int_equal(nonces_on(1), 0);
    assert_int_equal(outcome(), FROST_NONCE_GONE);
}

TEST(a_named_epoch_is_never_replaced_by_another)
{
    use.epoch_id = id_of(7);
    assert_int_equal(outcome(), FROST_WRONG_EPOCH);
    entries[0] = open_link(1);
    use.epoch_id = scene_adopted(sim)->epoch.id;
    assert_int_equal(outcome(), FROST_DONE);
}

TEST(a_nonce_that_is_being_drawn_while_an_epoch_is_staged_is_void)
{
    struct keyring *ring = node_keyring(sim->host[1].node);
    struct buffer reply = {0};
    struct use_job job;
    use.frost.list.signers = 0;
    for (int reshares = 0; reshares <= 1; reshares++) {
        use_job_begin(&job, ring, 99, &sim->keys[0]->client, &(struct message){.type = MESSAGE_USE},
                      &use, 0);
        if (reshares)
            scene_reshare(sim);
        size_t before = nonces_on(1);
        use_job_compute(ring, &job, 1);
        assert_int_equal(use_job_end(&job, ring, &reply), USE_ANSWERED);
        assert_int_equal(nonces_on(1) - before, !reshares);
    }
    buffer_free(&reply);
}

TEST(closing_the_link_or_deleting_the_key_wipes_the_nonces)
{
    assert_int_equal(nonces_on(1) + nonces_on(2), 2);
    sim_hang_up(sim, link_to[1]);
    sim_delete(sim, sim->keys[0], node_bit(2));
    SIM_RUN_UNTIL(sim, nonces_on(1) == 0, A_LONG_WHILE);
    assert_non_null(sim_node_key(sim, 1, sim->keys[0]));
    SIM_RUN_UNTIL(sim, nonces_on(2) == 0, A_LONG_WHILE);
    assert_int_equal(nonces_on(1) + nonces_on(2), 0);
}

TEST(a_restart_leaves_no_nonce)
{
    sim_kill(sim, 1);
    assert_true(sim_start(sim, 1));
    sim_run(sim, 3000);
    (void)open_link(1);
    assert_int_equal(outcome(), FROST_NONCE_GONE);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, start, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(a_nonce_answers_once_even_for_the_same_request),
        SCENE(a_nonce_answers_for_no_second_list),
        SCENE(a_changed_own_entry_is_refused_and_costs_the_nonce),
        SCENE(a_point_of_mixed_order_is_refused_and_costs_the_nonce),
        SCENE(the_signers_are_k_nodes_of_the_epoch),
        SCENE(an_oversized_message_is_refused_and_costs_the_nonce),
        SCENE(a_nonce_belongs_to_its_link_and_its_key),
        SCENE(a_new_epoch_voids_the_nonces),
        SCENE(a_named_epoch_is_never_replaced_by_another),
        SCENE(a_nonce_that_is_being_drawn_while_an_epoch_is_staged_is_void),
        SCENE(closing_the_link_or_deleting_the_key_wipes_the_nonces),
        SCENE(a_restart_leaves_no_nonce),
    };
    return RUN_TESTS(tests);
}
