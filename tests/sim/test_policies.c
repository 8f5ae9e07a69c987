/* How policies reach the nodes, and what they end. */
#include "helpers/packet.h"
#include "world/forgery.h"

#include "node/roles.h"
#include "node/signing/use_job.h"
#include "protocol/policy_message.h"

#define A(n) (1U << (n))
#define EVERY_NODE (node_bit(1) | node_bit(2) | node_bit(3))
#define HIGH UINT64_MAX

static const struct sim_policy two_of_three = {.admins = A(1) | A(2) | A(3), .quorum = 2};
static const struct sim_policy another = {.admins = A(4), .quorum = 1};
static const struct sim_signer first_admin = {.origin.signer = SIGNER_FIRST_ADMIN};
static struct error err;

static struct keyring *ring_of(const struct sim *sim, unsigned node)
{
    return node_keyring(sim->host[node].node);
}

static bool are_level(const struct sim *sim, node_set nodes)
{
    FOR_EACH_NODE (i, nodes) {
        const struct keyring *ring = ring_of(sim, i);
        if (!id_equal(chain_hash(&ring->chain), chain_hash(&sim->chain)) ||
            !chain_has_manifest(&ring->chain) ||
            !span_equal_var(ring->roster_entry->encoded, sim->roster_entry->encoded))
            return false;
    }
    return true;
}

static bool become_level(struct sim *sim, node_set nodes)
{
    SIM_RUN_UNTIL(sim, are_level(sim, nodes), A_LONG_WHILE);
    return are_level(sim, nodes);
}

static void restart(struct sim *sim, unsigned node)
{
    sim_cut_power(sim, node);
    assert_true(sim_start(sim, node));
}

/* The next policy, not yet sent. */
static struct policy *sign_next(struct sim *sim, struct sim_policy wish, admin_set signers)
{
    struct manifest manifest = {0};
    struct policy *policy = sim_policy_sign(sim, sim_policy_draft(sim, wish, &manifest), signers);
    manifest_free(&manifest);
    return policy;
}

/* Without its pages, and from the first admin, who may be retired. */
static bool takes(struct sim *sim, unsigned node, const struct policy *policy)
{
    struct message reply;
    return sim_await_nth(sim, sim_policy_send(sim, &sim->admin.pin, node, policy, NULL), 2, &reply,
                         &err);
}

TEST(a_policy_spreads_from_one_node_and_survives_a_restart)
{
    struct sim *sim = scene_open(3, 2);
    sim_set_policy(sim, two_of_three, node_bit(2));
    assert_true(become_level(sim, EVERY_NODE));
    FOR_EACH_NODE (i, EVERY_NODE) {
        restart(sim, i);
        assert_true(are_level(sim, node_bit(i)));
    }
    assert_true(scene_settles(sim, EVERY_NODE));
    scene_reshare(sim);
    assert_true(sim_signs(sim, sim->keys[0], EVERY_NODE));
    scene_close(sim);
}

TEST(a_manifest_of_several_pages_spreads)
{
    static struct id digests[3 * MANIFEST_PAGE_DIGESTS];
    struct sim *sim = scene_open(3, 2);
    struct manifest manifest = {0};
    struct policy *draft = sim_policy_draft(sim, another, &manifest);
    struct policy_terms terms = draft->terms;
    rng_fill(digests, sizeof(digests));
    memcpy(digests, manifest.pages[0].data, manifest.pages[0].len);
    assert_ok(manifest_build(&manifest, digests, COUNT_OF(digests), &terms, &err), &err);
    chain_append(&sim->chain, sim_policy_sign(sim, policy_draft(&terms, &err), A(0) | A(4)));
    sim->chain.manifest = manifest;
    (void)sim_policy_send(sim, &sim->admins[4].pin, 1, sim->chain.newest, &manifest);
    sim_run(sim, 100);
    assert_true(are_level(sim, EVERY_NODE));
    restart(sim, 3);
    assert_true(are_level(sim, EVERY_NODE));
    assert_int_equal(sim_disk_count(&sim->host[3].disk, STORE_MANIFEST), 3);
    assert_non_null(keyring_client(ring_of(sim, 3), &sim->keys[0]->client));
    free(draft);
    scene_close(sim);
}

