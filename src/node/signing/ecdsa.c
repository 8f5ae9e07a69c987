#include "crypto/ecdsa/sign.h"
#include "node/presign/batch_run.h"
#include "node/presign/refill.h"
#include "node/signing/ticket_queue.h"
#include "node/signing/use_job.h"

static void issue(struct use_job *job, struct node_key *key)
{
    struct stock *stock = stock_of(key);
    struct ticket *ticket = &job->reply.ticket;
    *ticket = stock_issue(key, job->use.avoid | stock->lagging);
    if (ticket->signers == 0)
        *ticket = stock_issue(key, job->use.avoid);
    job->unused->tickets += ticket->signers != 0;
    job->wakes_node = stock->slack == 0 && !stock->refill_due;
    stock->refill_due |= job->wakes_node;
}

static struct use_purpose purpose(const struct use_request *use)
{
    bool redeems = use->ticket.signers != 0;
    return (struct use_purpose){redeems ? "sign" : "ticket", "sign", RIGHT_SIGN, redeems};
}

static bool take(struct use_job *job, struct node_key *key, struct error *err)
{
    const struct use_request *use = &job->use;
    bool redeems = use->ticket.signers != 0;
    stock_note_demand(stock_of(key), job->now);
    if (redeems)
        job->curve = stock_redeem(key, &use->ticket, &job->secrets[0]);
    job->unused->tickets -= job->curve != NULL && job->unused->tickets > 0;
    if (!use->wants_ticket)
        return true;
    if (!unused_tickets_allow_more(job->unused, job->now))
        return redeems ||
               FAIL(err, ERROR_BUSY, "this key file takes tickets and does not use them");
    issue(job, key);
    job->is_deferred = !redeems && job->reply.ticket.signers == 0;
    return true;
}

static void compute(struct use_job *const jobs[], size_t count)
{
    for (size_t n = 0; n < count; n++) {
        struct use_job *job = jobs[n];
        if (job->curve != NULL && !ecdsa_answer(job->curve, buffer_span(&job->secrets[0]),
                                                job->use.request.input, &job->values[0]))
            job->ok = FAIL_MEMORY(&job->err);
        job->reply.redeemed = buffer_span(&job->values[0]);
    }
}

static void tick(struct node *node)
{
    ticket_queue_tick(node);
    refill_tick(node);
}

const struct signer_ops ecdsa_signer = {
    .purpose = purpose,
    .take = take,
    .compute = compute,
    .state_new = stock_new,
    .state_free = stock_free,
    .run_kind = RUN_PRESIGN,
    .protocol = &presign_protocol,
    .defer = ticket_queue_add,
    .tick = tick,
    .stop = ticket_queue_free,
    .peers_lost = batches_drop_lost,
    .delays_adoption = refill_delays_adoption,
    .count_tickets = stock_count_tickets,
};
