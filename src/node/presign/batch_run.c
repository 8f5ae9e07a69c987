#include "node/presign/batch_run.h"

#include "crypto/ecdsa/presign.h"
#include "crypto/random.h"
#include "node/peers/suspects.h"
#include "node/presign/refill.h"

#define ROUND_READY (PRESIGN_ROUNDS + 1)
/* Where in run->kept. */
#define TAGS 0
#define PRESIGNATURES 1

static struct presigning *state_of(const struct run *run)
{
    return (void *)run->state.data;
}

static bool is_leader(const struct node *node, const struct run *run)
{
    return run->descriptor.initiator == node->self;
}

/* A member may still be in runs that the leader has left, so it allows twice as much. */
static bool admit(const struct node *node, const struct node_key *key, const struct run *run,
                  const struct batch_plan *plan, struct error *err)
{
    const struct epoch *epoch = &run->record->epoch;
    if (stock_of(key) == NULL)
        return FAIL(err, ERROR_UNSUPPORTED, "%s keys have no presignatures", epoch->scheme->name);
    if (!batch_plan_check(plan, err))
        return false;
    if (plan->count > BATCH_MAX || !set_has(plan->signers, run->descriptor.initiator) ||
        !set_within(plan->members, epoch->eligible))
        return FAIL(err, ERROR_MALFORMED, "the batch's size, leader or members are not allowed");
    return refill_has_room(node, run->descriptor.initiator, plan->count, 2) ||
           FAIL(err, ERROR_BUSY, "its leader has too many batches under way");
}

/* Sends and frees a round's output. */
static void send_round(struct node *node, struct run *run, unsigned round,
                       struct buffer out[static NODE_SLOTS])
{
    node_set receivers = presign_receivers(&state_of(run)->plan, round);
    if (out[PRESIGN_TO_ALL].len > 0) {
        run_send(node, run, receivers, round, buffer_span(&out[PRESIGN_TO_ALL]));
    } else {
        FOR_EACH_NODE (i, receivers)
            run_send(node, run, node_bit(i), round, buffer_span(&out[i]));
    }
    for (size_t i = 0; i < NODE_SLOTS; i++)
        buffer_free(&out[i]);
}

static bool draw_tags(const struct batch_plan *plan, struct buffer out[static NODE_SLOTS],
                      struct error *err)
{
    uint8_t tags[BATCH_MAX * TICKET_TAG_LEN];
    size_t len = (size_t)plan->count * TICKET_TAG_LEN;
    if (!random_bytes(tags, len))
        return FAIL_RANDOM(err);
    FOR_EACH_NODE (i, plan->signers)
        put_bytes(&out[i], tags, len);
    return true;
}

static bool begin(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    const struct descriptor *descriptor = &run->descriptor;
    if (!run_take_share(key, run, err))
        return false;
    const struct batch_plan plan = {run->record->public_key.curve, run->record->epoch.threshold,
                                    descriptor->members, descriptor->signers,
                                    descriptor->batch_size};
    struct buffer out[NODE_SLOTS] = {0};
    if (!admit(node, key, run, &plan, err) ||
        (buffer_extend(&run->state, presigning_size(&plan)) == NULL && !FAIL_MEMORY(err)) ||
        (is_leader(node, run) && !draw_tags(&plan, out, err)) ||
        !presign_begin(state_of(run), &plan, node->self, buffer_span(&run->share), out, err))
        return false;
    buffer_free(&run->share);
    send_round(node, run, 1, out);
    if (descriptor->for_clients)
        refill_note_peer_demand(node, key);
    return true;
}

static node_set senders(const struct node *node, const struct run *run, unsigned round)
{
    const struct descriptor *descriptor = &run->descriptor;
    if (round == ROUND_READY)
        return is_leader(node, run) ? descriptor->signers & ~node_bit(node->self) : 0;
    return round < PRESIGN_ROUNDS || set_has(descriptor->signers, node->self) ? descriptor->members
                                                                              : 0;
}

static bool store_batch(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    const struct descriptor *descriptor = &run->descriptor;
    const struct batch header = {
        .id = run->id,
        .epoch = run->record->epoch,
        .curve = run->record->public_key.curve,
        .leader = descriptor->initiator,
        .signers = descriptor->signers,
        .size = descriptor->batch_size,
        .unissued = is_leader(node, run) ? descriptor->batch_size : 0,
        .made_at = node->now,
    };
    struct batch *batch =
        batch_new(&header, buffer_span(&run->kept[TAGS]), buffer_span(&run->kept[PRESIGNATURES]));
    if (batch == NULL)
        return FAIL_MEMORY(err);
    if (!batch_store(node, key, batch, err))
        return false;
    if (is_leader(node, run))
        refill_batch_made(node, key, run);
    else
        run_send(node, run, node_bit(descriptor->initiator), ROUND_READY, NO_BYTES);
    run->done = true;
    return true;
}

static bool take_tags(struct run *run, struct span *from_leader, struct error *err)
{
    struct reader in = reader_of(*from_leader);
    put_span(&run->kept[TAGS], get_span(&in, (size_t)run->descriptor.batch_size * TICKET_TAG_LEN));
    *from_leader = get_rest(&in);
    return !run->kept[TAGS].failed || FAIL_MEMORY(err);
}

static bool compute(struct node *node, struct run *run, struct error *err)
{
    struct span in[NODE_SLOTS];
    struct buffer out[NODE_SLOTS] = {0};
    bool signs = set_has(run->descriptor.signers, node->self);
    run_spans(run->inbox[run->round], in);
    if (run->round == PRESIGN_ROUNDS)
        return presign_finish(state_of(run), in, &run->kept[PRESIGNATURES], err);
    if ((run->round == 1 && signs && !take_tags(run, &in[run->descriptor.initiator], err)) ||
        !presign_step(state_of(run), run->round, in, out, err))
        return false;
    send_round(node, run, run->round + 1, out);
    run->done = !signs && run->round + 1 == PRESIGN_ROUNDS;
    return true;
}

static bool step(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    if (run->round == ROUND_READY)
        return store_batch(node, key, run, err);
    if (!compute(node, run, err)) {
        suspects_add(node, state_of(run)->malformed, "it sent a malformed presigning message");
        return false;
    }
    FOR_EACH_NODE (i, run->descriptor.members)
        buffer_free(&run->inbox[run->round][i]);
    if (run->round == PRESIGN_ROUNDS)
        wipe(run->state.data, run->state.len);
    return true;
}

const struct run_protocol presign_protocol = {
    .name = "batch of presignatures",
    /* Round 1 to a signer is the longest. */
    .payload_max = SCALAR_MAX_LEN + BATCH_MAX * (TICKET_TAG_LEN + 6 * SCALAR_MAX_LEN),
    .is_frequent = true,
    .begin = begin,
    .senders = senders,
    .step = step,
    .failed = refill_batch_failed,
};
