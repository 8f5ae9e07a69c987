/* What an issuer or one admin cannot do, even with a node that passes on all that it signs. */
#include "helpers/scene.h"
#include "world/forgery.h"
#include "world/keygen.h"

#include "node/roles.h"
#include "node/signing/use_job.h"
#include "protocol/admin_message.h"

#define A(n) (1U << (n))
#define EVERY_NODE (node_bit(1) | node_bit(2) | node_bit(3))
#define HIGH UINT64_MAX
#define A_POLL 3000
#define assert_denied(call, words) assert_refused(call, &err, ERROR_DENIED, words)

static const struct sim_policy two_of_three = {
    .admins = A(1) | A(2) | A(3), .quorum = 2, .issuers = 1, .keys_max = 2};
static const struct sim_policy without_a3 = {.admins = A(1) | A(2), .quorum = 2};
static struct error err;

/* sim->keys[0] and its client have entries of format 1. */
static struct sim *open_with_policy(void)
{
    struct sim *sim = scene_open(3, 2);
    sim_set_policy(sim, two_of_three, EVERY_NODE);
    return sim;
}

static struct keyring *ring_of(const struct sim *sim, unsigned node)
{
    return node_keyring(sim->host[node].node);
}

static struct sim_signer as_one_admin(unsigned admin)
{
    return (struct sim_signer){.origin.signer = SIGNER_ADMIN, .admins = A(admin)};
}

static struct sim_owned_key issue(struct sim *sim, const char *name)
{
    struct sim_owned_key owned = sim_owned_key_new(sim, 0, name, FAMILY_RSA);
    assert_ok(sim_issuer_deals(sim, &owned, 0, 1, EVERY_NODE, &err), &err);
    assert_true(sim_converges(sim, owned.key, EVERY_NODE));
    return owned;
}

static bool stores(struct sim *sim, struct entry *entry)
{
    return sim_stores(sim, &sim->admins[1].pin, 1, entry, &err);
}

/* Node 3 reports the entry unchecked. Returns whether node 1 takes it. */
static bool spreads(struct sim *sim, struct entry *entry)
{
    struct id subject = entry->subject;
    struct id hash = entry->hash;
    assert_non_null(keyring_install(ring_of(sim, 3), entry, &err));
    sim_run(sim, A_POLL);
    assert_int_equal(node_reachable(sim->host[1].node), EVERY_NODE);
    const struct config_item *item = table_find(&ring_of(sim, 1)->items, &subject);
    return item != NULL && id_equal(&item->entry->hash, &hash);
}

static struct entry *key_entry_of(const struct sim_forged_deal *deal)
{
    return entry_parse(deal->record->fields.key_entry->encoded, &err);
}

/* Another RSA key under the same id and name. */
static struct sim_forged_deal forge_twin(struct sim *sim, const struct sim_owned_key *real,
                                         uint64_t generation)
{
    struct sim_key twin = *sim_key_new(sim, FAMILY_RSA);
    twin.id = real->key->id;
    memcpy(twin.name, real->key->name, NAME_SIZE);
    return sim_forge_deal(sim, sim_as_issuer(sim, 0, &real->owner), &twin, generation);
}

static struct entry *with_spki(const struct sim *sim, const struct record *record, struct span spki)
{
    struct buffer body = {0};
    struct key_entry key = record->key;
    struct entry fields = *record->fields.key_entry;
    key.spki = spki;
    put_key_body(&body, &key);
    fields.body = buffer_span(&body);
    fields.generation++;
    struct entry *draft = entry_draft(&fields, &err);
    struct entry *entry = entry_add_signature(draft, &sim->issuers[0], &err);
    free(draft);
    buffer_free(&body);
    return entry;
}

TEST(a_key_id_keeps_its_public_key)
{
    struct sim *sim = open_with_policy();
    struct sim_owned_key real = issue(sim, "i0-www");
    const struct record *adopted = sim_node_key(sim, 1, real.key)->adopted;
    assert_denied(stores(sim, with_spki(sim, adopted, SPAN_OF(real.key->id.bytes))),
                  "another public key");
    assert_ok(stores(sim, with_spki(sim, adopted, adopted->key.spki)), &err);
    assert_ok(sim_issuer_deals(sim, &real, 0, 3, node_bit(1), &err), &err);
    for (uint64_t generation = 2; generation <= 4; generation++) {
        struct sim_forged_deal twin = forge_twin(sim, &real, generation);
        assert_denied(sim_deals(sim, &sim->issuers[0].pin, node_bit(1), &twin, &err),
                      "another public key");
        assert_false(spreads(sim, key_entry_of(&twin)));
        sim_forged_deal_free(&twin);
    }
    scene_close(sim);
}

