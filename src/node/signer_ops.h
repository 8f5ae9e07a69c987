/* What differs between key types on a node. The table in node.c has one row for each. */
#pragma once

#include "base/clock.h"
#include "protocol/epoch_record.h"
#include "protocol/message.h"
#include "protocol/run_message.h"
#include "protocol/use_message.h"

struct inbound_request;
struct keyring;
struct node;
struct node_key;
struct use_job;

struct use_purpose {
    const char *name; /* in the audit log */
    const char *verb; /* in a refusal */
    unsigned right;
    bool uses_share; /* only these count against a rate limit */
};

/* All but the first three may be NULL. Those three run on any thread, the rest on the node's. */
struct signer_ops {
    struct use_purpose (*purpose)(const struct use_request *use);
    /* Takes what the job needs from the key, while the keyring is locked. */
    bool (*take)(struct use_job *job, struct node_key *key, struct error *err);
    /* Computes several jobs together, without the lock. It clears `ok` in any that fails. */
    void (*compute)(struct use_job *const jobs[], size_t count);
    bool is_quick;  /* `compute` takes less time than waking another thread */
    bool has_lanes; /* it takes less time for each job if it gets many at once */

    void *(*state_new)(struct keyring *ring, struct node_key *key);
    void (*state_free)(void *state);
    /* It runs with the keyring locked, before any other thread can see the share. */
    void (*holds_new_epoch)(struct node_key *key);
    enum run_kind run_kind; /* a kind of run that only this key type has, or 0 */
    const struct run_protocol *protocol;
    /* Takes a request that `take` has deferred, and answers it from `tick`. */
    bool (*defer)(struct node *node, struct inbound_request *call, struct use_request *use,
                  struct error *err);
    void (*tick)(struct node *node);
    void (*stop)(struct node *node);
    /* `witness`, which may be this node, has lost its link to these nodes or seen them restart. */
    void (*peers_lost)(struct node *node, unsigned witness, node_set lost);
    bool (*delays_adoption)(struct node *node, const struct node_key *key,
                            const struct record *record);
    /* For the metrics. Call it with the keyring locked. */
    unsigned (*count_tickets)(const struct node_key *key);
    /* Likewise. How long the key signs without one node; negative if the question is void. */
    millis (*time_left)(const struct node_key *key, millis now);
};
