/* Who may do what under a policy. Every refusal is followed by the same request with the right. */
#include "helpers/packet.h"
#include "world/forgery.h"

#include "node/roles.h"
#include "protocol/admin_message.h"
#include "protocol/policy_message.h"

#define A(n) (1U << (n))
#define EVERY_NODE (node_bit(1) | node_bit(2) | node_bit(3))
#define HIGH UINT64_MAX
#define assert_denied(call, words) assert_refused(call, &err, ERROR_DENIED, words)
#define UNSIGNED "lacks the signatures"

static const struct sim_policy two_of_three = {
    .admins = A(1) | A(2) | A(3), .quorum = 2, .issuers = 2, .keys_max = 2};
static const struct sim_signer first_admin = {.origin.signer = SIGNER_FIRST_ADMIN};
static struct error err;

/* The first admin has made sim->keys[0], and is retired. */
static struct sim *open_with_policy(void)
{
    struct sim *sim = scene_open(3, 2);
    sim_set_policy(sim, two_of_three, EVERY_NODE);
    return sim;
}

static struct sim_signer as_one_admin(unsigned admin)
{
    return (struct sim_signer){.origin.signer = SIGNER_ADMIN, .admins = A(admin)};
}

static bool asks(struct sim *sim, const struct id *pin, enum message_type type)
{
    struct buffer body = {0};
    if (type == MESSAGE_LOCK || type == MESSAGE_PERMIT)
        put_u8(&body, true);
    if (type == MESSAGE_PERMIT)
        put_id(&body, &sim->keys[0]->id);
    if (type == MESSAGE_POLL)
        put_cursor(&body, &(struct cursor){0});
    if (type == MESSAGE_FETCH)
        put_fetch_request(&body, &(struct fetch_request){.key_id = sim->keys[0]->id});
    if (type == MESSAGE_GENERATE)
        put_generate_request(&body,
                             &(struct generate_request){id_of(9), GROUP_P256, .threshold = 2});
    return sim_request(sim, pin, 1, type, &body, &err);
}

/* A present admin carries the entries, so only their signatures are on trial. */
static void check_changes(struct sim *sim, struct sim_signer signer, bool is_allowed)
{
    struct sim_key *key = sim->keys[0];
    const struct id pin = id_of(7);
    struct sim_forged_deal deal = sim_forge_deal(sim, signer, key, sim->generation + 1);
    struct entry *entries[] = {sim_forge_grant(sim, signer, &key->id, &pin, 1),
                               sim_forge_tombstone(sim, signer, &key->id, &key->client),
                               sim_forge_roster(sim, signer, sim->generation + 1),
                               sim_forge_tombstone(sim, signer, &key->id, NULL)};
    assert_int_equal(sim_deals(sim, NULL, EVERY_NODE, &deal, &err), is_allowed);
    key->deleted = is_allowed;
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        bool ok = sim_stores(sim, &sim->admins[3].pin, 1, entries[i], &err);
        if (is_allowed)
            assert_ok(ok, &err);
        else
            assert_denied(ok, UNSIGNED);
    }
    assert_int_equal(sim_lets_use(sim, &key->client, 1, key, &err), !is_allowed);
    sim_forged_deal_free(&deal);
}

TEST(only_a_quorum_of_the_newest_policy_signs_changes)
{
    struct sim *sim = open_with_policy();
    struct sim_signer before = sim_as_admins(sim, A(1) | A(2));
    sim_set_policy(sim, two_of_three, EVERY_NODE);
    check_changes(sim, before, false);
    check_changes(sim, first_admin, false);
    check_changes(sim, sim_as_admins(sim, A(0)), false);
    check_changes(sim, sim_as_admins(sim, A(1)), false);
    check_changes(sim, sim_as_admins(sim, A(0) | A(1)), false);
    check_changes(sim, as_one_admin(0), false);
    check_changes(sim, sim_as_admins(sim, A(1) | A(2)), true);
    scene_close(sim);
}

TEST(without_a_policy_the_first_admin_signs_changes)
{
    struct sim *sim = scene_open(3, 2);
    sim->admins[3] = sim->admin;
    assert_denied(asks(sim, &sim->cron.pin, MESSAGE_FETCH), "this role may not fetch");
    check_changes(sim, first_admin, true);
    scene_close(sim);
}

