/* The combiner with an Ed25519 key: its round trips, and nodes that are silent, stale or lying. */
#include "helpers/packet.h"
#include "support/ed25519_key.h"
#include "world/client.h"

#define ONE_WAY 150
#define LIAR 2

enum lie {
    NO_LIE,
    WRONG_Z,
    WRONG_R,
    MIXED_ORDER,
    FALSE_COMPLAINT,
    NAMED_LIES, /* the combiner can prove those before this one */
    WRONG_Z_AND_RECORD = NAMED_LIES,
    NONCE_GONE,
    EPOCH_GONE,
    OTHER_EPOCH,
    NAMELESS_EPOCH, /* it lists a high one with a zero id, and signs for none */
    STARTING,       /* it gives commitments, and then says that it cannot sign yet */
    LIES
};

static struct sim *sim;
static struct sim_client *client;
static enum lie lie;
static unsigned lies_told;
static node_set liars;
static node_set distant;

static void open_scene(unsigned nodes, unsigned threshold)
{
    sim = scene_open_family(FAMILY_ED25519, nodes, threshold);
    client = sim_client_new(sim, COMBINER_DEFAULTS);
}

static void close_scene(void)
{
    sim_client_free(client);
    scene_close(sim);
}

static millis time_to_sign(unsigned at_once)
{
    millis started = sim->now;
    if (!sim_client_signs(client, sim->keys[0], at_once))
        fail_msg("%s", client->err.text);
    return sim->now - started;
}

static unsigned round_trips(unsigned at_once)
{
    return (unsigned)((time_to_sign(at_once) + ONE_WAY) / (2 * ONE_WAY));
}

static void spoil(struct use_reply *use, struct frost_reply *frost, struct frost_answer *answer)
{
    static const enum frost_status excuses[LIES] = {[FALSE_COMPLAINT] = FROST_BAD_POINT,
                                                    [NONCE_GONE] = FROST_NONCE_GONE,
                                                    [EPOCH_GONE] = FROST_WRONG_EPOCH,
                                                    [NAMELESS_EPOCH] = FROST_WRONG_EPOCH};
    if (lie == MIXED_ORDER)
        add_small_order_point(frost->next.binding, 4);
    if (lie == WRONG_Z_AND_RECORD)
        frost->record.len /= 2;
    lies_told += use->answer_count > 0 || lie == MIXED_ORDER;
    if (use->answer_count == 0)
        return;
    memcpy(answer, use->answers[0].value.data, sizeof(*answer));
    use->answers[0].value.data = (const uint8_t *)answer;
    answer->z[0] ^= lie == WRONG_Z || lie == WRONG_Z_AND_RECORD;
    answer->r[0] ^= lie == WRONG_R;
    use->answers[0].epoch.id.bytes[0] ^= lie == OTHER_EPOCH;
    frost->status = excuses[lie];
    use->answer_count = frost->status == FROST_DONE;
}

static bool tell_lie(struct sim *unused, struct sim_packet *packet)
{
    struct message message;
    struct use_reply use;
    struct frost_reply frost;
    struct frost_answer answer;
    struct buffer inner = {0};
    struct buffer listed = {0};
    struct buffer outer = {0};
    struct error err;
    (void)unused;
    packet->delay += packet->to == SIM_OUTSIDER && set_has(distant, packet->from) ? 2 * ONE_WAY : 0;
    if (!set_has(liars, packet->from) || !packet_is(packet, MESSAGE_USE_AS, KIND_REPLY))
        return true;
    assert_ok(message_parse(buffer_span(&packet->bytes), &message, &err), &err);
    get_use_reply_to(&message.body, message.type, &use);
    assert_true(frost_reply_decode(&frost, use.redeemed));
    spoil(&use, &frost, &answer);
    put_frost_reply(&inner, &frost);
    use.redeemed = buffer_span(&inner);
    put_epoch(&listed, &(struct epoch){.key_generation = UINT64_MAX,
                                       .scheme = &scheme_ed25519,
                                       .threshold = 2,
                                       .eligible = liars,
                                       .nodes = ALL_NODES});
    use.held = lie == NAMELESS_EPOCH ? buffer_span(&listed) : use.held;
    put_reply_header(&outer, &message);
    put_use_reply_to(&outer, message.type, &use);
    if (lie == STARTING && use.answer_count > 0)
        put_refusal(&outer, &message, &(struct error){ERROR_STARTING, "wait"});
    buffer_free(&inner);
    buffer_free(&listed);
    buffer_free(&packet->bytes);
    packet->bytes = outer;
    return true;
}

