/*
 * The attempts at one Ed25519 signature, and what they show of the nodes. An attempt sends one list
 * of commitments to its k signers. frost_gather.c decides when to start one.
 */
#pragma once

#include "combiner/operation.h"

struct frost_attempt;

/* Starts as {0} but for `op`. */
struct frost_attempts {
    struct key_operation *op;
    struct frost_attempt *open; /* newest first */
    unsigned count;             /* started so far */
    millis last_started;
    millis slowest_reply;

    node_set heard; /* have sent a commitment and their epochs, which are below */
    struct buffer held[NODE_SLOTS];
    node_set fresh; /* that commitment is still unused */
    struct frost_commitment next[NODE_SLOTS];

    bool epochs_differ; /* so further attempts name one */
    /* How often each did not sign, and had no excuse that a reshare explains. */
    unsigned setbacks[NODE_SLOTS];
    node_set wrong;     /* they lied */
    node_set right;     /* they signed a signature that verifies; op->result is the first */
    struct epoch epoch; /* the highest that has given one */
    bool out_of_memory;
};

/* Those that can be asked now and of which it has an unused commitment. */
node_set frost_able_nodes(const struct frost_attempts *attempts);
/* Those with more than `most` setbacks. */
node_set frost_unreliable_nodes(const struct frost_attempts *attempts, unsigned most);
void frost_ask_for_commitment(struct frost_attempts *attempts, unsigned node);
/* The signers must be able. A zero id leaves the epoch to them. */
void frost_start(struct frost_attempts *attempts, node_set signers, const struct id *epoch_id);
MUST_USE bool frost_take_reply(struct frost_attempts *attempts, unsigned node,
                               const struct use_reply *reply, struct error *err);
/*
 * Call it first in every step. It closes the attempts that can come to nothing, and sends what the
 * others need. Returns until when one of them is worth waiting for, or NEVER.
 */
millis frost_review(struct frost_attempts *attempts);
/* Whether a signer that has refused for the rate is yet to be asked to lend a use. */
bool frost_may_borrow(const struct frost_attempts *attempts);
/* Leaves the unused commitments to later operations. */
void frost_return_commitments(struct frost_attempts *attempts);
void frost_attempts_free(struct frost_attempts *attempts);
