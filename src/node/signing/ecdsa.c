/* Issuing and redeeming tickets, and waiting for one. See "Tickets" in docs/protocols.md. */
#include "crypto/ecdsa/sign.h"
#include "node/peers/distance.h"
#include "node/presign/batch_run.h"
#include "node/presign/handover.h"
#include "node/presign/refill.h"
#include "node/presign/reserve.h"
#include "node/presign/schedule.h"
#include "node/roles.h"
#include "node/signing/use_job.h"

#include <limits.h>
#include <stdlib.h>

#define WAITERS_MAX 8192
#define WAITERS_PER_CLIENT_MAX 2048
/* While a batch is on its way, a request waits for it this much longer than TICKET_WAIT. */
#define WAIT_ROUND_TRIPS 5
#define WAIT_MAX 2000

static void issue(struct use_job *job, struct node_key *key)
{
    struct stock *stock = stock_of(key);
    struct ticket *ticket = &job->reply.ticket;
    *ticket = stock_issue(key, job->use.avoid | stock->index->lagging);
    if (ticket->signers == 0)
        *ticket = stock_issue(key, job->use.avoid);
    job->unused->tickets += ticket->signers != 0;
    if (stock->slack == 0 && stock->line != LINE_ROOM && stock->line != LINE_RETRY) {
        stock_line_up(stock, LINE_DUE);
        stock->slack = UINT_MAX; /* one call is enough */
        job->wakes_node = true;
    }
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
    struct stock *stock = stock_of(key);
    job->wakes_node = stock_keep_up(stock, job->now);
    stock->wanted_until = stock->in_use_until;
    if (redeems)
        job->curve = stock_redeem(key, &use->ticket, &job->secrets[0]);
    job->unused->tickets -= job->curve != NULL && job->unused->tickets > 0;
    bool may_issue = use->wants_ticket && unused_tickets_allow_more(job->unused, job->now);
    if (may_issue)
        issue(job, key);
    job->wakes_node |=
        reserve_note_use(stock, job->curve != NULL, job->reply.ticket.signers != 0, job->now);
    if (!may_issue)
        return redeems || !use->wants_ticket ||
               FAIL(err, ERROR_BUSY, "this key file takes tickets and does not use them");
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

static bool has_room_for(const struct ticket_queue *waiting, const struct id *pin)
{
    unsigned own = 0;
    const struct waiter *waiter = NULL;
    if (waiting->count < WAITERS_PER_CLIENT_MAX)
        return true;
    TAILQ_FOREACH (waiter, &waiting->waiters, in_line)
        own += id_compare_var(&waiter->pin, pin) == 0;
    return own < WAITERS_PER_CLIENT_MAX && waiting->count < WAITERS_MAX;
}

static bool defer(struct node *node, struct inbound_request *call, struct use_request *use,
                  struct error *err)
{
    reader_require(&call->message.body, use->wants_ticket && use->ticket.signers == 0);
    if (!message_done(&call->message, err))
        return false;
    if (!has_room_for(&node->ticket_queue, &call->pin))
        return FAIL(err, ERROR_BUSY, "too many requests are waiting for presignatures");
    struct waiter *waiter = malloc(sizeof(*waiter));
    if (waiter == NULL)
        return FAIL_MEMORY(err);
    use->request = (struct request){.operation = use->request.operation};
    *waiter = (struct waiter){.link = call->link,
                              .pin = call->pin,
                              .request = {.type = call->message.type, .tag = call->message.tag},
                              .use = *use,
                              .since = node->now,
                              .until = node->now + TICKET_WAIT,
                              .seen_news = node->ring.stocks.news - 1};
    TAILQ_INSERT_TAIL(&node->ticket_queue.waiters, waiter, in_line);
    node->ticket_queue.count++;
    call->unanswered = true;
    struct node_key *key = keyring_key(&node->ring, &use->key_id);
    if (key != NULL && stock_of(key) != NULL) {
        stock_of(key)->refill.waiting++;
        refill_note_shortage(node, key, use->avoid);
    }
    return true;
}

static bool is_stock_empty(struct node *node, const struct node_key *key)
{
    keyring_lock(&node->ring);
    bool is_empty = stock_count_tickets(key) == 0;
    keyring_unlock(&node->ring);
    return is_empty;
}

/* A client that only wants other signers does better to ask another leader. */
static bool has_waited_enough(struct node *node, const struct node_key *key, struct waiter *waiter)
{
    millis most = earliest(TICKET_WAIT + WAIT_ROUND_TRIPS * mesh_round_trip(node), WAIT_MAX);
    if (node->now >= waiter->until && is_stock_empty(node, key) && refill_is_under_way(node, key))
        waiter->until = earliest(node->now + TICKET_WAIT, waiter->since + most);
    return node_is_due(node, waiter->until);
}

/* False if it must go on waiting. The last try takes a ticket with any signers. */
static bool answer(struct node *node, struct waiter *waiter, struct buffer *reply)
{
    struct error why;
    struct use_job job;
    if (waiter->seen_news == node->ring.stocks.news && !node_is_due(node, waiter->until))
        return false;
    waiter->seen_news = node->ring.stocks.news;
    const struct node_key *key = keyring_key(&node->ring, &waiter->use.key_id);
    struct stock *stock = key != NULL ? stock_of(key) : NULL;
    error_set(&why, ERROR_NO_STOCK, "its stock is empty, and presigning is slow or failing");
    bool is_last_try = stock == NULL || !refill_is_possible(node, key, &why) ||
                       has_waited_enough(node, key, waiter);
    if (is_last_try)
        waiter->use.avoid = 0;
    use_job_begin(&job, &node->ring, waiter->link, &waiter->pin, &waiter->request, &waiter->use,
                  node->now);
    job.speaks_v1 = true; /* if not, it gets the roster when it redeems the ticket */
    use_job_compute(&node->ring, &job, 1);
    if (job.is_deferred && is_last_try) {
        job.ok = false;
        job.err = why;
        /* The audit line of this refusal has a client only if the peer has a key file. */
        if (keyring_role(&node->ring, &waiter->pin) != ROLE_CLIENT)
            job.client_name[0] = '\0';
    }
    if (use_job_end(&job, &node->ring, reply) == USE_DEFERRED)
        return false;
    if (stock != NULL)
        stock->refill.waiting -= stock->refill.waiting > 0;
    return true;
}

static void tick(struct node *node)
{
    struct ticket_queue *waiting = &node->ticket_queue;
    for (struct waiter *waiter = TAILQ_FIRST(&waiting->waiters), *next = NULL; waiter != NULL;
         waiter = next) {
        struct buffer reply = {0};
        next = TAILQ_NEXT(waiter, in_line);
        if (!answer(node, waiter, &reply))
            continue;
        node_send(node, waiter->link, &reply);
        TAILQ_REMOVE(&waiting->waiters, waiter, in_line);
        waiting->count--;
        free(waiter);
    }
    schedule_tick(node);
}

static void stop(struct node *node)
{
    struct ticket_queue *waiting = &node->ticket_queue;
    for (struct waiter *waiter = TAILQ_FIRST(&waiting->waiters), *next = NULL; waiter != NULL;
         waiter = next) {
        next = TAILQ_NEXT(waiter, in_line);
        free(waiter);
    }
}

const struct signer_ops ecdsa_signer = {
    .purpose = purpose,
    .take = take,
    .compute = compute,
    .is_quick = true,
    .state_new = stock_new,
    .state_free = stock_free,
    .run_kind = RUN_PRESIGN,
    .protocol = &presign_protocol,
    .defer = defer,
    .tick = tick,
    .stop = stop,
    .peers_lost = batches_drop_lost,
    .delays_adoption = handover_delays_adoption,
    .count_tickets = stock_count_tickets,
    .time_left = reserve_time_left,
};