TEST(the_next_policy_needs_a_quorum_of_both_policies)
{
    struct sim *sim = scene_open(3, 2);
    sim_set_policy(sim, two_of_three, EVERY_NODE);
    static const admin_set too_few[] = {A(0) | A(4), A(0) | A(1) | A(4), A(1) | A(2)};
    for (size_t i = 0; i < COUNT_OF(too_few); i++) {
        struct policy *policy = sign_next(sim, another, too_few[i]);
        assert_refused(takes(sim, 1, policy), &err, ERROR_DENIED, "policy 2 needs");
        assert_int_equal(keyring_role(ring_of(sim, 1), &sim->admins[4].pin), ROLE_UNKNOWN);
        free(policy);
    }
    struct policy *policy = sign_next(sim, another, A(1) | A(2) | A(4));
    assert_ok(takes(sim, 1, policy), &err);
    free(policy);
    scene_close(sim);
}

TEST(an_incoming_admin_may_read_but_not_change)
{
    static const uint8_t from_start[ID_LEN + sizeof(uint64_t)];
    struct sim *sim = scene_open(3, 2);
    struct policy *policy = sign_next(sim, another, A(0) | A(4));
    const struct id *pin = &sim->admins[4].pin;
    struct buffer body = {0};
    put_span(&body, SPAN_OF(from_start));
    assert_refused(sim_request(sim, pin, 1, MESSAGE_POLL, &body, &err), &err, ERROR_DENIED, "poll");
    sim_put_proposal(sim, &body, policy);
    assert_ok(sim_request(sim, pin, 1, MESSAGE_PROPOSE, &body, &err), &err);
    put_span(&body, SPAN_OF(from_start));
    assert_ok(sim_request(sim, pin, 1, MESSAGE_POLL, &body, &err), &err);
    put_u8(&body, true);
    assert_refused(sim_request(sim, pin, 1, MESSAGE_LOCK, &body, &err), &err, ERROR_DENIED, "lock");
    assert_refused(sim_lets_use(sim, pin, 1, sim->keys[0], &err), &err, ERROR_DENIED, "client");
    assert_ok(takes(sim, 1, policy), &err);
    assert_ok(sim_lets_use(sim, pin, 1, sim->keys[0], &err), &err);
    free(policy);
    scene_close(sim);
}

/* As node 3, to node 1. */
static bool is_applied(struct sim *sim, const struct policy *policy, struct span encoded)
{
    struct buffer body = {0};
    put_u64(&body, policy->terms.version);
    put_id(&body, &policy->hash);
    put_blob(&body, encoded);
    put_blob(&body, NO_BYTES);
    return sim_request(sim, &sim->roster.node[3].pin, 1, MESSAGE_POLICY, &body, &err);
}

TEST(what_a_node_learns_from_a_proposal_does_not_apply_the_policy)
{
    struct sim *sim = scene_open(3, 2);
    struct policy *policy = sign_next(sim, another, A(0) | A(4));
    struct buffer body = {0};
    struct buffer joined = {0};
    sim_put_proposal(sim, &body, policy);
    struct reader in = reader_of(buffer_span(&body));
    struct span proposed = get_blob(&in);
    assert_refused(is_applied(sim, policy, proposed), &err, ERROR_DENIED, "policy 1 needs");
    put_bytes(&joined, proposed.data, proposed.len - sizeof(uint32_t));
    put_blob(&joined, get_signatures(&in));
    assert_refused(is_applied(sim, policy, buffer_span(&joined)), &err, ERROR_DENIED,
                   "policy 1 needs");
    assert_ok(sim_request(sim, &sim->admin.pin, 1, MESSAGE_PROPOSE, &body, &err), &err);

    put_blob(&body, policy->encoded);
    put_blob(&body, policy->signatures);
    assert_refused(sim_request(sim, &sim->admin.pin, 1, MESSAGE_PROPOSE, &body, &err), &err,
                   ERROR_MALFORMED, "without its signatures");
    assert_ok(is_applied(sim, policy, policy->encoded), &err);
    assert_int_equal(chain_version(&ring_of(sim, 1)->chain), 1);
    buffer_free(&joined);
    free(policy);
    scene_close(sim);
}