TEST(a_node_that_hears_of_the_other_public_key_first_gets_no_real_share)
{
    struct sim *sim = open_with_policy();
    struct sim_owned_key real = sim_owned_key_new(sim, 0, "i0-www", FAMILY_RSA);
    struct sim_forged_deal twin = forge_twin(sim, &real, 1);
    sim_partition(sim, node_bit(1));
    assert_ok(sim_deals(sim, &sim->issuers[0].pin, node_bit(1), &twin, &err), &err);
    assert_ok(sim_issuer_deals(sim, &real, 0, 2, node_bit(2) | node_bit(3), &err), &err);
    assert_denied(sim_issuer_deals(sim, &real, 0, 2, node_bit(1), &err), "another public key");
    sim_partition(sim, 0);
    sim_run(sim, A_LONG_WHILE);
    FOR_EACH_HELD (held, sim_node_key(sim, 1, real.key))
        assert_true(epoch_equal(&held->record->epoch, &twin.record->epoch));
    assert_int_equal(node_reachable(sim->host[1].node), EVERY_NODE);
    sim_forged_deal_free(&twin);
    scene_close(sim);
}

/* Appends node 1's answer for `wanted`, to a request that names `named`. */
static void put_answer(struct buffer *out, struct sim *sim, const struct record *wanted,
                       struct id named)
{
    static const uint8_t digest[16] = {1};
    const struct use_request use = {
        .key_id = wanted->key.id,
        .epoch_id = named,
        .request = {.operation = sim->keys[0]->family->operation, .input = SPAN_OF(digest)}};
    struct use_job job;
    struct buffer reply = {0};
    use_job_begin(&job, ring_of(sim, 1), 0, &sim->issuers[0].pin,
                  &(struct message){.type = MESSAGE_USE}, &use,
                  sim_node_key(sim, 1, sim->keys[1])->held->held_since);
    use_job_compute(ring_of(sim, 1), &job, 1);
    for (unsigned n = 0; n < job.reply.answer_count; n++) {
        if (job.records[n] == wanted)
            put_span(out, buffer_span(&job.values[n]));
    }
    assert_int_equal(use_job_end(&job, ring_of(sim, 1), &reply), USE_ANSWERED);
    buffer_free(&reply);
}

/* No message brings a node into this state, so the test puts it there. */
TEST(a_share_is_raised_only_to_its_own_modulus)
{
    struct sim *sim = open_with_policy();
    struct sim_owned_key real = issue(sim, "i0-www");
    struct sim_forged_deal twin = forge_twin(sim, &real, 2);
    struct node_key *key = keyring_key(ring_of(sim, 1), &real.key->id);
    struct buffer answers[2] = {0};
    assert_ok(sim_issuer_deals(sim, &real, 0, 3, node_bit(1), &err), &err);
    const struct record *staged = key->held->record;
    assert_true(keyring_hold(ring_of(sim, 1), key, twin.record, buffer_span(&twin.dealt.shares[1]),
                             0, 0, &err));
    keyring_adopt(ring_of(sim, 1), key, twin.record);
    put_answer(&answers[0], sim, staged, staged->epoch.id);
    put_answer(&answers[1], sim, staged, (struct id){0});
    assert_true(answers[0].len > 0);
    assert_true(span_equal_var(buffer_span(&answers[0]), buffer_span(&answers[1])));
    buffer_free(&answers[0]);
    buffer_free(&answers[1]);
    sim_forged_deal_free(&twin);
    scene_close(sim);
}