static void open_with_liar(unsigned nodes, unsigned threshold, enum lie chosen)
{
    open_scene(nodes, threshold);
    lie = chosen;
    lies_told = 0;
    liars = node_bit(LIAR);
    distant = 0;
    scene_tamper(sim, tell_lie, NULL);
}

TEST(a_warm_link_takes_one_round_trip_and_a_new_epoch_one_more)
{
    open_scene(3, 2);
    sim->network.latency = ONE_WAY;
    for (unsigned n = 0; n < 4; n++)
        (void)time_to_sign(4);
    unsigned dials = client->dials;
    for (unsigned n = 0; n < 12; n++)
        assert_int_equal(round_trips(1 + n % 2), 1);
    scene_reshare(sim);
    unsigned total = 0;
    for (unsigned n = 0; n < 12; n++)
        total += round_trips(1);
    assert_in_range(total, 13, 12 + 3);
    assert_int_equal(client->dials, dials);
    close_scene();
}

TEST(three_nodes_sign_without_any_one_and_not_without_two)
{
    FOR_EACH_NODE (down, 7) {
        open_scene(3, 2);
        for (unsigned n = 0; n < 3; n++)
            (void)time_to_sign(1);
        sim_cut_power(sim, down);
        client->silent = node_bit(down);
        millis total = 0;
        for (unsigned n = 0; n < 30; n++)
            total += time_to_sign(1);
        assert_true(total <= 2 * COMBINER_DEFAULTS.hedge);
        sim_kill(sim, down % 3 + 1);
        assert_false(sim_client_signs(client, sim->keys[0], 1));
        assert_non_null(strstr(client->err.text, "too few nodes answered (1 of the 2 needed)"));
        close_scene();
    }
}

TEST(many_silent_nodes_are_found_together)
{
    open_scene(7, 2);
    for (unsigned n = 0; n < 14; n++)
        (void)time_to_sign(1);
    FOR_EACH_NODE (i, 0x3b)
        sim_cut_power(sim, i);
    client->silent = 0x3b;
    for (unsigned n = 0; n < 7; n++)
        assert_true(time_to_sign(1) <= 2 * COMBINER_DEFAULTS.hedge + 10);
    close_scene();
}

TEST(signing_goes_on_through_reshares)
{
    open_scene(3, 2);
    sim->network.jitter = 3;
    for (unsigned n = 0; n < 10; n++) {
        struct sim_call *call = scene_call_leader(sim, 1);
        while (call->reply_count == 0)
            assert_true(time_to_sign(3) < COMBINER_DEFAULTS.hedge);
        sim_hang_up(sim, call);
    }
    assert_int_equal(scene_adopted(sim)->epoch.number, 11);
    assert_int_equal(client->health.accused, 0);
    close_scene();
}

TEST(a_node_that_missed_an_epoch_is_passed_over)
{
    open_scene(4, 2);
    sim_partition(sim, node_bit(1));
    struct error err;
    assert_ok(sim_reshare(sim, sim->keys[0], 2, &err), &err);
    for (unsigned n = 0; n < 8; n++)
        assert_true(time_to_sign(1) < COMBINER_DEFAULTS.hedge);
    assert_int_equal(key_avoided_nodes(&client->file[0].loaded, sim->now) & 1, 1);
    assert_int_equal(client->health.accused, 0);
    close_scene();
}

