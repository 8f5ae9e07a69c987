/* Requests for a ticket that wait for a batch. See "Tickets" in docs/protocols.md. */
#ifndef HERMES_NODE_SIGNING_TICKET_QUEUE_H
#define HERMES_NODE_SIGNING_TICKET_QUEUE_H

#include "node/state.h"

/* For a MESSAGE_USE request that a worker has deferred. */
MUST_USE bool ticket_queue_add(struct node *node, struct inbound_request *call,
                               struct use_request *use, struct error *err);
void ticket_queue_tick(struct node *node);
void ticket_queue_free(struct node *node);

#endif