/* The list of signatures ends the message: a length, and rows. */
static void repeat_last_signature(struct buffer *bytes)
{
    uint8_t row[SIGNATURE_ROW_LEN];
    memcpy(row, bytes->data + bytes->len - sizeof(row), sizeof(row));
    buffer_truncate(bytes, bytes->len - sizeof(row) - sizeof(uint32_t));
    put_u32(bytes, 2 * sizeof(row));
    put_span(bytes, SPAN_OF(row));
    put_span(bytes, SPAN_OF(row));
}

TEST(an_admin_who_signs_twice_is_no_quorum)
{
    struct sim *sim = open_with_policy();
    const struct id *admin = &sim->admins[1].pin;
    struct buffer twice = {0};
    struct buffer body = {0};
    struct entry *entry = sim_forge_roster(sim, sim_as_admins(sim, A(1)), HIGH);
    put_span(&twice, entry->encoded);
    repeat_last_signature(&twice);
    put_nested(&body, &twice);
    assert_refused(sim_request(sim, admin, 1, MESSAGE_STORE, &body, &err), &err, ERROR_MALFORMED,
                   "entry");
    sim_put_quorum(sim, &body, sim->network.end_count + 1, &(struct id){0}, A(1));
    repeat_last_signature(&body);
    assert_refused(sim_request(sim, admin, 1, MESSAGE_QUORUM, &body, &err), &err, ERROR_MALFORMED,
                   "");
    assert_ok(sim_stores(sim, admin, 1, entry_add_signature(entry, &sim->admins[2], &err), &err),
              &err);
    free(entry);
    scene_close(sim);
}

TEST(each_link_has_the_rights_of_the_table)
{
    struct sim *sim = open_with_policy();
    const struct id *callers[] = {NULL,
                                  &sim->admins[1].pin,
                                  &sim->cron.pin,
                                  &sim->issuers[0].pin,
                                  &sim->admin.pin,
                                  &sim->keys[0]->client};
    static const struct {
        enum message_type type;
        size_t allowed; /* the first so many callers */
    } rows[] = {{MESSAGE_LOCK, 1},  {MESSAGE_PERMIT, 1}, {MESSAGE_GENERATE, 1},
                {MESSAGE_FETCH, 3}, {MESSAGE_POLL, 4},   {MESSAGE_HISTORY, 4}};
    struct sim_forged_deal deal =
        sim_forge_deal(sim, sim_as_admins(sim, A(1) | A(2)), sim->keys[0], sim->generation + 1);
    for (size_t i = COUNT_OF(callers); i-- > 0;) {
        for (size_t row = 0; row < COUNT_OF(rows); row++) {
            if (i < rows[row].allowed)
                assert_ok(asks(sim, callers[i], rows[row].type), &err);
            else
                assert_denied(asks(sim, callers[i], rows[row].type), "");
        }
        assert_int_equal(sim_deals(sim, callers[i], EVERY_NODE, &deal, &err), i == 0);
        if (i > 0)
            assert_int_equal(sim_lets_use(sim, callers[i], 1, sim->keys[0], &err),
                             callers[i] == &sim->keys[0]->client);
    }
    assert_denied(asks(sim, callers[1], MESSAGE_LOCK), "it takes 2 admins to lock");
    assert_denied(asks(sim, &sim->issuers[0].pin, MESSAGE_RESHARE), "may not ask for a reshare");
    sim_forged_deal_free(&deal);
    scene_close(sim);
}

static bool again(struct sim *sim, struct sim_call *call, enum message_type type, struct span body)
{
    struct message reply;
    sim_call_again(sim, call, type, body);
    return sim_await_nth(sim, call, call->reply_count + 1, &reply, &err);
}

static struct sim_call *link_of(struct sim *sim, const struct id *pin)
{
    struct sim_call *call = sim_call(sim, pin, 1, MESSAGE_HISTORY, NO_BYTES);
    sim_run(sim, 10);
    return call;
}

