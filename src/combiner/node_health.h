/*
 * What is known about a cluster's nodes: the newest roster, their addresses and which are well. It
 * holds nothing of any key, and threads share it. A node that fails is avoided until a probe finds
 * it well, but it is still asked when the others are not enough.
 */
#pragma once

#include "base/clock.h"
#include "combiner/trust.h"
#include "link/endpoints.h"

#include <pthread.h>

struct node_status {
    struct endpoints endpoints;
    millis resolve_at; /* NEVER while the addresses work */
    millis resolve_pause_ends;
    millis probe_at;
    millis backoff;
};

struct node_health {
    pthread_mutex_t lock;
    struct trust trust;
    struct roster roster; /* the one that `node` describes, and between calls also trust's */
    struct id roster_hash;
    struct node_status node[NODE_SLOTS];
    node_set avoided;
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
    millis timed_out_at;
};

MUST_USE bool node_health_init(struct node_health *health, const struct credentials *credentials,
                               struct error *err);
void node_health_destroy(struct node_health *health);

struct node_snapshot node_health_snapshot(struct node_health *health, millis now);
/* Brings a copy of the roster, and of its hash, up to date. Returns the nodes that changed. */
node_set node_health_copy_roster(struct node_health *health, struct roster *copy, struct id *hash);
/* For a node that knows no policies. If it could not read the roster, an empty blob and false. */
bool node_health_put_roster(struct node_health *health, struct buffer *out);
/* The body of a MESSAGE_POLICY. Returns the version that it states. */
uint64_t node_health_put_exchange(struct node_health *health, bool with_roster, struct buffer *out);
/* As in trust.h. `version` is the policy's afterwards. */
MUST_USE bool node_health_offer_roster(struct node_health *health, struct span offered,
                                       bool *is_foreign, struct error *err);
MUST_USE bool node_health_take_exchange(struct node_health *health,
                                        const struct policy_exchange *theirs, uint64_t *version,
                                        struct error *err);

/* Gives the node's addresses. False if they have failed, and its name is due for a look-up. */
MUST_USE bool node_health_locate(struct node_health *health, unsigned node, millis now,
                                 struct endpoints *endpoints);
/* Takes what a look-up of `address` found, perhaps nothing, and replaces it by what to dial. */
void node_health_note_look_up(struct node_health *health, unsigned node, const char *address,
                              struct endpoints *endpoints, millis duration, millis now);

void node_health_note_failure(struct node_health *health, unsigned node, bool unreachable,
                              millis now);
void node_health_note_probe_passed(struct node_health *health, unsigned node);
void node_health_note_result(struct node_health *health, node_set helped);
void node_health_note_no_result(struct node_health *health, bool timed_out, millis now);

/* The provider cannot log, so the next requests name the liars to the nodes, which can. */
void node_health_accuse(struct node_health *health, node_set liars);
/* The signers of a bad ECDSA signature and of a good one. Either may be empty. */
void node_health_note_signers(struct node_health *health, node_set wrong, node_set right);

void node_health_note_answer_time(struct node_health *health, millis time);
