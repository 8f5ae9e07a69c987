/* The rules of link keys, one at a time. */
#include "helpers/impostor.h"
#include "helpers/packet.h"
#include "world/client.h"
#include "world/keygen.h"

#include <string.h>

static struct sim *open_with_link_keys(enum key_family family, unsigned nodes, bool are_on)
{
    struct sim *sim = scene_open_family(family, nodes, 2);
    scene_set_link_keys(sim, are_on, sim->roster.nodes);
    assert_true(scene_connects(sim, sim->roster.nodes));
    return sim;
}

static struct link_pair *pair_of(const struct sim *sim, unsigned owner, unsigned peer)
{
    return link_pair_of(sim->host[owner].node, peer);
}

static bool holds_adopted(const struct sim *sim, unsigned index)
{
    return key_held_share(sim_node_key(sim, index, sim->keys[0]), &scene_adopted(sim)->epoch.id);
}

static bool disk_has(const struct sim *sim, unsigned index, const struct id *bytes)
{
    const struct sim_disk *disk = &sim->host[index].disk;
    for (unsigned i = 0; i < disk->count; i++) {
        const struct sim_file *file = disk->names[i].live;
        if (file != NULL && sim_name_starts_with(&disk->names[i], STORE_LINK_KEYS) &&
            memmem(file->contents.data, file->contents.len, bytes, ID_LEN) != NULL)
            return true;
    }
    return false;
}

static void assert_no_alarm_ever(const struct sim *sim)
{
    FOR_EACH_NODE (i, sim->roster.nodes)
        assert_false(sim_logged(sim, i, "link alarm"));
}

TEST(a_reshare_renews_every_key_twice_and_erases_the_old_ones)
{
    struct sim *sim = open_with_link_keys(FAMILY_RSA, 4, true);
    struct id first = pair_of(sim, 1, 2)->own[0].seed;
    assert_true(disk_has(sim, 1, &first));
    for (uint64_t number = 3; number <= 7; number += 2) {
        scene_reshare(sim);
        FOR_EACH_NODE (i, sim->roster.nodes) {
            FOR_EACH_NODE (peer, sim->roster.nodes & ~node_bit(i))
                assert_int_equal(pair_of(sim, i, peer)->held_number, number);
        }
    }
    assert_false(disk_has(sim, 1, &first));
    assert_no_alarm_ever(sim);
    scene_close(sim);
}

TEST(generating_a_key_renews_and_presigning_does_not)
{
    struct error err;
    struct sim *sim = open_with_link_keys(FAMILY_EC, 3, true);
    assert_true(sim_signs(sim, sim->keys[0], ALL_NODES));
    assert_int_equal(pair_of(sim, 1, 2)->held_number, 1);
    assert_ok(sim_generate(sim, FAMILY_EC, 2, 1, &err) != NULL, &err);
    assert_int_equal(pair_of(sim, 1, 2)->held_number, 3);
    scene_close(sim);
}

static bool stale_copy_is_healed(bool has_link_keys)
{
    struct sim *sim = open_with_link_keys(FAMILY_RSA, 3, has_link_keys);
    struct node_copy *copy = copy_node(sim, 3);
    scene_reshare(sim);
    struct node_copy *real = copy_swap_in(sim, copy);
    impostors_run(sim, node_bit(3), A_LONG_WHILE);
    bool is_healed = holds_adopted(sim, 3);
    assert_int_equal(scene_alarmed_by(sim, 3), has_link_keys ? node_bit(1) | node_bit(2) : 0);
    assert_int_equal(set_has(node_reachable(sim->host[1].node), 3), !has_link_keys);

    copy_put_back(sim, real);
    assert_true(scene_connects(sim, sim->roster.nodes));
    assert_int_equal(scene_alarmed_by(sim, 3), 0);
    scene_reshare(sim);
    copy_free(copy);
    scene_close(sim);
    return is_healed;
}

TEST(a_stale_copy_gets_no_share_and_the_real_node_clears_the_alarm)
{
    assert_false(stale_copy_is_healed(true));
    assert_true(stale_copy_is_healed(false));
}

