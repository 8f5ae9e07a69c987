/* Polls: in rounds, a node asks all the others for their config and for the epochs they hold. */
#ifndef HERMES_NODE_CONFIG_GOSSIP_H
#define HERMES_NODE_CONFIG_GOSSIP_H

#include "node/node.h"
#include "protocol/message.h"

struct peer_poll {
    struct cursor cursor;
    uint32_t tag;
    bool awaited;
    uint64_t asked_in_round;
    millis asked_at;
    bool can_write;
};

struct polling {
    uint64_t round;
    uint64_t finished_round;
    millis round_started_at;
    millis round_ends_at;
    bool has_redialled; /* this round has given its silent peers a second chance */
    bool wanted;        /* start another round as soon as this one ends */
    node_set waiting;   /* the round ends when these have answered, or are taken to be silent */
    node_set silent;    /* they missed a round, so later rounds do not wait for them */
    node_set fresh;     /* they have answered in this round: only their reports count */
    node_set reachable; /* they have answered in this round or the one before */
    node_set ever_answered;
    struct peer_poll peer[NODE_SLOTS];
};

struct inbound_request;

void poll_soon(struct node *node);

void poll_peer_connected(struct node *node, unsigned peer);
void poll_peer_lost(struct node *node, unsigned peer);
/* Also drops what the peer has reported. */
void poll_forget(struct node *node, unsigned peer);

MUST_USE bool poll_serve(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool poll_take_page(struct node *node, unsigned index, struct message *reply,
                             struct error *err);
void poll_tick(struct node *node);

#endif
