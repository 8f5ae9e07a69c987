/* Clients that asked for a ticket while the stock was empty, oldest first. */
#ifndef HERMES_NODE_PRESIGN_TICKET_QUEUE_H
#define HERMES_NODE_PRESIGN_TICKET_QUEUE_H

#include "node/node.h"

#include <sys/queue.h>

struct waiter;
struct call;

struct waiting {
    TAILQ_HEAD(, waiter) waiters;
    unsigned count;
};

/* For a MESSAGE_USE request that service_end has left unanswered. */
MUST_USE bool waiting_serve(struct node *node, struct call *call, struct error *err);
bool waiting_has_key(const struct node *node, const struct id *key_id);
void waiting_tick(struct node *node);
void waiting_free(struct waiting *waiting);

#endif