/* One renewal would only finish the pending one, and the real node would still be accepted. */
TEST(a_thief_who_finishes_a_pending_renewal_still_locks_the_real_node_out)
{
    struct sim *sim = open_with_link_keys(FAMILY_RSA, 4, true);
    FOR_EACH_NODE (i, node_peers(sim->host[3].node))
        link_pair_draw_next(sim->host[3].node, pair_of(sim, 3, i));
    sim_run(sim, 3000);
    struct node_copy *real = copy_node(sim, 3);
    sim_kill(sim, 3);
    scene_reshare(sim);
    assert_true(sim_start(sim, 3));
    assert_true(scene_settles(sim, sim->roster.nodes));
    node_set donors = sim->host[3].node->last_donors;
    assert_int_equal(set_size(donors), 2);

    copy_put_back(sim, real);
    sim_run(sim, 5000);
    assert_int_equal(scene_alarmed_by(sim, 3), donors);
    assert_int_equal(sim->host[3].node->alarms[ALARM_LINK], donors);
    FOR_EACH_NODE (i, donors)
        assert_true(sim->host[i].node->mesh.peer[3].current.proof.is_refused);

    scene_replace(sim, 3);
    assert_true(scene_connects(sim, sim->roster.nodes));
    assert_int_equal(scene_alarmed_by(sim, 3) | sim->host[3].node->alarms[ALARM_LINK], 0);
    scene_close(sim);
}

struct replay {
    struct link_key_message recorded;
    bool is_replaying;
};

/* Node 3's old signatures, in messages that are right in all else. */
static bool replay_proofs(struct sim *sim, struct sim_packet *packet)
{
    struct replay *replay = sim->network.tamper_context;
    struct link_key_message message;
    struct message header;
    struct error err;
    if (packet->from != 3 || packet->to != 1 || !packet_is(packet, MESSAGE_LINK_KEY, KIND_REPLY) ||
        !message_parse(buffer_span(&packet->bytes), &header, &err))
        return true;
    size_t header_len = packet->bytes.len - header.body.rest.len;
    get_link_key_message(&header.body, &message);
    if (!replay->is_replaying)
        replay->recorded = message;
    memcpy(message.keys, replay->recorded.keys, sizeof(message.keys));
    buffer_truncate(&packet->bytes, header_len);
    put_link_key_message(&packet->bytes, &message);
    return true;
}

TEST(a_proof_is_worthless_on_another_link_and_its_failure_latches_nothing)
{
    struct replay replay = {0};
    struct sim *sim = open_with_link_keys(FAMILY_RSA, 3, true);
    scene_tamper(sim, replay_proofs, &replay);
    for (int round = 0; round < 2; round++) {
        replay.is_replaying = round == 1;
        sim_break_link(sim, sim_dialled_link(sim, 1, 3));
        sim_run(sim, 5000);
        assert_int_equal(mesh_is_proven(sim->host[1].node, 3), !replay.is_replaying);
    }
    assert_int_equal(scene_alarmed_by(sim, 3), node_bit(1));
    assert_int_equal(scene_alarmed_by(sim, 1), node_bit(3));
    scene_tamper(sim, NULL, NULL);
    assert_true(scene_connects(sim, sim->roster.nodes));
    sim_run(sim, 10);
    assert_int_equal(scene_alarmed_by(sim, 3) | scene_alarmed_by(sim, 1), 0);
    scene_close(sim);
}

/* The inbound links from `peer` that would carry a run message at once. */
static unsigned standing_links(struct sim *sim, unsigned index, unsigned peer)
{
    unsigned count = 0;
    for (size_t i = 0; i < INBOUND_LINKS_MAX; i++) {
        struct inbound_link *slot = &sim->host[index].node->mesh.peer[peer].inbound[i];
        count += slot->link != 0 && slot->proof.verified == pair_of(sim, index, peer)->held_number;
    }
    return count;
}

static bool drop_proofs_of_dialler(struct sim *sim, struct sim_packet *packet)
{
    (void)sim;
    return packet->from != 3 || !packet_is(packet, MESSAGE_LINK_KEY, KIND_REQUEST);
}

static bool drop_them_and_all_runs(struct sim *sim, struct sim_packet *packet)
{
    return drop_proofs_of_dialler(sim, packet) && !packet_is(packet, MESSAGE_RUN, KIND_REQUEST);
}