TEST(a_quorum_is_for_one_link_one_tester_and_one_policy)
{
    struct sim *sim = open_with_policy();
    const struct id tester = id_of(8);
    struct sim_call *link = link_of(sim, &sim->admins[1].pin);
    struct sim_call *other = link_of(sim, &sim->admins[1].pin);
    struct buffer few = {0};
    struct buffer quorum = {0};
    sim_put_quorum(sim, &few, link->link, &tester, A(0) | A(1));
    sim_put_quorum(sim, &quorum, link->link, &tester, A(1) | A(3));
    assert_denied(again(sim, link, MESSAGE_QUORUM, buffer_span(&few)), "this link has a1");
    assert_denied(again(sim, other, MESSAGE_QUORUM, buffer_span(&quorum)), "has none");
    flip_bit(&quorum, 0);
    assert_denied(again(sim, link, MESSAGE_QUORUM, buffer_span(&quorum)), "has none");
    flip_bit(&quorum, 0);
    assert_denied(sim_lets_use(sim, &tester, 1, sim->keys[0], &err), "not a client");

    assert_ok(again(sim, link, MESSAGE_QUORUM, buffer_span(&quorum)), &err);
    assert_ok(again(sim, link, MESSAGE_LOCK, BYTES("\1")), &err);
    assert_denied(again(sim, other, MESSAGE_LOCK, BYTES("\1")), "2 admins");
    assert_ok(sim_lets_use(sim, &tester, 1, sim->keys[0], &err), &err);
    assert_denied(asks(sim, &tester, MESSAGE_POLL), "may not poll");

    sim_set_policy(sim, two_of_three, EVERY_NODE);
    assert_denied(again(sim, link, MESSAGE_LOCK, BYTES("\1")), "2 admins");
    assert_denied(again(sim, link, MESSAGE_QUORUM, buffer_span(&quorum)), "has none");
    assert_denied(sim_lets_use(sim, &tester, 1, sim->keys[0], &err), "not a client");

    buffer_free(&quorum);
    sim_put_quorum(sim, &quorum, link->link, &tester, A(1) | A(3));
    assert_ok(again(sim, link, MESSAGE_QUORUM, buffer_span(&quorum)), &err);
    assert_ok(sim_lets_use(sim, &tester, 1, sim->keys[0], &err), &err);
    sim_hang_up(sim, link);
    sim_run(sim, 10);
    assert_denied(sim_lets_use(sim, &tester, 1, sim->keys[0], &err), "not a client");
    buffer_free(&few);
    buffer_free(&quorum);
    scene_close(sim);
}

TEST(one_admin_revokes_a_client_of_either_format_and_nothing_else)
{
    struct sim *sim = open_with_policy();
    const struct id *admin = &sim->admins[2].pin;
    struct sim_key *keys[] = {sim->keys[0], sim_split(sim, FAMILY_RSA, 2)};
    for (size_t i = 0; i < 2; i++) {
        const struct id *id = &keys[i]->id;
        const struct id *pin = &keys[i]->client;
        const struct sim_signer alone = as_one_admin(2);
        assert_denied(sim_stores(sim, admin, 1, sim_forge_tombstone(sim, alone, id, NULL), &err),
                      UNSIGNED);
        assert_denied(sim_stores(sim, admin, 1, sim_forge_grant(sim, alone, id, pin, HIGH), &err),
                      UNSIGNED);
        assert_ok(sim_lets_use(sim, pin, 3, keys[i], &err), &err);
        assert_ok(sim_stores(sim, admin, 1, sim_forge_tombstone(sim, alone, id, pin), &err), &err);
        sim_run(sim, 100);
        sim_kill(sim, 3);
        assert_true(sim_start(sim, 3) && scene_settles(sim, EVERY_NODE));
        assert_refused(sim_lets_use(sim, pin, 3, keys[i], &err), &err, ERROR_REVOKED, "revoked");
        assert_int_equal(keyring_role(node_keyring(sim->host[3].node), pin), ROLE_UNKNOWN);
    }
    scene_close(sim);
}

static bool claim_forged_epoch(struct sim *sim, struct sim_packet *packet)
{
    const struct record *record = sim->network.tamper_context;
    struct message reply;
    if (packet->to != 1)
        return true;
    packet_claim_epoch(sim, packet, &record->epoch);
    if (packet_is(packet, MESSAGE_FETCH, KIND_REPLY) &&
        message_parse(buffer_span(&packet->bytes), &reply, &err)) {
        buffer_free(&packet->bytes);
        put_reply_header(&packet->bytes, &reply);
        put_blob(&packet->bytes, buffer_span(&record->encoded));
    }
    return true;
}

