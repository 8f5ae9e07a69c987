/*
 * Messages as a node reads them. After a byte that picks the kind of key, the input is a series of
 * senders and messages. Config entries in them get the admin's signature.
 */
#include "fuzz.h"

#include "world/ec.h"
#include "world/keygen.h"

#define MESSAGES_MAX 8
#define PAUSE 10

enum sender {
    ADMIN,
    CRON,
    CLIENT,
    STRANGER,
    PEER_ASKING,
    PEER_REPLYING,
    SENDER_COUNT
};

static struct sim *cluster_with_key(enum fuzz_key kind)
{
    struct sim *sim = fuzz_cluster(kind);
    sim->ledger.liars = ALL_NODES; /* the admin is free to destroy a key */
    return sim;
}

/* Outsiders keep their links, since a lock and a key generation last only as long. */
static void deliver(struct sim *sim, enum sender sender, struct span message,
                    link_id links[static SENDER_COUNT])
{
    const struct id pins[] = {sim->admin.pin, sim->cron.pin, sim->keys[0]->client, {{1}}};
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
    struct sim *sim = cluster_with_key(get_u8(&in) % KEY_KIND_COUNT);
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
    enum fuzz_key kind;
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
    put_u8(&input, recording->kind);
    put_u8(&input, packet->from == SIM_OUTSIDER   ? recording->outsider
                   : message.kind == KIND_REQUEST ? PEER_ASKING
                                                  : PEER_REPLYING);
    put_u16(&input, (unsigned)packet->bytes.len);
    put_span(&input, buffer_span(&packet->bytes));
    fuzz_seed(&input);
    return true;
}

static void record_a_life(enum fuzz_key kind)
{
    struct error err;
    struct recording recording = {.kind = kind, .outsider = CLIENT};
    struct sim *sim = cluster_with_key(kind);
    struct sim_key *key = sim->keys[0];
    sim->network.tamper = record;
    sim->network.tamper_context = &recording;
    (void)sim_signs(sim, key, node_bit(1) | node_bit(2));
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
    if (kind == KEY_EC)
        (void)sim_generate(sim, 2, 2, &err);
    fuzz_cluster_free(sim);
}

void fuzz_make_seeds(void)
{
    record_a_life(KEY_T_RSA);
    record_a_life(KEY_EC);
}