TEST(after_a_renewal_another_link_carries_nothing_until_it_proves_again)
{
    struct sim *sim = open_with_link_keys(FAMILY_RSA, 3, true);
    struct node *verifier = sim->host[1].node;
    struct run_message run = scene_invitation(sim, RUN_RESHARE, 3, sim->roster.nodes);
    struct buffer bytes = {0};
    put_run_message(&bytes, &run);
    link_id link = sim_dialled_link(sim, 3, 1);
    assert_int_equal(standing_links(sim, 1, 3), 1);

    scene_tamper(sim, drop_them_and_all_runs, NULL);
    mesh_send_secret(verifier, 3, CARGO_RENEWED, buffer_span(&bytes));
    sim->host[1].wake_at = sim->now;
    sim_run(sim, 50);
    assert_int_equal(pair_of(sim, 1, 3)->held_number, 3);
    assert_int_equal(standing_links(sim, 1, 3), 0);
    sim_inject(sim, link, buffer_span(&bytes));
    sim_run(sim, 50);
    assert_false(sim_logged(sim, 1, "a reshare for node"));

    scene_tamper(sim, NULL, NULL);
    sim->host[3].node->mesh.peer[1].current.proof.question++;
    sim->host[3].wake_at = sim->now;
    sim_run(sim, 50);
    assert_int_equal(standing_links(sim, 1, 3), 1);
    assert_true(sim_logged(sim, 1, "a reshare for node"));
    assert_no_alarm_ever(sim);
    buffer_free(&bytes);
    scene_close(sim);
}

static bool count_page_bytes(struct sim *sim, struct sim_packet *packet)
{
    size_t *largest = sim->network.tamper_context;
    if (packet_is(packet, MESSAGE_POLL, KIND_REPLY) && packet->bytes.len > *largest)
        *largest = packet->bytes.len;
    return true;
}

TEST(config_flows_on_refused_links_and_no_new_link_repeats_it)
{
    struct sim *sim = open_with_link_keys(FAMILY_RSA, 3, true);
    struct sim_key *other = sim_split(sim, FAMILY_RSA, 2);
    scene_wipe(sim, 3);
    sim_run(sim, A_LONG_WHILE);
    assert_int_equal(scene_alarmed_by(sim, 3), node_bit(1) | node_bit(2));
    assert_non_null(sim_node_key(sim, 3, other));
    assert_int_equal(scene_shares(sim, 3), 0);
    sim_delete(sim, other, node_bit(3));
    sim_run(sim, 5000);
    assert_null(sim_node_key(sim, 1, other));

    size_t quiet = 0;
    size_t redialled = 0;
    scene_tamper(sim, count_page_bytes, &quiet);
    sim_run(sim, 5000);
    scene_tamper(sim, count_page_bytes, &redialled);
    sim_break_link(sim, sim_dialled_link(sim, 1, 2));
    sim_break_link(sim, sim_dialled_link(sim, 1, 3));
    sim_run(sim, 5000);
    assert_int_equal(redialled, quiet);
    scene_close(sim);
}

TEST(a_node_that_cannot_write_goes_on_signing_and_holds_up_no_reshare)
{
    struct error err;
    struct sim *sim = open_with_link_keys(FAMILY_EC, 4, true);
    sim->host[3].disk.failures_per_mille = 1000;
    millis before = sim->now;
    assert_ok(sim_reshare(sim, sim->keys[0], 1, &err), &err);
    assert_in_range(sim->now - before, 0, RUN_SILENCE_MAX / 2);
    sim->host[3].disk.failures_per_mille = 0;
    assert_true(scene_settles(sim, sim->roster.nodes));

    FOR_EACH_NODE (i, sim->roster.nodes)
        sim->host[i].disk.failures_per_mille = 1000;
    assert_false(sim_reshare(sim, sim->keys[0], 1, &err));
    sim_run(sim, A_LONG_WHILE);
    assert_true(sim_signs(sim, sim->keys[0], ALL_NODES));
    assert_no_alarm_ever(sim);
    scene_close(sim);
}

static void sign_for(struct sim_client *client, millis duration)
{
    for (millis until = client->sim->now + duration; client->sim->now < until;) {
        if (!sim_client_signs(client, client->sim->keys[0], 4))
            fail_msg("a signature failed: %s", client->err.text);
        sim_client_run(client, 20);
    }
}