/* All of node 1's peers say that they hold the epoch. */
static bool adopts_record_of(struct sim *sim, struct sim_signer signer)
{
    struct sim_forged_deal deal = sim_forge_deal(sim, signer, sim->keys[0], HIGH);
    sim->ledger.liars = ALL_NODES;
    scene_tamper(sim, claim_forged_epoch, deal.record);
    sim_run(sim, 10000);
    scene_tamper(sim, NULL, NULL);
    bool adopts =
        epoch_equal(&sim_node_key(sim, 1, sim->keys[0])->adopted->epoch, &deal.record->epoch);
    sim_forged_deal_free(&deal);
    return adopts;
}

TEST(a_forged_record_is_not_adopted)
{
    struct sim *sim = scene_open(4, 2);
    sim_set_policy(sim, two_of_three, sim->roster.nodes);
    assert_false(adopts_record_of(sim, first_admin));
    assert_false(adopts_record_of(sim, sim_as_admins(sim, A(0) | A(1))));
    assert_true(adopts_record_of(sim, sim_as_admins(sim, A(1) | A(2))));
    scene_close(sim);
}

static struct sim_owned_key issue(struct sim *sim, unsigned issuer, const char *name)
{
    struct sim_owned_key owned = sim_owned_key_new(sim, issuer, name, FAMILY_RSA);
    struct sim_key *key = owned.key;
    struct entry *grant =
        sim_forge_grant(sim, sim_as_issuer(sim, issuer, &owned.owner), &key->id, &key->client, 1);
    assert_ok(sim_issuer_deals(sim, &owned, issuer, 1, EVERY_NODE, &err), &err);
    assert_ok(sim_stores(sim, &sim->issuers[issuer].pin, 1, grant, &err), &err);
    assert_true(sim_converges(sim, key, EVERY_NODE));
    sim_run(sim, 100);
    return owned;
}

TEST(an_issuer_changes_and_uses_only_its_own_keys)
{
    struct sim *sim = open_with_policy();
    const struct id *issuer = &sim->issuers[0].pin;
    struct sim_owned_key own = issue(sim, 0, "i0-www");
    struct sim_owned_key other = issue(sim, 1, "i1-www");
    struct sim_signer as_other = sim_as_issuer(sim, 0, &other.owner);
    const struct id *carriers[] = {issuer, &sim->admins[1].pin};
    for (size_t i = 0; i < 2; i++) {
        const struct id *id = &other.key->id;
        struct entry *entries[] = {sim_forge_grant(sim, as_other, id, issuer, HIGH),
                                   sim_forge_tombstone(sim, as_other, id, &other.key->client),
                                   sim_forge_tombstone(sim, as_other, id, NULL)};
        for (size_t n = 0; n < COUNT_OF(entries); n++)
            assert_denied(sim_stores(sim, carriers[i], 1, entries[n], &err), "");
    }
    assert_denied(sim_issuer_deals(sim, &other, 0, HIGH, EVERY_NODE, &err), UNSIGNED);
    assert_denied(sim_lets_use(sim, issuer, 1, other.key, &err), "not a client");
    assert_ok(sim_lets_use(sim, issuer, 1, own.key, &err), &err);
    assert_true(sim_signs(sim, other.key, EVERY_NODE));

    own.key->deleted = true;
    struct sim_signer as_own = sim_as_issuer(sim, 0, &own.owner);
    assert_ok(
        sim_stores(sim, issuer, 1, sim_forge_tombstone(sim, as_own, &own.key->id, NULL), &err),
        &err);
    sim_run(sim, 100);
    assert_null(sim_node_key(sim, 3, own.key));
    scene_close(sim);
}

