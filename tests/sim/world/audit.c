#include "world/actors.h"

#include "crypto/ecdsa/sign.h"
#include "node/presign/stock.h"
#include "node/runs/run.h"
#include "protocol/attachment.h"

#include <stdlib.h>
#include <string.h>

struct spent_r {
    struct spent_r *older;
    uint8_t r[SCALAR_MAX_LEN];
    struct id batch;
    unsigned position;
    node_set answered;
};

static struct spent_r *enter(struct audit *audit, struct span r, const struct ticket *ticket)
{
    struct spent_r **newest = &audit->newest[r.data[r.len - 1]];
    for (struct spent_r *known = *newest; known != NULL; known = known->older) {
        if (memcmp(known->r, r.data, r.len) == 0)
            return known;
    }
    struct spent_r *spent = sim_allocate(sizeof(*spent));
    *spent =
        (struct spent_r){.older = *newest, .batch = ticket->batch, .position = ticket->position};
    memcpy(spent->r, r.data, r.len);
    return *newest = spent;
}

/* The highest that any of the key's epochs has had. */
static unsigned threshold_of(const struct sim *sim, const struct id *key_id)
{
    unsigned threshold = 0;
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL; at = at->older) {
        if (id_equal(&at->record->key.id, key_id) && at->record->epoch.threshold > threshold)
            threshold = at->record->epoch.threshold;
    }
    return threshold;
}

/* A commitment stands in for r. */
static void audit_nonce(struct sim_host *host, const struct frost_list *list)
{
    const struct frost_commitment *own = frost_entry(list, host->index);
    struct spent_r *spent = enter(&host->sim->audit, SPAN_OF(own->hiding), &(struct ticket){0});
    if (spent->answered != 0)
        sim_fail(host->sim, "n%u answers twice with one nonce", host->index);
    spent->answered = node_bit(host->index);
    host->sim->audit.answers++;
}

void audit_answer(struct sim_host *host, struct span request, struct span reply)
{
    struct sim *sim = host->sim;
    struct message asked;
    struct message answered;
    struct use_request use;
    struct use_reply answer;
    struct error err;
    if (!message_parse(request, &asked, &err) || !message_parse(reply, &answered, &err) ||
        answered.kind != KIND_REPLY)
        return;
    if (asked.type == MESSAGE_USE_AS)
        get_attachment(&asked.body, &(struct attachment){0});
    get_use_request(&asked.body, &use);
    get_use_reply(&answered.body, &answer);
    if (use.request.operation == OPERATION_SIGN_ED25519 && answer.answer_count > 0)
        audit_nonce(host, &use.frost.list);
    if (use.request.operation != OPERATION_SIGN_ECDSA || answer.redeemed.len == 0)
        return;

    struct span r = {answer.redeemed.data, answer.redeemed.len / 2};
    struct spent_r *spent = enter(&sim->audit, r, &use.ticket);
    if (!id_equal(&spent->batch, &use.ticket.batch) || spent->position != use.ticket.position)
        sim_fail(sim, AUDIT_R_REPEATS ": n%u gives it for a second ticket", host->index);
    if (set_has(spent->answered, host->index))
        sim_fail(sim, AUDIT_ANSWERED_TWICE " by n%u", host->index);
    spent->answered |= node_bit(host->index);
    if (set_size(spent->answered) > threshold_of(sim, &use.key_id))
        sim_fail(sim, AUDIT_R_REPEATS ": nodes %#x all answer for it", spent->answered);
    sim->audit.answers++;
}

static void check_runs(struct sim_host *host)
{
    unsigned runs[NODE_SLOTS] = {0};
    unsigned in_flight[NODE_SLOTS] = {0};
    const struct run *run = NULL;
    LIST_FOREACH (run, &host->node->runs.active, in_node) {
        unsigned leader = run->descriptor.initiator;
        if (run->descriptor.kind == RUN_PRESIGN && run->state.len > 0 &&
            (++runs[leader] > AUDIT_RUNS_MAX ||
             (in_flight[leader] += run->descriptor.batch_size) > AUDIT_IN_FLIGHT_MAX))
            sim_fail(host->sim, AUDIT_PILES_UP ": n%u is in %u runs of n%u", host->index,
                     runs[leader], leader);
    }
}

static void check_stock(struct sim_host *host, const struct node_key *key,
                        size_t bytes[static NODE_SLOTS])
{
    unsigned batches[NODE_SLOTS] = {0};
    const struct batch *batch = NULL;
    TAILQ_FOREACH (batch, &stock_of(key)->batches, in_stock) {
        unsigned leader = batch->leader;
        if (++batches[leader] > AUDIT_BATCHES_PER_KEY_MAX ||
            (bytes[leader] += batch->size * presignature_len(batch->curve)) > AUDIT_STOCK_BYTES_MAX)
            sim_fail(host->sim, AUDIT_PILES_UP ": n%u has %u batches of n%u", host->index,
                     batches[leader], leader);
        if (!set_has(batch->signers, host->index))
            sim_fail(host->sim, "n%u keeps a batch that it does not sign for", host->index);
    }
}

void audit_bounds(struct sim_host *host)
{
    size_t bytes[NODE_SLOTS] = {0};
    check_runs(host);
    for (size_t row = 0; row < host->node->ring.items.count; row++) {
        const struct config_item *item = host->node->ring.items.rows[row];
        if (item->key != NULL && stock_of(item->key) != NULL &&
            !TAILQ_EMPTY(&stock_of(item->key)->batches))
            check_stock(host, item->key, bytes);
    }
}

void audit_free(struct audit *audit)
{
    for (size_t i = 0; i < COUNT_OF(audit->newest); i++) {
        for (struct spent_r *spent = audit->newest[i], *older = NULL; spent != NULL;
             spent = older) {
            older = spent->older;
            free(spent);
        }
    }
}
