/* The inside of a node, shared by the files that make up its state machine. */
#ifndef HERMES_NODE_HOST_H
#define HERMES_NODE_HOST_H

#include "node/admin.h"
#include "node/epochs/reshare_leader.h"
#include "node/config/gossip.h"
#include "node/peers/mesh.h"
#include "node/peers/suspects.h"
#include "node/signing/ticket_queue.h"
#include "node/runs/donations.h"
#include "node/runs/keygen.h"
#include "node/runs/run.h"

struct node {
    struct node_network network;
    struct node_storage storage;
    struct keyring ring;
    unsigned self;
    struct id pin;
    struct id boot;
    unsigned protection;

    millis now;
    millis date_offset; /* Unix time minus `now` */
    millis wake_at;
    bool started;
    millis started_at;

    bool write_failed; /* it stages nothing new until a trial write succeeds */
    millis retry_writes_at;

    struct mesh mesh;
    struct polling polling;
    struct admin_lock admin_lock;
    struct deal_link deal_links[DEAL_LINKS_MAX];
    struct runs runs;
    node_set last_donors; /* of the last heal that worked */
    struct passes passes;
    struct keygen keygen;
    struct ticket_queue ticket_queue;
    struct suspects suspects;
    struct donation_tally donations[NODE_SLOTS];
};

/* A request from a peer whose role allows it. */
struct inbound_request {
    link_id link;
    struct id pin;
    enum role role;
    unsigned node; /* the sender's index, if it is a node */
    struct message message;
    struct buffer reply; /* starts with the header */
    bool unanswered;     /* the request gets no reply, or gets it later */
};

void node_log(struct node *node, enum log_level level, const char *format, ...) PRINTF_LIKE(3, 4);
/* Frees the message. */
void node_send(struct node *node, link_id link, struct buffer *message);
/* True once the time has come. Until then it makes sure of a tick at that time. */
bool node_is_due(struct node *node, millis time);
/* Asks for another tick at once. */
void node_wake_now(struct node *node);
/* The peer has restarted or its link has broken, which ends all presigning with it. */
void node_peer_broke(struct node *node, unsigned index);
/* The other nodes of the newest roster, or none if this node is no longer in it. */
node_set node_peers(const struct node *node);
const char *node_name(const struct node *node, unsigned index);

#endif