TEST(an_issuer_that_names_another_keys_client_changes_nothing_for_that_key)
{
    struct sim *sim = open_with_policy();
    const struct id *issuer = &sim->issuers[0].pin;
    struct sim_owned_key own = issue(sim, 0, "i0-www");
    struct sim_signer signer = sim_as_issuer(sim, 0, &own.owner);
    struct sim_key *victims[] = {sim->keys[0], sim_split(sim, FAMILY_RSA, 2)};
    for (size_t i = 0; i < 2; i++) {
        const struct id *pin = &victims[i]->client;
        const struct id *id = &own.key->id;
        assert_ok(sim_stores(sim, issuer, 1, sim_forge_grant(sim, signer, id, pin, HIGH), &err),
                  &err);
        assert_ok(sim_lets_use(sim, pin, 1, own.key, &err), &err);
        assert_ok(sim_lets_use(sim, pin, 1, victims[i], &err), &err);
        assert_ok(sim_stores(sim, issuer, 1, sim_forge_tombstone(sim, signer, id, pin), &err),
                  &err);
        assert_refused(sim_lets_use(sim, pin, 1, own.key, &err), &err, ERROR_REVOKED, "revoked");
        assert_ok(sim_lets_use(sim, pin, 1, victims[i], &err), &err);
        assert_int_equal(keyring_role(node_keyring(sim->host[1].node), pin), ROLE_CLIENT);
    }
    scene_close(sim);
}

TEST(a_huge_generation_holds_up_no_other_subject)
{
    struct sim *sim = open_with_policy();
    struct sim_owned_key own = issue(sim, 0, "i0-www");
    assert_ok(sim_issuer_deals(sim, &own, 0, HIGH, EVERY_NODE, &err), &err);
    sim_change_roster(sim, 0, 0);
    sim_publish(sim, sim->roster_entry, node_bit(1));
    sim_run(sim, 100);
    assert_int_equal(node_keyring(sim->host[3].node)->roster.generation, sim->roster.generation);
    sim_deal(sim, sim->keys[0], 2, EVERY_NODE);
    sim_run(sim, 100);
    assert_true(scene_settles(sim, EVERY_NODE));
    assert_int_equal(scene_adopted(sim)->key.generation, sim->generation);
    scene_close(sim);
}

TEST(an_issuers_deal_needs_the_prefix_a_free_name_and_room_under_the_cap)
{
    struct sim *sim = open_with_policy();
    const struct id *issuer = &sim->issuers[0].pin;
    struct sim_owned_key first = issue(sim, 0, "i0-a");
    struct sim_owned_key next = sim_owned_key_new(sim, 0, "i1-a", FAMILY_RSA);
    assert_denied(sim_issuer_deals(sim, &next, 0, 1, EVERY_NODE, &err), UNSIGNED);
    memcpy(next.key->name, first.key->name, NAME_SIZE);
    assert_refused(sim_issuer_deals(sim, &next, 0, 1, EVERY_NODE, &err), &err, ERROR_CONFLICT,
                   "another key is named i0-a");
    (void)issue(sim, 0, "i0-b");
    (void)snprintf(next.key->name, NAME_SIZE, "i0-c");
    assert_denied(sim_issuer_deals(sim, &next, 0, 1, EVERY_NODE, &err), "limit of 2 keys");
    struct sim_forged_deal deal =
        sim_forge_deal(sim, sim_as_issuer(sim, 0, &next.owner), next.key, 1);
    struct entry *entry = entry_parse(deal.record->fields.key_entry->encoded, &err);
    assert_denied(sim_stores(sim, issuer, 1, entry, &err), "only in a deal");

    first.key->deleted = true;
    entry = sim_forge_tombstone(sim, sim_as_issuer(sim, 0, &first.owner), &first.key->id, NULL);
    assert_ok(sim_stores(sim, issuer, 1, entry, &err), &err);
    sim_run(sim, 100);
    assert_ok(sim_deals(sim, issuer, EVERY_NODE, &deal, &err), &err);
    sim_forged_deal_free(&deal);
    scene_close(sim);
}

