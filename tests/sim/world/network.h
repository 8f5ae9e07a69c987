/* The links of a simulated cluster. Each delivers in order, whatever else happens to it. */
#pragma once

#include "node/node.h"
#include "protocol/message.h"

/* In the place of a node's index: the admin, cron, a client or a stranger. */
#define SIM_OUTSIDER 0U

struct sim;
struct sim_host;

/* A message on its way. */
struct sim_packet {
    unsigned from;
    unsigned to;
    link_id link; /* the sender's name for it */
    struct buffer bytes;
    millis delay; /* which also holds up what follows on the link */
};

/* One request from an outsider, on a link of its own. The simulation owns it. */
struct sim_call {
    link_id link;
    bool closed;
    unsigned reply_count;
    struct buffer replies; /* as blobs */
};

struct sim_network {
    /* Sees every message as it is sent, and may change it. False drops it. */
    bool (*tamper)(struct sim *sim, struct sim_packet *packet);
    void *tamper_context;

    /* Faults: all zero for none. The chances are per mille, for each message. */
    unsigned drops;
    unsigned duplicates;
    unsigned stalls; /* of up to 3 s */
    unsigned breaks; /* of the whole link */
    millis latency;  /* one way; a new link takes two round trips */
    unsigned jitter; /* in milliseconds, also between an event and a node's next tick */
    node_set unreachable[NODE_SLOTS]; /* from each node: all that it sends them vanishes */

    struct link_end **ends;
    size_t end_count;
    TAILQ_HEAD(arrival_queue, arrival) arrivals;
};

/* Cuts these nodes off from the others. Outsiders still reach all. 0 mends the network. */
void sim_partition(struct sim *sim, node_set side);
/* Sends a whole message unseen by the tamper hook. The hook may call it, and so may a test. */
void sim_inject(struct sim *sim, link_id link, struct span message);
/* The link that `from` has dialled to `to` and knows to be open, or 0. */
link_id sim_dialled_link(const struct sim *sim, unsigned from, unsigned to);
/* What TLS would export at either end of the link. */
struct id sim_exporter(link_id link);
void sim_break_link(struct sim *sim, link_id link);

/* Dials the node as the owner of `pin` and sends one request. It takes no step. */
struct sim_call *sim_call(struct sim *sim, const struct id *pin, unsigned node,
                          enum message_type type, struct span body);
/* Steps until the first reply. False for a refusal, a closed link or silence. */
bool sim_await(struct sim *sim, struct sim_call *call, struct message *reply, struct error *err);
void sim_hang_up(struct sim *sim, struct sim_call *call);

/* For sim.c. */
struct node_network network_of_host(struct sim_host *host);
millis network_next_arrival(const struct sim *sim);
/* Returns the host that took it, if any did. */
struct sim_host *network_deliver_next(struct sim *sim);
void network_drop_host(struct sim *sim, unsigned index, bool tells_peers);
void network_free(struct sim_network *network);
