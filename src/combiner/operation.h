/* One signature or decryption in flight, and the steps that all key types take with the nodes. */
#pragma once

#include "combiner/link_set.h"

struct key_operation {
    struct combiner_key *key;
    struct link_set *links; /* NULL until it is submitted */
    TAILQ_ENTRY(key_operation) in_line;
    void *owner; /* the driver's */
    struct request request;
    struct buffer request_bytes; /* what `request` points into */
    bool asks_all;               /* it goes on after a result, until every node has been tried */
    bool is_paused;              /* no thread is blocked while it waits */
    void *state;                 /* the key type's own */

    millis submitted;
    bool is_in_flight;
    millis started;              /* when it got a place in flight */
    struct node_snapshot health; /* taken then */
    unsigned threshold;          /* likewise */
    uint32_t turn;               /* likewise */
    millis hedge;                /* the link set's longest since then */
    millis usual_hedge;          /* likewise */
    millis quickest_answer;      /* NEVER before there is one */
    millis wake_at;
    node_set asked;         /* a reply is due */
    node_set heard;         /* have answered or refused */
    node_set replied;       /* have answered */
    node_set failed;        /* given up on, for this operation */
    node_set refused;       /* those of them that may well serve other key files */
    node_set revoked;       /* those of them that say that the key file or the key has ended */
    node_set denied;        /* those of them that do not know the key file, or deny it this use */
    node_set over_rate;     /* those of them that refused for the rate, and may yet lend a use */
    node_set borrowing;     /* are asked to lend one */
    node_set old_links;     /* older than the operation, so they may have died unnoticed */
    node_set redialled;     /* closed an open link under it, and got a second one */
    node_set busy;          /* have refused as busy */
    node_set probed;        /* are not ready for it while a probe is out */
    node_set without_stock; /* refused a ticket at once, so they cannot presign */
    node_set replaced;      /* by a new roster meanwhile, so their index must bear no blame */
    node_set asked_for_policies;
    bool saw_failure; /* a node that was thought well has failed or is not ready */
    struct sent_request *sent[NODE_SLOTS]; /* of the nodes in `asked` */
    millis asked_at[NODE_SLOTS];
    millis not_before[NODE_SLOTS];
    unsigned busy_refusals[NODE_SLOTS];
    unsigned sheds[NODE_SLOTS];
    struct error why[NODE_SLOTS]; /* the last thing that went wrong with each node */

    bool is_over;
    bool timed_out;
    struct error err; /* ERROR_NONE if `result` is good */
    struct buffer result;
};

/* The nodes of the newest roster. */
node_set operation_nodes(const struct key_operation *op);
/* Those that it has not given up on. */
node_set operation_alive(const struct key_operation *op);
/* Those that it can ask now. */
node_set operation_ready(const struct key_operation *op);
/* The first `count` of the nodes, starting one node further with every operation. */
node_set operation_pick(const struct key_operation *op, node_set nodes, unsigned count);
/* The same, but nodes with fewer requests out go first. */
node_set operation_pick_idle(const struct key_operation *op, node_set nodes, unsigned count);
/* Whether the first nodes have failed or had their time, so that all should be asked. */
bool operation_should_widen(const struct key_operation *op, node_set well);
/*
 * Until an answer has been timed, the handshakes tell how far away the nodes are. With too short a
 * hedge every signer seems late, and attempts without it only add to the work.
 */
void operation_allow_for_distance(struct key_operation *op);

/* Dials those of these nodes that have no link, and probes avoided ones whose time has come. */
void operation_connect(struct key_operation *op, node_set wanted);
/* Asks a ready node for a newer roster. It is ready again once it has answered. */
void operation_probe(struct key_operation *op, unsigned node);
/*
 * For when the roster may be what stands in the way. Asks the nodes that may have a newer one for
 * the policies that verify it, once each. The operation should then wait for
 * operation_expects_nodes.
 */
void operation_seek_roster(struct key_operation *op);
/* Whether a policy or a look-up is on its way that could give it nodes to ask. */
bool operation_expects_nodes(const struct key_operation *op);
/* Fills in what every request has in common. */
void operation_ask(struct key_operation *op, unsigned node, struct use_request *use);
/* Later requests tell the nodes of these, if there are any. */
void operation_accuse(const struct key_operation *op, node_set liars);
/*
 * Asks nodes in `over_rate` again, for a use that the client has not earned yet. An operation may
 * do so only once the lowest of its nodes has answered. That node thus decides which requests get
 * through, for all processes with this key file.
 */
void operation_borrow(struct key_operation *op, node_set nodes);
/* Returns `wake` or the end of its patience, whichever is earlier, or NEVER once that has come. */
millis operation_wait(struct key_operation *op, millis wake, millis patience);
