/*
 * What all threads of a combiner know about the nodes: the newest roster, where its names lead and
 * who is well. A node that fails is avoided until a probe finds it well, but it is never evicted:
 * it is still asked when the others are not enough. Call these from inside the fork gate.
 */
#ifndef HERMES_COMBINER_NODE_HEALTH_H
#define HERMES_COMBINER_NODE_HEALTH_H

#include "base/clock.h"
#include "config/key_file.h"
#include "link/endpoints.h"

#include <pthread.h>

struct route {
    struct endpoints endpoints;
    millis resolve_at; /* NEVER while the addresses work */
    millis resolve_pause_ends;
    millis probe_at;
    millis backoff;
};

struct routes {
    pthread_mutex_t lock;
    struct id admin;
    struct entry *roster_entry;
    struct roster roster;
    struct route route[NODE_SLOTS];
    node_set avoided;
    unsigned threshold;   /* of the last epoch that gave a result */
    millis timed_out_at;  /* when the last operation ended, if it timed out; else NEVER */
    double answer_time;   /* a moving average of each operation's quickest answer, in ms */
    node_set unexplained; /* signers of the last bad ECDSA signature, and of no good one since */
    node_set accused;
    unsigned accusations_left; /* operations that are still to tell the nodes */
};

/* A snapshot for one operation. */
struct node_snapshot {
    node_set avoided;
    node_set to_probe;
    millis answer_time;
    node_set accused;
    unsigned threshold;
    millis timed_out_at;
};

MUST_USE bool routes_init(struct routes *routes, const struct key_file *file, struct error *err);
void routes_destroy(struct routes *routes);

struct node_snapshot routes_advise(struct routes *routes, millis now);
/* Brings a copy of the roster up to date. Returns the nodes that changed. */
node_set routes_copy_roster(struct routes *routes, struct roster *copy);
void routes_put_roster(struct routes *routes, struct buffer *out);
MUST_USE bool routes_offer_roster(struct routes *routes, struct span offered, struct error *err);
/* Looks the node's name up again if its addresses have failed. */
void routes_locate(struct routes *routes, unsigned node, struct endpoints *endpoints);

void routes_note_failure(struct routes *routes, unsigned node, bool unreachable, millis now);
void routes_note_probe_passed(struct routes *routes, unsigned node);
void routes_note_result(struct routes *routes, node_set helped, unsigned threshold);
void routes_note_no_result(struct routes *routes, bool timed_out, millis now);

/* A guest cannot log, so the next requests tell the nodes, who can. */
void routes_accuse(struct routes *routes, node_set liars);
/* The signers of a bad ECDSA signature and of a good one. Either may be empty. */
void routes_note_signers(struct routes *routes, node_set wrong, node_set right);

void routes_note_answer_time(struct routes *routes, millis time);

#endif