/* With no share, so that node 1 takes the one that it has generated. */
static bool deals_generated(struct sim *sim, const struct id *key_id, struct span commitments)
{
    struct buffer public_key = {0};
    struct buffer body = {0};
    group_ops_ec.put_public_key(&public_key, group_of(GROUP_P256), commitments.data);
    const struct key_entry key = {*key_id,       1, "made",
                                  &scheme_ecdsa, 2, .public_key = buffer_span(&public_key)};
    struct entry *entry = key_entry_sign(&key, &sim->admin, &err);
    const struct record_fields fields = {entry,
                                         sim->roster_entry,
                                         .number = 1,
                                         .eligible = ALL_NODES,
                                         .members = EVERY_NODE,
                                         .commitments = commitments};
    struct record *record = record_build(&fields, &err);
    put_deal_request(&body, &(struct deal_request){.record = buffer_span(&record->encoded)});
    record_release(record);
    free(entry);
    buffer_free(&public_key);
    return sim_request(sim, NULL, 1, MESSAGE_DEAL, &body, &err);
}

/* The two commitments in either order fit the share of node 1. */
TEST(a_generated_share_goes_only_into_the_sharing_that_made_it)
{
    struct sim *sim = scene_open(3, 2);
    struct sim_keygen keygen = {.key = sim_key_blank(sim, FAMILY_EC), .threshold = 2};
    struct buffer body = {0};
    struct buffer swapped = {0};
    assert_ok(sim_keygen_announce(sim, &keygen, EVERY_NODE, &err), &err);
    put_generate_request(&body, &(struct generate_request){keygen.key->id, GROUP_P256, 2, true});
    assert_ok(sim_request(sim, NULL, 2, MESSAGE_GENERATE, &body, &err), &err);
    sim_run(sim, 500);
    struct span made = buffer_span(&sim->host[1].node->keygen.result.commitments);
    assert_true(made.len > 0);
    put_bytes(&swapped, made.data + made.len / 2, made.len / 2);
    put_bytes(&swapped, made.data, made.len / 2);
    assert_refused(deals_generated(sim, &keygen.key->id, buffer_span(&swapped)), &err,
                   ERROR_WRONG_ANSWER, "does not match");
    assert_ok(deals_generated(sim, &keygen.key->id, made), &err);
    buffer_free(&swapped);
    scene_close(sim);
}

/* Of the client of sim->keys[0]. */
static struct entry *revocation(struct sim *sim, struct sim_signer signer, uint64_t generation,
                                struct span body)
{
    const struct entry fields = {.kind = ENTRY_TOMBSTONE,
                                 .generation = generation,
                                 .key_id = sim->keys[0]->id,
                                 .pin = sim->keys[0]->client,
                                 .origin = signer.origin,
                                 .body = body};
    return sim_sign_as(sim, &fields, signer.admins);
}

/* NULL if the node has none. */
static const struct entry *stored_revocation(const struct sim *sim, unsigned node)
{
    const struct config_item *item =
        keyring_grant(ring_of(sim, node), &sim->keys[0]->id, &sim->keys[0]->client);
    return item != NULL && item->client == NULL ? item->entry : NULL;
}

static void apply(struct sim *sim, struct policy *draft, struct manifest manifest)
{
    struct policy *policy = sim_policy_sign(sim, draft, A(1) | A(2));
    chain_append(&sim->chain, policy);
    sim->chain.manifest = manifest;
    FOR_EACH_NODE (i, EVERY_NODE)
        (void)sim_policy_send(sim, &sim->admins[1].pin, i, policy, &manifest);
    sim_run(sim, A_POLL);
}

/* She signs once the policy that removes her is drafted. */
static void remove_a3_as_she_revokes(struct sim *sim)
{
    struct manifest manifest = {0};
    struct policy *draft = sim_policy_draft(sim, without_a3, &manifest);
    assert_ok(stores(sim, revocation(sim, as_one_admin(3), HIGH, NO_BYTES)), &err);
    sim_run(sim, A_POLL);
    apply(sim, draft, manifest);
}

static void wipe_and_heal(struct sim *sim, unsigned node)
{
    scene_wipe(sim, node);
    assert_true(scene_settles(sim, EVERY_NODE));
    sim_run(sim, A_POLL);
}

TEST(a_departing_admin_cannot_void_a_listed_revocation)
{
    struct sim *sim = open_with_policy();
    assert_ok(stores(sim, revocation(sim, as_one_admin(2), 1, NO_BYTES)), &err);
    remove_a3_as_she_revokes(sim);
    wipe_and_heal(sim, 3);
    assert_non_null(stored_revocation(sim, 3));
    assert_false(tombstone_is_orphaned(stored_revocation(sim, 3), &sim->chain));

    sim_set_policy(sim, without_a3, EVERY_NODE);
    wipe_and_heal(sim, 2);
    assert_non_null(stored_revocation(sim, 2));
    assert_false(spreads(sim, revocation(sim, as_one_admin(5), HIGH, NO_BYTES)));
    assert_true(spreads(sim, revocation(sim, as_one_admin(1), 1, NO_BYTES)));
    scene_close(sim);
}

