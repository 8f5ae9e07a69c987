/* Clients that asked for a ticket while the stock was empty, oldest first. */
#ifndef HERMES_NODE_SIGNING_TICKET_QUEUE_H
#define HERMES_NODE_SIGNING_TICKET_QUEUE_H

#include "node/node.h"

#include <sys/queue.h>

struct waiter;
struct inbound_request;

struct ticket_queue {
    TAILQ_HEAD(, waiter) waiters;
    unsigned count;
};

/* For a MESSAGE_USE request that service_end has left unanswered. */
MUST_USE bool ticket_queue_serve(struct node *node, struct inbound_request *call,
                                 struct error *err);
bool ticket_queue_has_key(const struct node *node, const struct id *key_id);
void ticket_queue_tick(struct node *node);
void ticket_queue_free(struct ticket_queue *waiting);

#endif