TEST(a_key_file_outlives_a_change_of_threshold)
{
    static const unsigned thresholds[] = {4, 2, 3};
    open_scene(4, 2);
    (void)time_to_sign(1);
    for (size_t n = 0; n < COUNT_OF(thresholds); n++) {
        sim_deal(sim, sim->keys[0], thresholds[n], sim->roster.nodes);
        sim_run(sim, 1000);
        (void)time_to_sign(1);
        assert_int_equal(client->file[0].loaded.threshold, thresholds[n]);
    }
    close_scene();
}

TEST(one_liar_stops_nothing_and_only_it_is_named)
{
    for (enum lie each = NO_LIE; each < LIES; each++) {
        for (unsigned threshold = 2; threshold <= 3; threshold++) {
            node_set accused = 0;
            open_with_liar(threshold + 1, threshold, each);
            for (unsigned n = 0; n < 6; n++) {
                assert_true(time_to_sign(1 + n % 2) < COMBINER_DEFAULTS.hedge);
                accused |= client->health.accused;
            }
            assert_true(lies_told > 0);
            assert_true(set_within(accused, each != NO_LIE ? node_bit(LIAR) : 0));
            if (each != NO_LIE && each <= NAMED_LIES)
                assert_int_equal(accused, node_bit(LIAR));
            close_scene();
        }
    }
}

TEST(a_liar_that_is_replaced_during_a_signature_leaves_no_blame)
{
    for (unsigned is_replaced = 0; is_replaced <= 1; is_replaced++) {
        bool is_foreign = false;
        struct error err;
        open_with_liar(3, 2, WRONG_Z);
        client->silent = node_bit(3);
        sim_client_sign(client, sim->keys[0], 1);
        sim_client_run(client, 1000);
        assert_true(lies_told > 0 && client->in_flight == 1);
        if (is_replaced)
            sim_change_roster(sim, node_bit(LIAR), 0);
        assert_ok(node_health_offer_roster(&client->health, sim->roster_entry->encoded, &is_foreign,
                                           &err),
                  &err);
        sim_client_finish(client);
        assert_int_equal(client->health.accused, is_replaced ? 0 : node_bit(LIAR));
        close_scene();
    }
}

TEST(a_liar_nearby_does_not_use_up_the_attempts_while_others_are_distant)
{
    for (enum lie each = WRONG_Z; each < LIES; each++) {
        for (unsigned n = 0; n < 6; n++) {
            open_with_liar(3, 2, each);
            distant = n % 2 ? 4 : 5;
            client->links.turn = n;
            (void)time_to_sign(1);
            assert_true(lies_told < 16);
            close_scene();
        }
    }
}

TEST(avoided_nodes_are_asked_when_the_others_are_too_few)
{
    open_scene(2, 2);
    (void)time_to_sign(1);
    FOR_EACH_NODE (i, 3)
        node_health_note_failure(&client->health, i, false, sim->now);
    assert_true(time_to_sign(1) < COMBINER_DEFAULTS.hedge);
    close_scene();
}

TEST(a_lowered_threshold_is_learnt_from_too_few_nodes_for_the_old_one)
{
    for (int has_spares = 0; has_spares <= 1; has_spares++) {
        open_scene(3, 3);
        (void)sim_client_key_file(client, sim->keys[0]);
        if (has_spares)
            (void)time_to_sign(1);
        sim_deal(sim, sim->keys[0], 2, sim->roster.nodes);
        sim_kill(sim, 1);
        client->refusing = node_bit(1);
        sim_client_run(client, 1000);
        assert_true(time_to_sign(1) < COMBINER_DEFAULTS.hedge);
        close_scene();
    }
}

/* What the dealer does to test every node. Returns those that it finds fault with. */
static node_set faulty_nodes(void)
{
    node_set faulty = 0;
    client->checks_all = true;
    (void)time_to_sign(1);
    FOR_EACH_NODE (i, client->check.roster.nodes)
        faulty |= client->check.verdict[i].code != ERROR_NONE ? node_bit(i) : 0;
    return faulty;
}

TEST(a_check_tries_many_distant_nodes_at_once)
{
    open_scene(9, 2);
    sim->network.latency = ONE_WAY;
    millis started = sim->now;
    assert_int_equal(faulty_nodes(), 0);
    assert_true(sim->now - started < 14 * (millis)ONE_WAY);
    close_scene();
}