TEST(a_retired_admin_cannot_replace_a_policy)
{
    struct sim *sim = scene_open(3, 2);
    struct policy *rival = sign_next(sim, another, A(0) | A(4));
    sim_set_policy(sim, two_of_three, EVERY_NODE);
    restart(sim, 2);
    FOR_EACH_NODE (i, EVERY_NODE)
        assert_refused(takes(sim, i, rival), &err, ERROR_CONFLICT, "never replaces");
    sim_run(sim, 5000);
    assert_true(are_level(sim, EVERY_NODE));
    assert_false(sim_logged(sim, 1, "policy fork"));
    free(rival);
    scene_close(sim);
}

static node_set fork_alarms(const struct sim *sim, unsigned node)
{
    return sim->host[node].node->alarms[ALARM_POLICY_FORK];
}

/* Node 3 takes the rival before it hears of the real policy. */
static void fork_and_cure(unsigned policies)
{
    struct sim *sim = scene_open(3, 2);
    struct policy *rival = sign_next(sim, another, A(0) | A(4));
    sim_partition(sim, node_bit(3));
    for (unsigned n = 0; n < policies; n++)
        sim_set_policy(sim, two_of_three, node_bit(1) | node_bit(2));
    assert_ok(takes(sim, 3, rival), &err);
    sim_partition(sim, 0);
    restart(sim, 3);
    sim_run(sim, A_LONG_WHILE);
    assert_true(id_equal(chain_hash(&ring_of(sim, 3)->chain), &rival->hash));
    assert_int_equal(fork_alarms(sim, 1), node_bit(3));
    assert_int_equal(fork_alarms(sim, 3), node_bit(1) | node_bit(2));

    sim_change_roster(sim, node_bit(3), 0);
    assert_true(sim_start(sim, 3) && become_level(sim, EVERY_NODE));
    restart(sim, 3);
    sim_run(sim, A_LONG_WHILE);
    assert_true(are_level(sim, EVERY_NODE) && scene_settles(sim, EVERY_NODE));
    FOR_EACH_NODE (i, EVERY_NODE)
        assert_int_equal(fork_alarms(sim, i), 0);
    assert_ok(sim_lets_use(sim, &sim->keys[0]->client, 3, sim->keys[0], &err), &err);
    free(rival);
    scene_close(sim);
}

TEST(a_fork_raises_the_alarm_on_both_sides_until_the_node_is_replaced)
{
    fork_and_cure(1);
    fork_and_cure(2);
}

TEST(the_file_of_a_replaced_node_does_not_turn_the_policy_back)
{
    struct sim *sim = scene_open(3, 2);
    struct credentials *file = &sim->host[3].credentials;
    struct credentials old = *file;
    *file = (struct credentials){0};
    sim_change_roster(sim, node_bit(3), 0);
    assert_true(sim_start(sim, 3) && become_level(sim, EVERY_NODE));
    sim_set_policy(sim, two_of_three, EVERY_NODE);
    sim_change_roster(sim, 0, 0);
    sim_publish(sim, sim->roster_entry, EVERY_NODE);
    assert_true(become_level(sim, EVERY_NODE));
    sim_kill(sim, 3);
    struct credentials present = *file;
    *file = old;
    assert_false(sim_start(sim, 3));
    assert_non_null(strstr(sim->failure, "not in the cluster's newest roster"));
    sim->failure[0] = '\0';
    *file = present;
    assert_true(sim_start(sim, 3) && are_level(sim, EVERY_NODE));
    credentials_free(&old);
    scene_close(sim);
}

