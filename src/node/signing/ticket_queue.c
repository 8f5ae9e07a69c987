#include "node/signing/ticket_queue.h"

#include "node/host.h"
#include "node/signing/use_job.h"

#include <stdlib.h>

#define WAITERS_MAX 4096
#define WAITERS_PER_CLIENT_MAX 256
/* A combiner's link carries one request at a time, so it is not held up for long. It asks again. */
#define WAIT_MAX 200

struct waiter {
    TAILQ_ENTRY(waiter) in_line;
    link_id link;
    struct id pin;
    struct message request; /* only its header */
    struct use_request use; /* without its spans */
    millis until;
};

static bool has_room_for(const struct ticket_queue *waiting, const struct id *pin)
{
    unsigned own = 0;
    const struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &waiting->waiters, in_line)
        own += id_compare(&waiter->pin, pin) == 0;
    return own < WAITERS_PER_CLIENT_MAX && waiting->count < WAITERS_MAX;
}

bool ticket_queue_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    struct use_request use;
    get_use_request(&call->message.body, &use);
    reader_require(&call->message.body, use.wants_ticket && use.ticket.signers == 0);
    if (!message_done(&call->message, err))
        return false;
    if (!has_room_for(&node->ticket_queue, &call->pin))
        return FAIL(err, ERROR_BUSY, "too many requests are waiting for presignatures");
    struct waiter *waiter = malloc(sizeof(*waiter));
    if (waiter == NULL)
        return FAIL_MEMORY(err);
    use.request = (struct request){.operation = use.request.operation};
    *waiter = (struct waiter){.link = call->link,
                              .pin = call->pin,
                              .request = {.type = call->message.type, .tag = call->message.tag},
                              .use = use,
                              .until = node->now + WAIT_MAX};
    TAILQ_INSERT_TAIL(&node->ticket_queue.waiters, waiter, in_line);
    node->ticket_queue.count++;
    call->unanswered = true;
    struct node_key *key = keyring_key(&node->ring, &use.key_id);
    if (key != NULL)
        refill_note_shortage(node, key, use.avoid);
    return true;
}

bool ticket_queue_has_key(const struct node *node, const struct id *key_id)
{
    const struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &node->ticket_queue.waiters, in_line) {
        if (id_compare(&waiter->use.key_id, key_id) == 0)
            return true;
    }
    return false;
}

static void refuse(struct node *node, const struct waiter *waiter, const struct node_key *key,
                   const struct error *why, struct buffer *reply)
{
    const struct config_item *item = table_find(&node->ring.items, &waiter->pin);
    char peer[PEER_NAME_SIZE];
    keyring_describe(&node->ring, &waiter->pin, peer);
    keyring_report(&node->ring,
                   &(struct node_event){
                       EVENT_REFUSAL,
                       .key = key != NULL ? key->entry.name : NULL,
                       .client = item != NULL && item->client != NULL ? item->client->name : NULL,
                       .operation = "ticket",
                       .peer = peer,
                       .peer_pin = &waiter->pin,
                       .error = why,
                   });
    put_refusal(reply, &waiter->request, why);
}

/* In the end any ticket is better than none. */
static void answer(struct node *node, struct waiter *waiter, struct buffer *reply)
{
    struct error why;
    struct error refusal;
    const struct node_key *key = keyring_key(&node->ring, &waiter->use.key_id);
    error_set(&why, ERROR_NO_STOCK, "its stock is empty, and presigning is slow or failing");
    bool is_last_try =
        key == NULL || !refill_is_possible(node, key, &why) || node_is_due(node, waiter->until);
    if (is_last_try)
        waiter->use.avoid = 0;
    if (service_answer(&node->ring, &waiter->pin, &waiter->request, &waiter->use, node->now, reply,
                       &refusal) &&
        reply->len == 0 && is_last_try)
        refuse(node, waiter, key, &why, reply);
}

void ticket_queue_tick(struct node *node)
{
    struct ticket_queue *waiting = &node->ticket_queue;
    for (struct waiter *waiter = TAILQ_FIRST(&waiting->waiters), *next = NULL; waiter != NULL;
         waiter = next) {
        struct buffer reply = {0};
        next = TAILQ_NEXT(waiter, in_line);
        answer(node, waiter, &reply);
        if (reply.len == 0 && !reply.failed)
            continue;
        node_send(node, waiter->link, &reply);
        TAILQ_REMOVE(&waiting->waiters, waiter, in_line);
        waiting->count--;
        free(waiter);
    }
}

void ticket_queue_free(struct ticket_queue *waiting)
{
    for (struct waiter *waiter = TAILQ_FIRST(&waiting->waiters), *next = NULL; waiter != NULL;
         waiter = next) {
        next = TAILQ_NEXT(waiter, in_line);
        free(waiter);
    }
}