TEST(turning_them_on_and_off_under_load_fails_no_signature)
{
    struct sim *sim = scene_open_family(FAMILY_EC, 3, 2);
    struct sim_client *client = sim_client_new(sim, COMBINER_DEFAULTS);
    sim->network.jitter = 10;
    for (unsigned turn = 0; turn < 6; turn++) {
        scene_set_link_keys(sim, turn % 2 == 0, node_bit(1 + turn % 3));
        sign_for(client, 2500);
        assert_true(scene_connects(sim, sim->roster.nodes));
        FOR_EACH_NODE (i, sim->roster.nodes)
            assert_int_equal(sim_disk_count(&sim->host[i].disk, STORE_LINK_KEYS), turn % 2 == 0);
    }
    assert_no_alarm_ever(sim);
    sim_client_free(client);
    scene_close(sim);
}

TEST(a_node_that_was_down_while_they_were_off_is_not_locked_out)
{
    struct sim *sim = open_with_link_keys(FAMILY_RSA, 3, true);
    sim_kill(sim, 3);
    scene_set_link_keys(sim, false, sim_running(sim));
    scene_set_link_keys(sim, true, sim_running(sim));
    assert_true(sim_start(sim, 3));
    assert_true(scene_connects(sim, sim->roster.nodes));
    scene_reshare(sim);
    assert_no_alarm_ever(sim);
    scene_close(sim);
}

TEST(a_peers_keys_outlast_a_roster_without_it_and_go_with_the_next_policy)
{
    struct sim *sim = open_with_link_keys(FAMILY_RSA, 4, true);
    const struct roster whole = sim->roster;
    struct id kept = pair_of(sim, 1, 2)->own[0].seed;
    struct id gone = pair_of(sim, 1, 4)->own[0].seed;
    sim_kill(sim, 4);
    for (int turn = 0; turn < 3; turn++) {
        sim->roster = whole;
        sim_change_roster(sim, 0, turn == 1 ? 0 : node_bit(4));
        sim_publish(sim, sim->roster_entry, sim_running(sim));
        sim_run(sim, 100);
        assert_int_equal(sim->host[1].node->ring.roster.nodes, sim->roster.nodes);
        assert_true(disk_has(sim, 1, &gone));
    }
    scene_set_link_keys(sim, true, sim->roster.nodes);
    sim_run(sim, 100);
    assert_false(disk_has(sim, 1, &gone));
    assert_true(disk_has(sim, 1, &kept));
    scene_close(sim);
}

TEST(first_contact_needs_the_nodes_address)
{
    struct sim *sim = scene_open(3, 2);
    struct node_copy *real = copy_node(sim, 3);
    char *address = sim->host[3].address;
    sim_kill(sim, 3);
    scene_set_link_keys(sim, true, sim_running(sim));
    address[0] = 'x'; /* it can dial, but nobody can dial it */
    assert_true(sim_start(sim, 3));
    sim_run(sim, A_LONG_WHILE);
    assert_int_equal(pair_of(sim, 3, 1)->held_number, 1);
    assert_int_equal(pair_of(sim, 1, 3)->held_number, 0);

    address[0] = 'n';
    copy_put_back(sim, real);
    assert_true(scene_connects(sim, sim->roster.nodes));
    assert_no_alarm_ever(sim);
    scene_close(sim);
}

/* As if an accomplice kept naming other keys, in runs that are never admitted. */
TEST(runs_of_other_keys_cannot_keep_a_renewed_link_in_use)
{
    struct sim *sim = open_with_link_keys(FAMILY_RSA, 3, true);
    struct node *node = sim->host[1].node;
    scene_reshare(sim);
    link_id renewed = sim_dialled_link(sim, 1, 3);
    struct run_message notice = scene_invitation(sim, RUN_RESHARE, 1, sim->roster.nodes);
    struct buffer bytes = {0};
    notice.round = ROUND_GIVEN_UP;
    put_run_message(&bytes, &notice);
    for (int turn = 0; turn < 8; turn++) {
        node->now = sim_host_now(&sim->host[1]);
        mesh_renew(node, &(struct node_key){0}, node_bit(3));
        mesh_send_secret(node, 3, CARGO_PLAIN, buffer_span(&bytes));
        sim->host[1].wake_at = sim->now;
        sim_run(sim, 500);
        if (turn < 4)
            assert_int_equal(sim_dialled_link(sim, 1, 3), renewed);
    }
    assert_int_not_equal(sim_dialled_link(sim, 1, 3), renewed);
    buffer_free(&bytes);
    scene_close(sim);
}