TEST(a_full_disk_keeps_the_first_policy_and_takes_only_revocations)
{
    struct sim *sim = scene_open(3, 2);
    struct sim_key *key = sim->keys[0];
    const struct id *admin = &sim->admin.pin;
    struct policy *rival = sign_next(sim, another, A(0) | A(4));
    sim->host[1].disk.failures_per_mille = 1000;
    sim_set_policy(sim, two_of_three, node_bit(1));
    sim_run(sim, 5000);
    FOR_EACH_NODE (i, EVERY_NODE)
        assert_int_equal(chain_version(&ring_of(sim, i)->chain), 0);
    assert_refused(takes(sim, 1, sim->chain.newest), &err, ERROR_STORAGE, "state directory");
    assert_refused(takes(sim, 1, rival), &err, ERROR_CONFLICT, "never replaces");
    assert_refused(sim_lets_use(sim, admin, 1, key, &err), &err, ERROR_DENIED, "client");
    assert_ok(sim_lets_use(sim, admin, 2, key, &err), &err);
    assert_refused(
        sim_stores(sim, admin, 1, sim_forge_tombstone(sim, first_admin, &key->id, NULL), &err),
        &err, ERROR_DENIED, "until it can store");
    assert_ok(sim_lets_use(sim, &key->client, 1, key, &err), &err);
    (void)sim_stores(sim, admin, 1, sim_forge_tombstone(sim, first_admin, &key->id, &key->client),
                     &err);
    assert_refused(sim_lets_use(sim, &key->client, 1, key, &err), &err, ERROR_REVOKED, "revoked");

    sim->host[1].disk.failures_per_mille = 0;
    assert_true(become_level(sim, EVERY_NODE));
    free(rival);
    scene_close(sim);
}

/* What the retired admin has given node 3 alone, after the manifest was made. */
static void slip_in_entries(struct sim *sim, const struct id *client)
{
    struct sim_key *key = sim->keys[0];
    struct sim_forged_deal deal = sim_forge_deal(sim, first_admin, key, HIGH);
    struct entry *entries[] = {sim_forge_grant(sim, first_admin, &key->id, client, 1),
                               sim_forge_grant(sim, first_admin, &key->id, &key->client, HIGH),
                               sim_forge_roster(sim, first_admin, HIGH),
                               entry_parse(deal.record->fields.key_entry->encoded, &err)};
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        assert_ok(sim_stores(sim, &sim->admin.pin, 3, entries[i], &err), &err);
    assert_ok(sim_lets_use(sim, client, 3, key, &err), &err);
    sim_forged_deal_free(&deal);
}

static void assert_entries_are_gone(struct sim *sim, const struct id *client)
{
    struct sim_key *key = sim->keys[0];
    assert_true(are_level(sim, EVERY_NODE));
    assert_null(keyring_client(ring_of(sim, 3), client));
    assert_string_equal(keyring_client(ring_of(sim, 3), &key->client)->client->name, "www");
    assert_int_equal(sim_node_key(sim, 3, key)->entry.generation, key->deal->key.generation);
    assert_int_equal(scene_shares(sim, 3), 1);
}

/* Returns whether the fault struck. */
static bool take_policy_with_fault(unsigned step, bool crashes, bool from_peers)
{
    const struct id client = id_of(7);
    struct sim *sim = scene_open(3, 2);
    struct sim_host *host = &sim->host[3];
    sim_partition(sim, node_bit(3));
    sim_set_policy(sim, two_of_three, node_bit(1) | node_bit(2));
    slip_in_entries(sim, &client);
    host->crash_cuts_power = step % 2 == from_peers;
    *(crashes ? &host->disk.crash_in : &host->disk.fail_in) = step;
    if (!from_peers)
        (void)sim_policy_send(sim, &sim->admins[1].pin, 3, sim->chain.newest, &sim->chain.manifest);
    sim_run(sim, 10);
    sim_partition(sim, 0);
    sim_run(sim, 15000);
    bool has_struck = host->crashes + host->disk.failures > 0;
    host->disk.crash_in = host->disk.fail_in = 0;
    assert_true(sim_start(sim, 3));
    sim_run(sim, 5000);
    assert_entries_are_gone(sim, &client);
    restart(sim, 3);
    assert_entries_are_gone(sim, &client);
    assert_int_equal(sim_disk_count(&host->disk, STORE_DAMAGED), 0);
    assert_true(scene_settles(sim, EVERY_NODE));
    scene_close(sim);
    return has_struck;
}

TEST(a_policy_ends_unlisted_entries_despite_a_fault_at_any_write)
{
    for (unsigned variant = 0; variant < 4; variant++) {
        unsigned step = 1;
        while (take_policy_with_fault(step, variant & 1, variant & 2))
            step++;
        assert_true(step > 15);
    }
}

