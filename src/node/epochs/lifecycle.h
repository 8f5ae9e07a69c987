/*
 * The life of an epoch on a node: staged on disk, adopted once a poll finds a quorum holding it,
 * and erased once a higher one is adopted. There is no commit message and no abort.
 */
#ifndef HERMES_NODE_EPOCHS_LIFECYCLE_H
#define HERMES_NODE_EPOCHS_LIFECYCLE_H

#include "node/host.h"
#include "protocol/epoch_rules.h"

#define STAGED_EPOCHS_MAX 32

/* The share must have been checked. Succeeds without a write if the epoch is already held. */
MUST_USE bool epoch_stage(struct node *node, struct node_key *key, struct record *record,
                          struct span share, struct error *err);
/* It holds as many epochs above its adopted one as it is willing to. */
bool staging_is_full(const struct node *node, const struct node_key *key);
/* Among these peers and this node. */
struct support epoch_support(const struct node *node, const struct node_key *key, node_set peers,
                             const struct id *epoch_id);
/* A record that this node holds, has adopted or has fetched. */
struct record *key_find_record(const struct node_key *key, const struct id *epoch_id);

MUST_USE bool lifecycle_serve_fetch(struct node *node, struct inbound_request *call,
                                    struct error *err);
MUST_USE bool lifecycle_take_record(struct node *node, struct message *reply, struct error *err);
void lifecycle_tick(struct node *node);

#endif
