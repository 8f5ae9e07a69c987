/*
 * One operation's traffic with the nodes: dialling, checking pins, probing, sending questions and
 * waiting for replies. What to ask, and whom, is up to its caller. It runs inside the fork gate.
 */
#ifndef HERMES_COMBINER_OPERATION_H
#define HERMES_COMBINER_OPERATION_H

#include "combiner/link_pool.h"
#include "combiner/node_health.h"
#include "crypto/ecdsa/verify.h"
#include "hermes/combiner.h"
#include "protocol/message.h"
#include "protocol/use_message.h"

struct combiner {
    struct key_file file;
    struct public_key key;
    struct ec_verifier verifier; /* if it is an EC key */
    struct combiner_options options;
    SSL_CTX *tls;
    struct routes routes;
    struct link_pool pool;
};

/* Gets each reply to exchange_ask. Returning false fails that node. */
typedef bool exchange_listener(void *context, unsigned node, const struct use_reply *reply,
                               struct error *err);

struct exchange {
    struct combiner *combiner;
    struct link_set *links;
    struct node_snapshot advice;
    exchange_listener *listener;
    void *context;

    millis now;
    millis started;
    millis hedge;           /* the option, or longer while all nodes are slow */
    millis quickest_answer; /* NEVER before there is one */
    node_set asked;         /* a reply is due */
    node_set replied;       /* at least once */
    node_set failed;        /* given up on, for this operation */
    node_set over_rate;     /* those of them that refused for the rate, and may yet lend a use */
    node_set borrowing;     /* are asked to lend one */
    node_set kept; /* the link is older than the operation, so it may be dead without notice */
    bool troubled; /* a node that was thought well has failed or is not ready */
    millis not_before[NODE_SLOTS];
    struct error why[NODE_SLOTS]; /* the last thing that went wrong with each node */
};

/* On the heap, since an asynchronous job has a small stack. */
struct exchange *exchange_begin(struct combiner *combiner, exchange_listener *listener,
                                void *context, struct error *err);
void exchange_end(struct exchange *exchange);

/* The nodes of the newest roster. */
node_set exchange_nodes(const struct exchange *exchange);
/* Those that it has not given up on. */
node_set exchange_alive(const struct exchange *exchange);
/* Dials those of these nodes that have no link, and probes avoided ones whose time has come. */
void exchange_connect(struct exchange *exchange, node_set wanted);
/* The nodes that can be asked now. */
node_set exchange_ready(const struct exchange *exchange);
/* Fills in what every request has in common. */
void exchange_ask(struct exchange *exchange, unsigned node, struct use_request *use);
/*
 * Takes back nodes in `over_rate`, to ask them for a use that they have not earned yet. Only the
 * operation that the first of its nodes has answered may do so. That node then picks the winners
 * for all processes with this key file, and the others lend no faster than they earn.
 */
void exchange_borrow(struct exchange *exchange, node_set nodes);
/* Asks a ready node for a newer roster. It is ready again once it has answered. */
void exchange_offer_roster(struct exchange *exchange, unsigned node);
/* When to give up. `promising` says that the nodes seem to be back after an outage. */
millis exchange_deadline(const struct exchange *exchange, bool promising);
/* Waits until something happens or the time comes, and handles what arrived. */
void exchange_wait(struct exchange *exchange, millis until);
/* The first `count` of the nodes, in an order that turns with every operation. */
node_set exchange_pick(const struct exchange *exchange, node_set nodes, unsigned count);

#endif