TEST(a_policy_drops_no_share_and_undoes_no_tombstone)
{
    struct sim *sim = scene_open(3, 2);
    struct sim_key *key = sim->keys[0];
    sim_partition(sim, node_bit(3));
    struct sim_forged_deal deal = sim_forge_deal(sim, first_admin, sim_key_new(sim, FAMILY_RSA), 1);
    sim_set_policy(sim, two_of_three, node_bit(1));
    assert_ok(sim_deals(sim, &sim->admin.pin, node_bit(3), &deal, &err), &err);
    assert_ok(sim_stores(sim, &sim->admin.pin, 3,
                         sim_forge_tombstone(sim, first_admin, &key->id, &key->client), &err),
              &err);
    sim_partition(sim, 0);
    assert_true(become_level(sim, EVERY_NODE));
    restart(sim, 3);
    sim_run(sim, 5000);
    assert_non_null(sim_node_key(sim, 3, sim->keys[1])->held);
    assert_null(sim_node_key(sim, 1, sim->keys[1]));
    assert_refused(sim_lets_use(sim, &key->client, 3, key, &err), &err, ERROR_REVOKED, "revoked");
    assert_ok(sim_lets_use(sim, &key->client, 1, key, &err), &err);
    scene_reshare(sim);
    sim_forged_deal_free(&deal);
    scene_close(sim);
}

TEST(a_node_without_the_manifest_keeps_everything_until_the_next_policy_mends_it)
{
    struct sim *sim = scene_open(3, 2);
    struct manifest manifest = {0};
    struct policy *policy =
        sim_policy_sign(sim, sim_policy_draft(sim, another, &manifest), A(0) | A(4));
    assert_ok(takes(sim, 1, policy), &err);
    chain_append(&sim->chain, policy);
    sim->chain.manifest = manifest;
    sim_run(sim, 5000);
    FOR_EACH_NODE (i, EVERY_NODE) {
        restart(sim, i);
        assert_false(chain_has_manifest(&ring_of(sim, i)->chain));
    }
    assert_true(scene_settles(sim, EVERY_NODE));
    scene_reshare(sim);
    assert_true(sim_signs(sim, sim->keys[0], EVERY_NODE));
    assert_true(sim_signs(sim, sim_split(sim, FAMILY_RSA, 2), EVERY_NODE));
    sim_set_policy(sim, two_of_three, node_bit(1));
    assert_true(become_level(sim, EVERY_NODE));
    assert_true(sim_signs(sim, sim->keys[0], EVERY_NODE));
    scene_close(sim);
}

static void replace(struct sim *sim, unsigned node)
{
    sim_change_roster(sim, node_bit(node), 0);
    assert_true(sim_start(sim, node) && become_level(sim, sim_running(sim)));
    sim_run(sim, A_LONG_WHILE);
}

/* When node 3 returns, it knows the key of neither peer. */
TEST(a_node_catches_up_on_three_policies_and_two_rosters)
{
    struct sim *sim = scene_open(3, 2);
    const node_set others = node_bit(1) | node_bit(2);
    struct sim_key *key = sim->keys[0];
    sim_kill(sim, 3);
    sim_set_policy(sim, two_of_three, others);
    replace(sim, 1);
    sim_set_policy(sim, another, others);
    assert_ok(sim_stores(sim, NULL, 1,
                         sim_forge_tombstone(sim, sim_as_admins(sim, A(4)), &key->id, &key->client),
                         &err),
              &err);
    sim_set_policy(sim, two_of_three, others);
    replace(sim, 2);

    assert_true(sim_start(sim, 3) && become_level(sim, EVERY_NODE));
    sim_run(sim, A_LONG_WHILE);
    assert_true(scene_settles(sim, EVERY_NODE));
    assert_int_equal(scene_adopted(sim)->epoch.roster_generation, sim->roster.generation);
    assert_refused(sim_lets_use(sim, &key->client, 3, key, &err), &err, ERROR_REVOKED, "revoked");
    scene_close(sim);
}