TEST(an_issuer_generates_only_its_own_ids_and_ends_no_other_generation)
{
    struct sim *sim = open_with_policy();
    struct buffer bodies[2] = {0};
    struct sim_call *links[2];
    for (unsigned i = 0; i < 2; i++) {
        struct sim_owned_key owned = sim_owned_key_new(sim, i, "k", FAMILY_EC);
        put_generate_request(&bodies[i],
                             &(struct generate_request){owned.key->id, GROUP_P256, 2, false});
        put_id(&bodies[i], &owned.owner.nonce);
        links[i] = link_of(sim, &sim->issuers[i].pin);
    }
    assert_denied(again(sim, links[0], MESSAGE_GENERATE, buffer_span(&bodies[1])), "issuer i0");
    assert_ok(again(sim, links[0], MESSAGE_GENERATE, buffer_span(&bodies[0])), &err);
    assert_refused(again(sim, links[1], MESSAGE_GENERATE, buffer_span(&bodies[1])), &err,
                   ERROR_BUSY, "another key");
    sim_hang_up(sim, links[0]);
    sim_run(sim, 10);
    assert_ok(again(sim, links[1], MESSAGE_GENERATE, buffer_span(&bodies[1])), &err);
    buffer_free(&bodies[0]);
    buffer_free(&bodies[1]);
    scene_close(sim);
}

static bool poll_names(struct sim *sim, const struct id *pin, const struct sim_key *key)
{
    static const uint8_t from_start[ID_LEN + sizeof(uint64_t)];
    struct message reply;
    assert_ok(
        sim_await(sim, sim_call(sim, pin, 1, MESSAGE_POLL, SPAN_OF(from_start)), &reply, &err),
        &err);
    return memmem(reply.body.rest.data, reply.body.rest.len, &key->id, ID_LEN) != NULL;
}

TEST(an_issuer_is_told_only_of_its_own_keys)
{
    struct sim *sim = open_with_policy();
    struct sim_owned_key own = issue(sim, 0, "i0-www");
    assert_true(poll_names(sim, &sim->issuers[0].pin, own.key));
    assert_false(poll_names(sim, &sim->issuers[0].pin, sim->keys[0]));
    assert_true(poll_names(sim, &sim->cron.pin, sim->keys[0]));
    scene_close(sim);
}

TEST(the_keys_of_a_removed_issuer_keep_working)
{
    struct sim *sim = open_with_policy();
    struct sim_owned_key own = issue(sim, 0, "i0-www");
    struct sim_signer signer = sim_as_issuer(sim, 0, &own.owner);
    sim_set_policy(sim, (struct sim_policy){.admins = A(1), .quorum = 1}, EVERY_NODE);
    assert_denied(sim_lets_use(sim, &sim->issuers[0].pin, 1, own.key, &err), "not a client");
    assert_denied(
        sim_stores(sim, NULL, 1, sim_forge_tombstone(sim, signer, &own.key->id, NULL), &err),
        UNSIGNED);
    assert_ok(sim_lets_use(sim, &sim->admins[1].pin, 1, own.key, &err), &err);
    scene_wipe(sim, 3);
    assert_true(sim_converges(sim, own.key, EVERY_NODE) && scene_settles(sim, EVERY_NODE));
    assert_ok(sim_lets_use(sim, &own.key->client, 3, own.key, &err), &err);
    scene_close(sim);
}

TEST(a_key_entry_cannot_change_the_type_of_a_key)
{
    struct sim *sim = scene_open(3, 2);
    for (enum key_family family = FAMILY_EC; family >= FAMILY_RSA; family--) {
        struct sim_key other = family == FAMILY_RSA ? *sim->keys[0] : *sim_key_new(sim, family);
        other.id = sim->keys[0]->id;
        struct sim_forged_deal deal = sim_forge_deal(sim, first_admin, &other, HIGH);
        struct entry *entry = entry_parse(deal.record->fields.key_entry->encoded, &err);
        if (family == FAMILY_RSA) {
            assert_ok(sim_stores(sim, NULL, 1, entry, &err), &err);
        } else {
            assert_refused(sim_stores(sim, NULL, 1, entry, &err), &err, ERROR_DENIED,
                           "another public key");
            assert_refused(sim_deals(sim, NULL, EVERY_NODE, &deal, &err), &err, ERROR_DENIED,
                           "another public key");
            assert_true(sim_signs(sim, sim->keys[0], EVERY_NODE));
        }
        sim_forged_deal_free(&deal);
    }
    scene_close(sim);
}