TEST(a_check_passes_every_node_during_a_reshare)
{
    open_scene(5, 2);
    sim->network.jitter = 4;
    for (unsigned n = 0; n < 10; n++) {
        struct sim_call *call = scene_call_leader(sim, 1);
        while (call->reply_count == 0)
            assert_int_equal(faulty_nodes(), 0);
        sim_hang_up(sim, call);
    }
    close_scene();
}

TEST(a_check_finds_stale_nodes_even_if_they_can_sign_together)
{
    static struct sim_disk old[NODE_SLOTS];
    open_scene(4, 2);
    FOR_EACH_NODE (i, 0xc)
        sim_disk_copy(&old[i], &sim->host[i].disk);
    scene_reshare(sim);
    sim_partition(sim, 0xc);
    FOR_EACH_NODE (i, 0xc) {
        sim_replace_disk(sim, i, &old[i]);
        sim_disk_clear(&old[i]);
        assert_true(sim_start(sim, i));
    }
    sim_run(sim, 3000);
    for (unsigned n = 0; n < 4; n++) {
        sim_client_free(client);
        client = sim_client_new(sim, COMBINER_DEFAULTS);
        client->links.turn = n;
        assert_int_equal(faulty_nodes(), 0xc);
    }
    close_scene();
}

TEST(two_liars_stop_nothing_where_k_is_3)
{
    for (enum lie each = WRONG_Z; each < LIES; each++) {
        open_with_liar(5, 3, each);
        liars |= node_bit(4);
        for (unsigned n = 0; n < 5; n++) {
            assert_true(time_to_sign(1) < 3 * COMBINER_DEFAULTS.hedge);
            assert_true(set_within(client->health.accused, liars));
        }
        close_scene();
    }
}

TEST(a_liar_among_the_only_k_nodes_fails_the_signature_at_once)
{
    for (enum lie each = NO_LIE; each < STARTING; each++) {
        open_with_liar(2, 2, each);
        millis started = sim->now;
        assert_int_equal(sim_client_signs(client, sim->keys[0], 1), each == NO_LIE);
        assert_true(sim->now - started < COMBINER_DEFAULTS.timeout / 5);
        if (each != NO_LIE && each <= NAMED_LIES) {
            assert_int_equal(client->err.code, ERROR_WRONG_ANSWER);
            assert_non_null(strstr(client->err.text, "; node n2 at "));
            assert_null(strstr(client->err.text, "; node n1 at "));
        }
        close_scene();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warm_link_takes_one_round_trip_and_a_new_epoch_one_more),
        cmocka_unit_test(three_nodes_sign_without_any_one_and_not_without_two),
        cmocka_unit_test(many_silent_nodes_are_found_together),
        cmocka_unit_test(signing_goes_on_through_reshares),
        cmocka_unit_test(a_node_that_missed_an_epoch_is_passed_over),
        cmocka_unit_test(a_key_file_outlives_a_change_of_threshold),
        cmocka_unit_test(one_liar_stops_nothing_and_only_it_is_named),
        cmocka_unit_test(a_liar_that_is_replaced_during_a_signature_leaves_no_blame),
        cmocka_unit_test(a_liar_nearby_does_not_use_up_the_attempts_while_others_are_distant),
        cmocka_unit_test(avoided_nodes_are_asked_when_the_others_are_too_few),
        cmocka_unit_test(a_lowered_threshold_is_learnt_from_too_few_nodes_for_the_old_one),
        cmocka_unit_test(a_check_tries_many_distant_nodes_at_once),
        cmocka_unit_test(a_check_passes_every_node_during_a_reshare),
        cmocka_unit_test(a_check_finds_stale_nodes_even_if_they_can_sign_together),
        cmocka_unit_test(two_liars_stop_nothing_where_k_is_3),
        cmocka_unit_test(a_liar_among_the_only_k_nodes_fails_the_signature_at_once),
    };
    return RUN_TESTS(tests);
}