TEST(a_node_that_was_away_serves_no_client_that_was_revoked_under_a_newer_policy)
{
    struct sim *sim = scene_open(3, 2);
    struct sim_key *key = sim->keys[0];
    sim_kill(sim, 3);
    sim_set_policy(sim, two_of_three, node_bit(1) | node_bit(2));
    struct sim_signer quorum = sim_as_admins(sim, A(1) | A(2));
    assert_ok(
        sim_stores(sim, NULL, 1, sim_forge_tombstone(sim, quorum, &key->id, &key->client), &err),
        &err);
    assert_true(sim_start(sim, 3));
    assert_non_null(keyring_client(ring_of(sim, 3), &key->client));
    SIM_RUN_UNTIL(sim, ring_of(sim, 3)->ready, A_LONG_WHILE);
    assert_null(keyring_client(ring_of(sim, 3), &key->client));
    scene_close(sim);
}

static size_t roster_in_answer(struct sim *sim, bool speaks_v1)
{
    static const uint8_t digest[16] = {1};
    const struct sim_key *key = sim->keys[0];
    const struct use_request use = {
        .key_id = key->id,
        .request = {.operation = key->family->operation, .input = SPAN_OF(digest)}};
    struct use_job job;
    struct buffer bytes = {0};
    struct message message = {.type = MESSAGE_USE};
    struct use_reply reply;
    use_job_begin(&job, ring_of(sim, 1), 0, &key->client, &message, &use, 0);
    job.speaks_v1 = speaks_v1;
    use_job_compute(ring_of(sim, 1), &job, 1);
    assert_int_equal(use_job_end(&job, ring_of(sim, 1), &bytes), USE_ANSWERED);
    assert_ok(message_parse(buffer_span(&bytes), &message, &err), &err);
    get_use_reply(&message.body, &reply);
    buffer_free(&bytes);
    return reply.newer_roster.len;
}

static size_t roster_in_greeting(struct sim *sim, struct span offer)
{
    struct message reply;
    assert_ok(sim_await(sim, sim_call(sim, &sim->keys[0]->client, 1, MESSAGE_ROSTER, offer), &reply,
                        &err),
              &err);
    return get_blob(&reply.body).len;
}

TEST(a_peer_that_speaks_v1_gets_no_roster_of_format_2)
{
    struct sim *sim = scene_open(3, 2);
    struct buffer offer = {0};
    put_blob(&offer, sim->roster_entry->encoded);
    sim_change_roster(sim, 0, 0);
    sim_set_policy(sim, two_of_three, EVERY_NODE);
    assert_true(roster_in_answer(sim, true) > 0);
    assert_true(roster_in_greeting(sim, buffer_span(&offer)) > 0);
    sim_change_roster(sim, 0, 0);
    sim_publish(sim, sim->roster_entry, EVERY_NODE);
    assert_true(become_level(sim, EVERY_NODE));
    assert_int_equal(roster_in_answer(sim, true), 0);
    assert_int_equal(roster_in_greeting(sim, buffer_span(&offer)), 0);
    assert_true(roster_in_answer(sim, false) > 0);
    buffer_free(&offer);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_policy_spreads_from_one_node_and_survives_a_restart),
        cmocka_unit_test(a_manifest_of_several_pages_spreads),
        cmocka_unit_test(the_next_policy_needs_a_quorum_of_both_policies),
        cmocka_unit_test(an_incoming_admin_may_read_but_not_change),
        cmocka_unit_test(what_a_node_learns_from_a_proposal_does_not_apply_the_policy),
        cmocka_unit_test(a_retired_admin_cannot_replace_a_policy),
        cmocka_unit_test(a_fork_raises_the_alarm_on_both_sides_until_the_node_is_replaced),
        cmocka_unit_test(the_file_of_a_replaced_node_does_not_turn_the_policy_back),
        cmocka_unit_test(a_full_disk_keeps_the_first_policy_and_takes_only_revocations),
        cmocka_unit_test(a_policy_ends_unlisted_entries_despite_a_fault_at_any_write),
        cmocka_unit_test(a_policy_drops_no_share_and_undoes_no_tombstone),
        cmocka_unit_test(
            a_node_without_the_manifest_keeps_everything_until_the_next_policy_mends_it),
        cmocka_unit_test(a_node_catches_up_on_three_policies_and_two_rosters),
        cmocka_unit_test(
            a_node_that_was_away_serves_no_client_that_was_revoked_under_a_newer_policy),
        cmocka_unit_test(a_peer_that_speaks_v1_gets_no_roster_of_format_2),
    };
    return RUN_TESTS(tests);
}