TEST(an_orphaned_revocation_revives_no_client_and_can_be_signed_anew)
{
    struct sim *sim = open_with_policy();
    struct sim_key *key = sim->keys[0];
    remove_a3_as_she_revokes(sim);
    assert_true(tombstone_is_orphaned(stored_revocation(sim, 1), &sim->chain));
    wipe_and_heal(sim, 3);
    assert_denied(sim_lets_use(sim, &key->client, 3, key, &err), "");
    assert_ok(stores(sim, revocation(sim, as_one_admin(1), 1, NO_BYTES)), &err);
    sim_run(sim, A_POLL);
    FOR_EACH_NODE (i, EVERY_NODE)
        assert_int_equal(stored_revocation(sim, i)->generation, 1);
    scene_close(sim);
}

TEST(one_admin_replaces_a_tombstone_of_one_admin_but_not_of_a_quorum)
{
    struct sim *sim = open_with_policy();
    struct buffer unfinished = {0};
    put_id(&unfinished, &sim->keys[0]->id);
    put_text(&unfinished, "www");
    put_u8(&unfinished, 2);
    put_u16(&unfinished, 0);
    assert_true(spreads(sim, revocation(sim, as_one_admin(2), 1, buffer_span(&unfinished))));
    assert_true(spreads(sim, revocation(sim, as_one_admin(3), HIGH, NO_BYTES)));
    assert_true(spreads(sim, revocation(sim, sim_as_admins(sim, A(1) | A(2)), 1, NO_BYTES)));
    assert_false(spreads(sim, revocation(sim, as_one_admin(3), HIGH, NO_BYTES)));

    struct entry fields = *stored_revocation(sim, 1);
    put_u8(&unfinished, 0);
    fields.body = buffer_span(&unfinished);
    assert_refused(entry_draft(&fields, &err) != NULL, &err, ERROR_MALFORMED, "malformed");
    buffer_free(&unfinished);
    scene_close(sim);
}

static void change_prefix(struct sim *sim, const char *prefix)
{
    struct manifest manifest = {0};
    struct policy *draft = sim_policy_draft(sim, two_of_three, &manifest);
    struct policy_terms terms = draft->terms;
    (void)snprintf(terms.issuers[0].prefix, NAME_SIZE, "%s", prefix);
    apply(sim, policy_draft(&terms, &err), manifest);
    free(draft);
}

TEST(an_issuer_with_an_old_name_and_another_prefix_has_no_hold_on_the_old_keys)
{
    const struct id pin = id_of(7);
    struct sim *sim = open_with_policy();
    struct sim_owned_key old = issue(sim, "i0-www");
    const struct id *id = &old.key->id;
    struct sim_signer signer = sim_as_issuer(sim, 0, &old.owner);
    assert_ok(stores(sim, sim_forge_grant(sim, signer, id, &old.key->client, 1)), &err);
    change_prefix(sim, "new-");
    struct sim_key renamed = *old.key;
    (void)snprintf(renamed.name, NAME_SIZE, "new-www");
    struct sim_forged_deal deal = sim_forge_deal(sim, signer, &renamed, 2);
    assert_denied(stores(sim, key_entry_of(&deal)), "only change keys");
    assert_denied(stores(sim, sim_forge_tombstone(sim, signer, id, NULL)), "only change keys");
    assert_denied(stores(sim, sim_forge_tombstone(sim, signer, id, &old.key->client)),
                  "only change keys");
    assert_false(spreads(sim, sim_forge_grant(sim, signer, id, &pin, 1)));

    /* The grant comes before the key. */
    sim_partition(sim, node_bit(1));
    scene_wipe(sim, 1);
    for (uint64_t version = 1; version <= 2; version++) {
        (void)sim_policy_send(sim, &sim->admins[1].pin, 1, chain_policy(&sim->chain, version),
                              version == 2 ? &sim->chain.manifest : NULL);
        sim_run(sim, 100);
    }
    assert_ok(stores(sim, sim_forge_grant(sim, signer, id, &pin, 1)), &err);
    sim_partition(sim, 0);
    assert_true(sim_converges(sim, old.key, EVERY_NODE));
    sim_run(sim, A_POLL);
    assert_denied(sim_lets_use(sim, &pin, 1, old.key, &err), "");
    assert_ok(sim_lets_use(sim, &old.key->client, 1, old.key, &err), &err);
    sim_forged_deal_free(&deal);
    scene_close(sim);
}

