/*
 * What is known about a cluster's nodes: the newest roster, their addresses and which are well. It
 * holds nothing of any key, and threads share it. A node that fails is avoided until a probe finds
 * it well, but it is still asked when the others are not enough.
 */
#pragma once

#include "base/clock.h"
#include "combiner/trust.h"
#include "config/key_file.h"
#include "link/endpoints.h"

#include <pthread.h>

struct node_status {
    struct endpoints endpoints;
    bool is_named;        /* its address has a host name */
    millis look_up_after; /* the pause after the last look-up */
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
    bool is_outage;       /* the last operation timed out on silent nodes */
    millis stall_paid_at; /* see patience.h */
    double answer_time;   /* a moving average of each operation's quickest answer, in ms */
    bool has_answers;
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
    bool is_outage;
    millis stall_paid_at;
};

/* How long to avoid a node that has failed again after this backoff, or after 0. */
millis backoff_after(millis backoff);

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

/* The hash of the newest policy. False while the roster of that policy is still to be taken. */
bool node_health_policy(struct node_health *health, struct id *hash);
/* Takes the file's roster if it is newer, and its addresses. The file must be of the same trust. */
void node_health_add_file(struct node_health *health, const struct key_file *file);
/* The same from another record of the cluster, whose newest policy is this one's. */
void node_health_absorb(struct node_health *health, struct node_health *other);

/* The addresses to dial, perhaps none. Returns whether a look-up could find others. */
bool node_health_locate(struct node_health *health, unsigned node, struct endpoints *endpoints);
/* Whether the node has a host name and the last look-up is long enough ago. It counts as one. */
bool node_health_claim_look_up(struct node_health *health, unsigned node, millis now);
/* Takes what a look-up of `address` found, perhaps nothing. True if that has a new address. */
bool node_health_note_look_up(struct node_health *health, unsigned node, const char *address,
                              const struct endpoints *found, millis now);

void node_health_note_failure(struct node_health *health, unsigned node, bool unreachable,
                              millis now);
void node_health_note_probe_passed(struct node_health *health, unsigned node);
void node_health_note_result(struct node_health *health, node_set helped);
void node_health_note_outage(struct node_health *health, bool is_outage);
void node_health_note_stall(struct node_health *health, millis paid_at);

/* The provider cannot log, so the next requests name the liars to the nodes, which can. */
void node_health_accuse(struct node_health *health, node_set liars);
/* The signers of a bad ECDSA signature and of a good one. Either may be empty. */
void node_health_note_signers(struct node_health *health, node_set wrong, node_set right);

/* Returns the new average. */
millis node_health_note_answer_time(struct node_health *health, millis time);
