/* Generating a key: all nodes or none, and only on the admin's word. */
#include "helpers/packet.h"
#include "helpers/stock.h"
#include "world/keygen.h"

#include "crypto/hash.h"

#define NODES 3
#define THRESHOLD 2
#define CHEAT 3
#define COMMITMENTS_LEN (THRESHOLD * (size_t)65)

static struct sim *open_cluster(void)
{
    struct sim *sim = sim_new(&(struct sim_options){.seed = 1, .nodes = NODES});
    sim_run(sim, A_MOMENT);
    return sim;
}

static void assert_generates(struct sim *sim)
{
    struct error err;
    const struct sim_key *key = sim_generate(sim, FAMILY_EC, THRESHOLD, 1, &err);
    assert_ok(key != NULL, &err);
    SIM_RUN_UNTIL(sim, sim_converged(sim, key, sim->roster.nodes), A_LONG_WHILE);
    assert_true(sim_converged(sim, key, sim->roster.nodes));
    assert_true(sim_signs(sim, key, ALL_NODES));
}

static void assert_nothing_is_left(struct sim *sim)
{
    sim_run(sim, A_LONG_WHILE);
    FOR_EACH_NODE (i, sim_running(sim)) {
        assert_int_equal(scene_shares(sim, i), 0);
        assert_int_equal(sim->host[i].node->keygen.result.share.len, 0);
        assert_true(LIST_EMPTY(&sim->host[i].node->runs.active));
    }
}

TEST(a_generated_key_signs_after_a_reshare_and_a_heal)
{
    struct sim *sim = open_cluster();
    assert_generates(sim);
    scene_reshare(sim);
    scene_wipe(sim, 3);
    assert_true(scene_settles(sim, sim->roster.nodes));
    assert_true(sim_signs(sim, sim->keys[0], node_bit(1) | node_bit(3)));
    scene_close(sim);
}

/* The cheat shows some nodes a second, well-formed polynomial. */
struct second_face {
    node_set shown_to;
    bool also_in_hash;
    struct buffer parts[NODE_SLOTS];
};

static struct id promise_of(const struct descriptor *descriptor, const struct buffer *part)
{
    struct buffer encoded = {0};
    struct buffer text = {0};
    struct id hash;
    put_descriptor(&encoded, descriptor);
    assert_true(hash_in_domain("hermes run descriptor", buffer_span(&encoded), &hash));
    put_id(&text, &hash);
    put_u8(&text, CHEAT);
    put_bytes(&text, part->data, COMMITMENTS_LEN);
    assert_true(hash_in_domain("hermes keygen commitments", buffer_span(&text), &hash));
    buffer_free(&encoded);
    buffer_free(&text);
    return hash;
}

static bool show_second_face(struct sim *sim, struct sim_packet *packet)
{
    const struct second_face *face = sim->network.tamper_context;
    const struct buffer *part = &face->parts[packet->to];
    struct run_message run;
    if (packet->from != CHEAT || !set_has(face->shown_to, packet->to))
        return true;
    if (face->also_in_hash && packet_read_run(packet, RUN_KEYGEN, 1, &run)) {
        struct id promise = promise_of(&run.descriptor, part);
        packet_write_run(packet, &(struct run_message){run.descriptor, 1, SPAN_OF(promise.bytes)});
    } else if (packet_read_run(packet, RUN_KEYGEN, 2, &run)) {
        packet_write_run(packet, &(struct run_message){run.descriptor, 2, buffer_span(part)});
    }
    return true;
}

/* The control is the same cluster without the hook. */
static void assert_fails_then_works(struct sim *sim, enum error_code code, const char *words)
{
    struct error err;
    assert_refused(sim_generate(sim, FAMILY_EC, THRESHOLD, 1, &err) != NULL, &err, code, words);
    assert_nothing_is_left(sim);
    scene_tamper(sim, NULL, NULL);
    FOR_EACH_NODE (i, sim->roster.nodes)
        assert_true(sim_start(sim, i));
    assert_generates(sim);
    scene_close(sim);
}

static void assert_second_face_fails(node_set shown_to, bool also_in_hash, const char *words)
{
    struct sim *sim = open_cluster();
    struct second_face face = {.shown_to = shown_to, .also_in_hash = also_in_hash};
    const struct feldman_plan plan = {group_of(GROUP_P256), THRESHOLD, sim->roster.nodes};
    assert_true(feldman_draw_contribution(&plan, face.parts));
    scene_tamper(sim, show_second_face, &face);
    assert_fails_then_works(sim, ERROR_WRONG_ANSWER, words);
    FOR_EACH_NODE (i, ALL_NODES)
        buffer_free(&face.parts[i]);
}

TEST(a_member_that_changes_its_commitments_after_the_hashes_is_named)
{
    assert_second_face_fails(0x03, false, "a bad contribution came from n3");
    assert_second_face_fails(0x02, false, "a bad contribution came from n3");
}

/* No node can see it, so it falls to the admin. */
TEST(a_member_that_equivocates_stages_nothing)
{
    assert_second_face_fails(0x02, true, "different commitments");
}

static bool spoil_value(struct sim *sim, struct sim_packet *packet)
{
    struct run_message run;
    (void)sim;
    if (packet->from == CHEAT && packet->to == 2 && packet_read_run(packet, RUN_KEYGEN, 2, &run))
        packet_flip_payload(packet, &run, run.payload.len - 1);
    return true;
}

