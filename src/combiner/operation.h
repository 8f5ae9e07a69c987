/* One signature or decryption in flight, and the steps that all key types take with the nodes. */
#pragma once

#include "combiner/link_set.h"
#include "crypto/ecdsa/verify.h"

/* What the core needs of a key file. Threads share it. */
struct combiner_key {
    const struct key_entry *entry;
    unsigned rights;
    struct public_key public_key;
    struct ec_verifier verifier; /* if it is an EC key */
    atomic_uint threshold;       /* of the last epoch that gave a result */
};

/*
 * What one operation on a key leaves for the next. A session serves one operation at a time, and
 * any number of sessions, of any keys of the cluster, share a link set.
 */
struct key_session {
    struct combiner_key *key;
    struct link_set *links;
    uint32_t turn;                     /* random at first; says which nodes are asked first */
    bool used;                         /* an operation has ended */
    struct ticket tickets[NODE_SLOTS]; /* for ECDSA, by leader */
    node_set out_of_stock;             /* they had no ticket to give */
};

struct key_operation {
    struct key_session *session;
    struct link_set *links; /* the session's */
    TAILQ_ENTRY(key_operation) in_flight;
    struct request request;
    bool asks_all; /* it goes on after a result, until every node has been tried */
    void *state;   /* the key type's own */

    struct node_snapshot health; /* taken at the start */
    unsigned threshold;          /* likewise */
    millis started;
    millis hedge;           /* the option, or longer while all nodes are slow */
    millis quickest_answer; /* NEVER before there is one */
    millis wake_at;
    node_set asked;     /* a reply is due */
    node_set replied;   /* at least once */
    node_set failed;    /* given up on, for this operation */
    node_set over_rate; /* those of them that refused for the rate, and may yet lend a use */
    node_set borrowing; /* are asked to lend one */
    node_set old_links; /* older than the operation, so they may have died unnoticed */
    node_set asked_for_policies;
    bool saw_failure; /* a node that was thought well has failed or is not ready */
    millis asked_at[NODE_SLOTS];
    millis not_before[NODE_SLOTS];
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
/* Whether the first nodes have failed or had their time, so that all should be asked. */
bool operation_should_widen(const struct key_operation *op, node_set well);

/* Dials those of these nodes that have no link, and probes avoided ones whose time has come. */
void operation_connect(struct key_operation *op, node_set wanted);
/* Asks a ready node for a newer roster. It is ready again once it has answered. */
void operation_probe(struct key_operation *op, unsigned node);
/*
 * For when the roster may be what stands in the way. Asks the nodes that may have a newer one for
 * the policies that verify it, once each. The operation should then wait for policy_sync_pending.
 */
void operation_seek_roster(struct key_operation *op);
/* Fills in what every request has in common. */
void operation_ask(struct key_operation *op, unsigned node, struct use_request *use);
/*
 * Asks nodes in `over_rate` again, for a use that the client has not earned yet. An operation may
 * do so only once the lowest of its nodes has answered. That node thus decides which requests get
 * through, for all processes with this key file.
 */
void operation_borrow(struct key_operation *op, node_set nodes);
/*
 * Returns `wake` or the deadline, whichever is earlier, or NEVER if the operation has timed out.
 * During an outage the deadline is short, unless `nodes_seem_back`.
 */
millis operation_wait(struct key_operation *op, millis wake, bool nodes_seem_back);