/* How long a pass over all keys takes, with round trips of 300 ms, while a client signs. */
static millis time_distant_pass(bool has_link_keys)
{
    struct sim *sim = open_with_link_keys(FAMILY_EC, 3, has_link_keys);
    while (sim->key_count < SIM_KEYS_MAX)
        (void)sim_split(sim, FAMILY_RSA, 2);
    struct sim_client *client = sim_client_new(sim, COMBINER_DEFAULTS);
    sign_for(client, 100);
    sim->network.latency = 150;
    sim_run(sim, A_LONG_WHILE);
    millis before = sim->now;
    struct sim_call *call = sim_call_reshare(sim, NULL, 1);
    while (call->reply_count < SIM_KEYS_MAX && sim->now < before + SIM_PATIENCE) {
        sim_client_sign(client, sim->keys[0], 1);
        sim_client_run(client, 200);
    }
    millis duration = sim->now - before;
    for (unsigned i = 0; i < SIM_KEYS_MAX; i++)
        assert_int_equal(ledger_adopted(sim, &sim->keys[i]->id)->record->epoch.number, 2);
    assert_no_alarm_ever(sim);
    sim_client_free(client);
    scene_close(sim);
    return duration;
}

TEST(distant_nodes_reshare_while_they_presign)
{
    millis without = time_distant_pass(false);
    millis with = time_distant_pass(true);
    print_message("%d ms, and %d without link keys\n", (int)with, (int)without);
    assert_in_range(with, 0, 2 * without);
}

/* The mean over several moments after a reshare. The stock is empty, and the links are spent. */
static millis time_distant_first_signatures(bool has_link_keys)
{
    struct combiner_options options = COMBINER_DEFAULTS;
    millis total = 0;
    options.timeout = A_LONG_WHILE;
    for (millis moment = 0; moment < 12; moment++) {
        struct error err;
        struct sim *sim = open_with_link_keys(FAMILY_EC, 3, has_link_keys);
        sim->network.latency = 150;
        sim_run(sim, A_LONG_WHILE);
        assert_ok(sim_reshare(sim, sim->keys[0], 1, &err), &err);
        sim_run(sim, 500 * moment);
        struct sim_client *client = sim_client_new(sim, options);
        millis before = sim->now;
        assert_true(sim_client_signs(client, sim->keys[0], 1));
        total += sim->now - before;
        sim_client_free(client);
        scene_close(sim);
    }
    return total / 12;
}

TEST(proofs_do_not_delay_the_first_signature_of_distant_nodes)
{
    millis without = time_distant_first_signatures(false);
    assert_in_range(without, 0, 7000); /* a new link for each round would take 12 s */
    assert_in_range(time_distant_first_signatures(true), 0, without + without / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reshare_renews_every_key_twice_and_erases_the_old_ones),
        cmocka_unit_test(generating_a_key_renews_and_presigning_does_not),
        cmocka_unit_test(a_stale_copy_gets_no_share_and_the_real_node_clears_the_alarm),
        cmocka_unit_test(a_thief_who_finishes_a_pending_renewal_still_locks_the_real_node_out),
        cmocka_unit_test(a_proof_is_worthless_on_another_link_and_its_failure_latches_nothing),
        cmocka_unit_test(after_a_renewal_another_link_carries_nothing_until_it_proves_again),
        cmocka_unit_test(config_flows_on_refused_links_and_no_new_link_repeats_it),
        cmocka_unit_test(a_node_that_cannot_write_goes_on_signing_and_holds_up_no_reshare),
        cmocka_unit_test(turning_them_on_and_off_under_load_fails_no_signature),
        cmocka_unit_test(a_node_that_was_down_while_they_were_off_is_not_locked_out),
        cmocka_unit_test(a_peers_keys_outlast_a_roster_without_it_and_go_with_the_next_policy),
        cmocka_unit_test(first_contact_needs_the_nodes_address),
        cmocka_unit_test(runs_of_other_keys_cannot_keep_a_renewed_link_in_use),
        cmocka_unit_test(distant_nodes_reshare_while_they_presign),
        cmocka_unit_test(proofs_do_not_delay_the_first_signature_of_distant_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