TEST(an_issuer_that_deals_two_types_under_one_id_breaks_no_link)
{
    struct sim *sim = open_with_policy();
    struct sim_owned_key rsa = sim_owned_key_new(sim, 0, "i0-www", FAMILY_RSA);
    struct sim_key other = *sim_key_new(sim, FAMILY_EC);
    other.id = rsa.key->id;
    memcpy(other.name, rsa.key->name, NAME_SIZE);
    sim_partition(sim, node_bit(1));
    assert_ok(sim_issuer_deals(sim, &rsa, 0, 1, node_bit(1), &err), &err);
    assert_ok(
        sim_issuer_deals(sim, &(struct sim_owned_key){&other, rsa.owner}, 0, 2, node_bit(2), &err),
        &err);
    sim_partition(sim, 0);
    sim_run(sim, A_LONG_WHILE);
    assert_int_equal(node_reachable(sim->host[1].node), EVERY_NODE);
    scene_reshare(sim);
    scene_close(sim);
}

static void note_by(void *host, const struct node_event *event)
{
    char(*by)[64] = host;
    (void)snprintf(by[event->kind], sizeof(*by), "%s", event->by != NULL ? event->by : "-");
}

TEST(events_name_who_made_the_change)
{
    char by[EVENT_KIND_COUNT][64] = {0};
    struct sim *sim = scene_open(3, 2);
    struct keyring *ring = node_keyring(sim->host[1].node);
    ring->host = by;
    ring->observe = note_by;
    assert_ok(asks(sim, NULL, MESSAGE_PERMIT), &err);
    assert_string_equal(by[EVENT_PERMIT], "-");
    sim_set_policy(sim, two_of_three, EVERY_NODE);
    assert_string_equal(by[EVENT_POLICY], "admin, a1, a2, a3");
    (void)issue(sim, 1, "i1-www");
    assert_string_equal(by[EVENT_KEY], "issuer i1");
    assert_string_equal(by[EVENT_GRANT], "issuer i1");
    assert_ok(asks(sim, NULL, MESSAGE_PERMIT), &err);
    assert_string_equal(by[EVENT_PERMIT], "a1, a2");
    struct sim_key *key = sim->keys[1];
    assert_ok(sim_stores(sim, NULL, 2,
                         sim_forge_tombstone(sim, as_one_admin(3), &key->id, &key->client), &err),
              &err);
    sim_run(sim, 100);
    assert_string_equal(by[EVENT_REVOKE], "a3");
    check_changes(sim, sim_as_admins(sim, A(2) | A(3)), true);
    static const enum event_kind kinds[] = {EVENT_KEY, EVENT_GRANT, EVENT_REVOKE, EVENT_ROSTER,
                                            EVENT_DELETE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        assert_string_equal(by[kinds[i]], "a2, a3");
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_quorum_of_the_newest_policy_signs_changes),
        cmocka_unit_test(without_a_policy_the_first_admin_signs_changes),
        cmocka_unit_test(an_admin_who_signs_twice_is_no_quorum),
        cmocka_unit_test(each_link_has_the_rights_of_the_table),
        cmocka_unit_test(a_quorum_is_for_one_link_one_tester_and_one_policy),
        cmocka_unit_test(one_admin_revokes_a_client_of_either_format_and_nothing_else),
        cmocka_unit_test(a_forged_record_is_not_adopted),
        cmocka_unit_test(an_issuer_changes_and_uses_only_its_own_keys),
        cmocka_unit_test(an_issuer_that_names_another_keys_client_changes_nothing_for_that_key),
        cmocka_unit_test(a_huge_generation_holds_up_no_other_subject),
        cmocka_unit_test(an_issuers_deal_needs_the_prefix_a_free_name_and_room_under_the_cap),
        cmocka_unit_test(an_issuer_generates_only_its_own_ids_and_ends_no_other_generation),
        cmocka_unit_test(an_issuer_is_told_only_of_its_own_keys),
        cmocka_unit_test(the_keys_of_a_removed_issuer_keep_working),
        cmocka_unit_test(a_key_entry_cannot_change_the_type_of_a_key),
        cmocka_unit_test(an_issuer_that_deals_two_types_under_one_id_breaks_no_link),
        cmocka_unit_test(events_name_who_made_the_change),
    };
    return RUN_TESTS(tests);
}
