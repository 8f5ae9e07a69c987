/* A liar is a real node whose messages are rewritten. It sees every disk, as no real one could. */
#include "random_runs/storm.h"

#include "crypto/share_ops.h"
#include "node/runs/run.h"

enum lie {
    LIE_REPORT = 1,
    LIE_EQUIVOCATE = 2,
    LIE_GARBLE = 4,
    LIE_WITHHOLD = 8,
    ALL_LIES = 15
};

#define CLAIMS_MAX 6

/* It claims some of the newest epochs on any disk, and to have adopted the first of them. */
static void put_false_epochs(const struct sim *sim, const struct id *key_id, struct buffer *out)
{
    const struct epoch *claims[CLAIMS_MAX] = {0};
    unsigned count = 0;
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL && count < CLAIMS_MAX;
         at = at->older) {
        if (at->holders != 0 && id_equal(&at->record->key.id, key_id) && !rng_one_in(4))
            claims[count++] = &at->record->epoch;
    }
    put_peer_epochs_header(out, claims[0], 0, false);
    for (unsigned i = 0; i < count; i++)
        put_epoch(out, claims[i]);
}

/* A later item of a page replaces an earlier one. */
static void report_falsely(struct storm *storm, struct sim_packet *packet)
{
    const struct sim *sim = storm->sim;
    for (unsigned i = 0; i < sim->key_count; i++) {
        const struct node_key *key = sim_node_key(sim, packet->from, sim->keys[i]);
        if (key == NULL)
            continue;
        struct buffer peer_epochs = {0};
        put_false_epochs(sim, &key->entry.id, &peer_epochs);
        put_blob(&packet->bytes, key->item->entry->encoded);
        put_nested(&packet->bytes, &peer_epochs);
        storm->tally[TALLY_FALSE_REPORTS]++;
    }
}

static const struct record *find_record(const struct sim *sim, const struct id *epoch_id)
{
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL; at = at->older) {
        if (id_equal(&at->record->epoch.id, epoch_id))
            return at->record;
    }
    return NULL;
}

/* The receiver gets a well-formed delta of its own, and so stages an epoch that nobody else has. */
static void equivocate(struct storm *storm, struct sim_packet *packet, struct reader *body)
{
    struct descriptor descriptor;
    struct error err;
    if (!descriptor_decode(&descriptor, get_blob(body), &err) || descriptor.kind != RUN_RESHARE ||
        get_u8(body) != 1)
        return;
    const struct record *parent = find_record(storm->sim, &descriptor.epoch_id);
    if (parent == NULL)
        return;
    struct sharing sharing = record_sharing(parent);
    struct buffer deltas[NODE_SLOTS] = {0};
    sharing.members = descriptor.members;
    if (share_ops_of(parent->epoch.scheme)->draw_deltas(&sharing, packet->from, deltas)) {
        buffer_truncate(&packet->bytes, packet->bytes.len - body->rest.len);
        put_span(&packet->bytes, buffer_span(&deltas[packet->to]));
        storm->tally[TALLY_EQUIVOCATIONS]++;
    }
    FOR_EACH_NODE (i, ALL_NODES)
        buffer_free(&deltas[i]);
}

static bool tells(const struct storm *storm, enum lie lie, unsigned one_in)
{
    return (storm->lies & lie) != 0 && rng_one_in(one_in);
}

static bool rewrite(struct sim *sim, struct sim_packet *packet)
{
    struct storm *storm = sim->network.tamper_context;
    struct message message;
    struct error err;
    if (!set_has(sim->ledger.liars, packet->from) ||
        !message_parse(buffer_span(&packet->bytes), &message, &err))
        return true;
    bool carries_value = message.type == MESSAGE_RUN || message.type == MESSAGE_USE ||
                         message.type == MESSAGE_USE_AS;
    if (message.type == MESSAGE_POLL && message.kind == KIND_REPLY && tells(storm, LIE_REPORT, 1))
        report_falsely(storm, packet);
    if (message.type == MESSAGE_RUN && tells(storm, LIE_EQUIVOCATE, 4))
        equivocate(storm, packet, &message.body);
    if (tells(storm, LIE_GARBLE, carries_value ? 6 : 50))
        rng_garble(&packet->bytes);
    return !(carries_value && tells(storm, LIE_WITHHOLD, 6));
}

void liar_install(struct storm *storm, node_set liars)
{
    struct sim *sim = storm->sim;
    storm->lies = rng_between(1, ALL_LIES);
    sim->ledger.liars = liars;
    sim->network.tamper = rewrite;
    sim->network.tamper_context = storm;
    sim_trace(sim, "the liars are %#x and their lies %#x", liars, storm->lies);
}
