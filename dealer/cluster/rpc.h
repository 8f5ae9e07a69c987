/* The dealer's links: it sends requests to any number of nodes, then waits for all the replies. */
#pragma once

#include "base/clock.h"
#include "base/node_set.h"
#include "config/entry.h"
#include "link/link.h"
#include "protocol/message.h"

struct callee {
    struct link *link;
    unsigned addresses_left; /* not yet given up on, when this link was dialled */
    bool is_opening;         /* the handshake counts as an outstanding reply */
    unsigned outstanding;
    unsigned keep_alives; /* sent, and their replies not yet read */
    millis opened_at;
    millis heard_at;
    millis sent_at;
    millis round_trip; /* of the link's first request, which needs no work; 0 until then */
    struct error why;  /* its last refusal, or why its link was dropped */
};

/* Set the first four and leave the rest zero. */
struct calls {
    SSL_CTX *tls;
    struct entry *const *roster_entry; /* the newest, which is offered to keep a link open */
    void (*greet)(void *context, unsigned node); /* sends a new link's first request */
    void *greet_context;
    struct callee node[NODE_SLOTS];
};

/* Reads a reply, and may send more. False, with the reason, counts as that node's refusal. */
typedef bool reply_handler(void *context, unsigned node, struct message *reply, struct error *err);

/* The next calls_collect waits for the handshake, and for the reply to the greeting. */
void calls_dial(struct calls *calls, unsigned node, const char *address);
void calls_hang_up(struct calls *calls, unsigned node);
/* The nodes that have a link. */
node_set calls_linked(const struct calls *calls);
/* The time that suits near nodes, plus this many round trips to the most distant linked one. */
millis calls_patience(const struct calls *calls, millis near, unsigned round_trips);
void calls_send(struct calls *calls, node_set nodes, enum message_type type,
                const struct buffer *body);
/* For a handler: the request that was just answered has a further reply. */
void calls_expect_another(struct calls *calls, unsigned node);
/*
 * Returns the nodes that granted all that they were asked. One that is silent for `patience` loses
 * its link, unless it has another address to try. Without a handler, replies must be empty.
 * Meanwhile it keeps the other links from going idle, so that they keep their locks.
 */
node_set calls_collect(struct calls *calls, reply_handler *handler, void *context, millis patience);
