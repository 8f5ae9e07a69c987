/*
 * Messages as a node reads them. After a byte that picks the kind of key, and whether there is a
 * policy, the input is a series of senders and messages. Config entries of format 1 in them get the
 * admin's signature.
 */
#include "fuzz.h"

#include "world/ec.h"
#include "world/forgery.h"
#include "world/keygen.h"

#include "crypto/context.h"
#include "protocol/attachment.h"
#include "protocol/lookup_message.h"
#include "protocol/policy_message.h"

#define MESSAGES_MAX 8
#define PAUSE 10
#define WITH_POLICY 0x80

enum sender {
    ADMIN,
    CRON,
    CLIENT,
    STRANGER,
    PEER_ASKING,
    PEER_REPLYING,
    ISSUER,
    SENDER_COUNT
};

static const struct sim_policy policy = {.admins = 3, .quorum = 1, .issuers = 1, .keys_max = 2};

static struct sim *cluster_with_key(unsigned first_byte)
{
    struct sim *sim = fuzz_cluster((first_byte & (WITH_POLICY - 1)) % KEY_KIND_COUNT);
    if ((first_byte & WITH_POLICY) != 0)
        sim_set_policy(sim, policy, sim->roster.nodes);
    sim->ledger.liars = ALL_NODES; /* the admin is free to destroy a key */
    return sim;
}

/* Outsiders keep their links, since a lock and a key generation last only as long. */
static void deliver(struct sim *sim, enum sender sender, struct span message,
                    link_id links[static SENDER_COUNT])
{
    const struct id pins[] = {
        sim->admin.pin, sim->cron.pin, sim->keys[0]->client, {{1}}, [ISSUER] = sim->issuers[0].pin};
    if (sender == PEER_ASKING) {
        sim_inject(sim, sim_dialled_link(sim, 2, 1), message);
    } else if (sender == PEER_REPLYING) {
        link_id dialled = sim_dialled_link(sim, 1, 2);
        sim_inject(sim, dialled != 0 ? dialled + 1 : 0, message);
    } else {
        static const uint8_t no_roster[4];
        if (links[sender] == 0) {
            links[sender] =
                sim_call(sim, &pins[sender], 1, MESSAGE_ROSTER, SPAN_OF(no_roster))->link;
        }
        sim_inject(sim, links[sender], message);
    }
}

bool fuzz_one(struct span input)
{
    link_id links[SENDER_COUNT] = {0};
    struct reader in = reader_of(input);
    struct sim *sim = cluster_with_key(get_u8(&in));
    for (unsigned n = 0; n < MESSAGES_MAX && reader_has_more(&in); n++) {
        struct buffer message = {0};
        enum sender sender = get_u8(&in) % SENDER_COUNT;
        size_t len = get_u16(&in);
        put_span(&message, get_span(&in, len < in.rest.len ? len : in.rest.len));
        fuzz_sign_entries(&message, &sim->admin);
        deliver(sim, sender, buffer_span(&message), links);
        buffer_free(&message);
        sim_run(sim, PAUSE);
    }
    bool accepted = !sim_logged(sim, 1, "refuse") && !sim_logged(sim, 1, "malformed");
    fuzz_cluster_free(sim);
    return accepted;
}

struct recording {
    unsigned first_byte;
    enum sender outsider;
    unsigned seen[MESSAGE_TYPE_COUNT][KIND_REFUSAL + 1];
};

/* The first few messages of each type that go to node 1 become seeds. */
static bool record(struct sim *sim, struct sim_packet *packet)
{
    struct recording *recording = sim->network.tamper_context;
    struct message message;
    struct error err;
    if (packet->to != 1 || packet->from > 2 ||
        !message_parse(buffer_span(&packet->bytes), &message, &err) ||
        recording->seen[message.type][message.kind]++ >= (message.type == MESSAGE_RUN ? 8 : 2))
        return true;
    struct buffer input = {0};
    put_u8(&input, recording->first_byte);
    put_u8(&input, packet->from == SIM_OUTSIDER   ? recording->outsider
                   : message.kind == KIND_REQUEST ? PEER_ASKING
                                                  : PEER_REPLYING);
    put_u16(&input, (unsigned)packet->bytes.len);
    put_span(&input, buffer_span(&packet->bytes));
    fuzz_seed(&input);
    return true;
}

static void use_as(struct sim *sim, const struct sim_key *key, enum fuzz_key kind)
{
    static const uint8_t digest[32];
    struct use_request use = {.key_id = key->id,
                              .request = {.operation = OPERATION_SIGN_PKCS1,
                                          .hash = HASH_SHA256,
                                          .input = SPAN_OF(digest)}};
    if (kind >= KEY_EC)
        use = (struct use_request){
            .key_id = key->id, .request.operation = key->family->operation, .wants_ticket = true};
    for (unsigned has_proof = 0; has_proof <= 1; has_proof++) {
        struct buffer body = {0};
        put_attachment(&body, &(struct attachment){.pin = key->client, .has_proof = has_proof});
        put_use_request(&body, &use);
        (void)sim_call(sim, &key->client, 1, MESSAGE_USE_AS, buffer_span(&body));
        buffer_free(&body);
    }
}