TEST(a_value_that_does_not_fit_the_commitments_stages_nothing)
{
    struct sim *sim = open_cluster();
    scene_tamper(sim, spoil_value, NULL);
    assert_fails_then_works(sim, ERROR_WRONG_ANSWER, "a bad contribution came from n3");
}

struct absence {
    unsigned round;
    unsigned contributions; /* that honest nodes have sent */
};

static bool fall_silent(struct sim *sim, struct sim_packet *packet)
{
    struct absence *absence = sim->network.tamper_context;
    struct run_message run;
    if (packet->from == CHEAT)
        return !packet_read_run(packet, RUN_KEYGEN, absence->round, &run);
    absence->contributions += packet_read_run(packet, RUN_KEYGEN, 2, &run);
    return true;
}

static unsigned contributions_if_silent_in(unsigned round)
{
    struct absence absence = {.round = round};
    struct sim *sim = open_cluster();
    scene_tamper(sim, fall_silent, &absence);
    assert_fails_then_works(sim, ERROR_TIMEOUT, "nothing came from n3");
    return absence.contributions;
}

TEST(an_absent_member_stages_nothing_and_sees_no_commitment_before_its_hash)
{
    assert_int_equal(contributions_if_silent_in(1), 0);
    assert_int_equal(contributions_if_silent_in(2), 4);
    struct sim *sim = open_cluster();
    sim_kill(sim, CHEAT);
    assert_fails_then_works(sim, ERROR_UNREACHABLE, "does not answer");
}

static bool count_hashes(struct sim *sim, struct sim_packet *packet)
{
    struct run_message run;
    *(unsigned *)sim->network.tamper_context +=
        packet->from == 2 && packet_read_run(packet, RUN_KEYGEN, 1, &run);
    return true;
}

/* Node 3 invites node 2. */
static bool joins(struct sim *sim, const struct id *key_id, const struct id *terms,
                  node_set members)
{
    unsigned hashes = 0;
    struct run_message invitation = scene_invitation(sim, RUN_KEYGEN, CHEAT, members);
    invitation.descriptor.key_id = *key_id;
    invitation.descriptor.key_entry_hash = *terms;
    scene_tamper(sim, count_hashes, &hashes);
    scene_send_run(sim, CHEAT, node_bit(2), &invitation);
    sim_run(sim, A_MOMENT);
    scene_tamper(sim, NULL, NULL);
    return hashes > 0;
}

TEST(a_node_cannot_start_a_generation_that_the_admin_did_not_ask_for)
{
    struct error err;
    const struct id none = {0};
    struct sim *sim = scene_open(NODES, THRESHOLD);
    struct sim_keygen keygen = {.key = sim_key_blank(sim, FAMILY_EC), .threshold = THRESHOLD};
    const struct id *key_id = &keygen.key->id;
    assert_false(joins(sim, &none, &none, 0x07));
    assert_true(sim_logged(sim, 2, "the admin has not asked"));

    assert_ok(sim_keygen_announce(sim, &keygen, node_bit(CHEAT), &err), &err);
    const struct id terms = sim->host[CHEAT].node->keygen.terms;
    assert_false(joins(sim, key_id, &terms, 0x07));

    assert_ok(sim_keygen_announce(sim, &keygen, node_bit(2), &err), &err);
    assert_false(joins(sim, &sim->keys[0]->id, &terms, 0x07));
    assert_false(joins(sim, key_id, &none, 0x07));
    assert_false(joins(sim, key_id, &terms, 0x06));
    assert_true(joins(sim, key_id, &terms, 0x07));
    assert_false(joins(sim, key_id, &terms, 0x07)); /* no second draw */
    scene_close(sim);
}

static bool may_ask(struct sim *sim, const struct id *pin)
{
    struct message reply;
    struct error err;
    struct buffer body = {0};
    put_id(&body, pin);
    put_span(&body, BYTES("\x01\x02\x01")); /* P-256, the threshold, and to lead */
    struct sim_call *call = sim_call(sim, pin, 1, MESSAGE_GENERATE, buffer_span(&body));
    buffer_free(&body);
    bool granted = sim_await(sim, call, &reply, &err);
    assert_true(granted || err.code == ERROR_DENIED);
    return granted;
}

TEST(only_the_admin_can_ask_for_one)
{
    struct sim *sim = scene_open(NODES, THRESHOLD);
    assert_false(may_ask(sim, &sim->roster.node[2].pin));
    assert_false(may_ask(sim, &sim->cron.pin));
    assert_false(may_ask(sim, &sim->keys[0]->client));
    assert_true(may_ask(sim, &sim->admin.pin));
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_generated_key_signs_after_a_reshare_and_a_heal),
        cmocka_unit_test(a_member_that_changes_its_commitments_after_the_hashes_is_named),
        cmocka_unit_test(a_member_that_equivocates_stages_nothing),
        cmocka_unit_test(a_value_that_does_not_fit_the_commitments_stages_nothing),
        cmocka_unit_test(an_absent_member_stages_nothing_and_sees_no_commitment_before_its_hash),
        cmocka_unit_test(a_node_cannot_start_a_generation_that_the_admin_did_not_ask_for),
        cmocka_unit_test(only_the_admin_can_ask_for_one),
    };
    return RUN_TESTS(tests);
}