/* With entries that nobody signed, which are quick to make and which no peer takes. */
static void fill_config(struct sim *sim, struct entry fields, size_t items)
{
    struct keyring *ring = ring_of(sim, 1);
    fields.origin = sim_as_admins(sim, 0).origin;
    for (uint32_t n = 1; ring->items.count < items; n++) {
        const uint8_t ascending[] = {0xff, (uint8_t)(n >> 16), (uint8_t)(n >> 8), (uint8_t)n};
        memcpy(fields.key_id.bytes, ascending, sizeof(ascending));
        assert_non_null(keyring_install(ring, entry_draft(&fields, &err), &err));
    }
}

TEST(one_signer_cannot_fill_the_config_through_a_node)
{
    const struct id pins[] = {id_of(7), id_of(8), id_of(9)};
    struct sim *sim = scene_open(3, 2);
    const struct id *id = &sim->keys[0]->id;
    const struct sim_signer first_admin = {.origin.signer = SIGNER_FIRST_ADMIN};
    assert_true(spreads(sim, sim_forge_tombstone(sim, first_admin, id, &pins[2])));
    sim_set_policy(sim, two_of_three, EVERY_NODE);
    assert_true(spreads(sim, sim_forge_tombstone(sim, as_one_admin(3), id, &pins[0])));
    fill_config(sim, (struct entry){.kind = ENTRY_TOMBSTONE}, MANIFEST_DIGESTS_MAX / 2);
    assert_false(spreads(sim, sim_forge_tombstone(sim, as_one_admin(3), id, &pins[1])));
    assert_denied(stores(sim, sim_forge_tombstone(sim, as_one_admin(3), &pins[0], &pins[2])),
                  "only a quorum");
    assert_true(spreads(sim, revocation(sim, as_one_admin(3), 1, NO_BYTES)));

    /* The revocation that was refused is taken once its client is known. */
    struct sim_signer quorum = sim_as_admins(sim, A(1) | A(2));
    assert_ok(stores(sim, sim_forge_grant(sim, quorum, id, &pins[1], 1)), &err);
    sim_run(sim, A_POLL);
    assert_null(keyring_grant(ring_of(sim, 1), id, &pins[1])->client);
    scene_close(sim);
}

TEST(an_issuer_cannot_fill_memory_with_key_entries)
{
    struct sim *sim = open_with_policy();
    for (size_t round = 0; round < 2; round++) {
        struct sim_owned_key owned = sim_owned_key_new(sim, 0, "i0-www", FAMILY_RSA);
        struct sim_forged_deal deal =
            sim_forge_deal(sim, sim_as_issuer(sim, 0, &owned.owner), owned.key, 1);
        assert_int_equal(spreads(sim, key_entry_of(&deal)), round == 0);
        fill_config(sim, *deal.record->fields.key_entry, (size_t)2 * CLUSTER_KEYS_MAX + 2);
        sim_forged_deal_free(&deal);
    }
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_id_keeps_its_public_key),
        cmocka_unit_test(a_node_that_hears_of_the_other_public_key_first_gets_no_real_share),
        cmocka_unit_test(a_share_is_raised_only_to_its_own_modulus),
        cmocka_unit_test(a_generated_share_goes_only_into_the_sharing_that_made_it),
        cmocka_unit_test(a_departing_admin_cannot_void_a_listed_revocation),
        cmocka_unit_test(an_orphaned_revocation_revives_no_client_and_can_be_signed_anew),
        cmocka_unit_test(one_admin_replaces_a_tombstone_of_one_admin_but_not_of_a_quorum),
        cmocka_unit_test(an_issuer_with_an_old_name_and_another_prefix_has_no_hold_on_the_old_keys),
        cmocka_unit_test(one_signer_cannot_fill_the_config_through_a_node),
        cmocka_unit_test(an_issuer_cannot_fill_memory_with_key_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