static void record_a_life(enum fuzz_key kind)
{
    struct error err;
    struct recording recording = {.first_byte = kind, .outsider = CLIENT};
    struct sim *sim = cluster_with_key(kind);
    struct sim_key *key = sim->keys[0];
    sim->network.tamper = record;
    sim->network.tamper_context = &recording;
    (void)sim_signs(sim, key, node_bit(1) | node_bit(2));
    use_as(sim, key, kind);
    recording.outsider = CRON;
    (void)sim_reshare(sim, key, 2, &err);
    (void)sim_reshare(sim, key, 1, &err);
    recording.outsider = ADMIN;
    (void)sim_call(sim, &sim->admin.pin, 1, MESSAGE_LOCK, NO_BYTES);
    (void)sim_call(sim, &sim->admin.pin, 1, MESSAGE_FETCH, SPAN_OF(key->id.bytes));
    (void)sim_call(sim, &sim->admin.pin, 1, MESSAGE_HISTORY, NO_BYTES);
    sim_permit(sim, key, true);
    sim_delete(sim, key, node_bit(1));
    sim_deal(sim, sim_key_new(sim, key->public_key.family), 2, sim->roster.nodes);
    if (kind >= KEY_EC)
        (void)sim_generate(sim, key->public_key.family, 2, 2, &err);
    fuzz_cluster_free(sim);
}

static void record_policies(void)
{
    struct recording recording = {.first_byte = KEY_T_RSA | WITH_POLICY, .outsider = ISSUER};
    struct sim *sim = cluster_with_key(recording.first_byte);
    struct manifest manifest = {0};
    struct error err;
    struct policy *next = sim_policy_sign(sim, sim_policy_draft(sim, policy, &manifest), 1);
    sim->network.tamper = record;
    sim->network.tamper_context = &recording;
    struct sim_owned_key owned = sim_owned_key_new(sim, 0, "i0-www", FAMILY_RSA);
    (void)sim_issuer_deals(sim, &owned, 0, 1, node_bit(1), &err);

    recording.outsider = ADMIN;
    struct buffer bodies[MESSAGE_TYPE_COUNT] = {0};
    sim_put_quorum(sim, &bodies[MESSAGE_QUORUM], sim->network.end_count + 1, &sim->cron.pin, 1);
    sim_put_proposal(sim, &bodies[MESSAGE_PROPOSE], next);
    put_id(&bodies[MESSAGE_MANIFEST], &next->terms.pages[0]);
    put_blob(&bodies[MESSAGE_MANIFEST], buffer_span(&manifest.pages[0]));
    chain_append(&sim->chain, next);
    put_policy_exchange(&bodies[MESSAGE_POLICY], &sim->chain, 1, sim->roster_entry->encoded);
    /* Node 1 then learns the policy and its page from node 2, whose replies become seeds too. */
    sim_hang_up(sim, sim_policy_send(sim, &sim->admin.pin, 2, next, &manifest));
    sim_partition(sim, node_bit(3));
    sim_run(sim, 100);
    recording = (struct recording){.first_byte = recording.first_byte, .outsider = ADMIN};
    for (unsigned type = MESSAGE_POLICY; type <= MESSAGE_QUORUM; type++) {
        (void)sim_call(sim, &sim->admin.pin, 1, type, buffer_span(&bodies[type]));
        buffer_free(&bodies[type]);
    }
    manifest_free(&manifest);
    fuzz_cluster_free(sim);
}

static void record_lookups_and_notes(void)
{
    struct error err;
    struct recording recording = {.first_byte = KEY_T_RSA, .outsider = ADMIN};
    struct sim *sim = cluster_with_key(recording.first_byte);
    const struct sim_key *key = sim->keys[0];
    struct id topics[] = {{{0}}, key->client, key->id};
    struct buffer body = {0};
    sim->network.tamper = record;
    sim->network.tamper_context = &recording;
    fuzz_give_notes(sim);

    recording.outsider = CRON;
    sim_require(topic_of_name(NULL, key->name, &topics[0]) || FAIL_OPENSSL(&err, "hash"), &err);
    put_blob(&body, (struct span){(const uint8_t *)topics, sizeof(topics)});
    sim_require(sim_request(sim, &sim->cron.pin, 1, MESSAGE_LOOKUP, &body, &err), &err);
    sim_require(sim_request(sim, &sim->cron.pin, 1, MESSAGE_ROSTER_NOTES, &body, &err), &err);

    recording.outsider = CLIENT;
    put_u64(&body, sim->roster.generation);
    sim_require(sim_request(sim, &key->client, 1, MESSAGE_UPDATED, &body, &err), &err);
    fuzz_cluster_free(sim);
}

void fuzz_make_seeds(void)
{
    record_lookups_and_notes();
    record_policies();
    record_a_life(KEY_T_RSA);
    record_a_life(KEY_EC);
    record_a_life(KEY_ED25519);
}
