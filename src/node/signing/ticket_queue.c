#include "node/signing/ticket_queue.h"

#include "node/presign/refill.h"
#include "node/signing/use_job.h"

#include <stdlib.h>

#define WAITERS_MAX 4096
#define WAITERS_PER_CLIENT_MAX 256
/* A combiner's link carries one request at a time, so it is not held up for long. It asks again. */
#define WAIT_MAX 200

static bool has_room_for(const struct ticket_queue *waiting, const struct id *pin)
{
    unsigned own = 0;
    const struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &waiting->waiters, in_line)
        own += id_compare(&waiter->pin, pin) == 0;
    return own < WAITERS_PER_CLIENT_MAX && waiting->count < WAITERS_MAX;
}

bool ticket_queue_add(struct node *node, struct inbound_request *call, struct use_request *use,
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
                              .until = node->now + WAIT_MAX};
    TAILQ_INSERT_TAIL(&node->ticket_queue.waiters, waiter, in_line);
    node->ticket_queue.count++;
    call->unanswered = true;
    struct node_key *key = keyring_key(&node->ring, &use->key_id);
    if (key != NULL && stock_of(key) != NULL)
        refill_note_shortage(node, key, use->avoid);
    return true;
}

/* False if it must go on waiting. The last try takes a ticket with any signers. */
static bool answer(struct node *node, struct waiter *waiter, struct buffer *reply)
{
    struct error why;
    struct use_job job;
    const struct node_key *key = keyring_key(&node->ring, &waiter->use.key_id);
    error_set(&why, ERROR_NO_STOCK, "its stock is empty, and presigning is slow or failing");
    bool is_last_try =
        key == NULL || !refill_is_possible(node, key, &why) || node_is_due(node, waiter->until);
    if (is_last_try)
        waiter->use.avoid = 0;
    use_job_begin(&job, &node->ring, &waiter->pin, &waiter->request, &waiter->use, node->now);
    use_job_compute(&node->ring, &job, 1);
    if (job.is_deferred && is_last_try) {
        job.ok = false;
        job.err = why;
        /* The audit line of this refusal has a client only if the peer has a key file. */
        if (id_equal(&waiter->pin, &node->ring.admin))
            job.client_name[0] = '\0';
    }
    return use_job_end(&job, &node->ring, reply) != USE_DEFERRED;
}

void ticket_queue_tick(struct node *node)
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
}

void ticket_queue_free(struct node *node)
{
    struct ticket_queue *waiting = &node->ticket_queue;
    for (struct waiter *waiter = TAILQ_FIRST(&waiting->waiters), *next = NULL; waiter != NULL;
         waiter = next) {
        next = TAILQ_NEXT(waiter, in_line);
        free(waiter);
    }
}
