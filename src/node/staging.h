/* Staging an epoch, and finding who holds which. See "Epochs" in docs/protocols.md. */
#pragma once

#include "node/state.h"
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

typedef bool record_test(const struct node *node, const struct node_key *key,
                         const struct record *record);
/* The highest known record that passes the test and is not below the adopted one, or NULL. */
struct record *key_highest_record(const struct node *node, const struct node_key *key,
                                  record_test *suits);
/* What this node says of the key in a poll. */
void put_own_epochs(struct buffer *out, const struct node *node, const struct node_key *key);

/* How many members a reshare of this epoch needs under this roster. */
unsigned reshare_quorum(const struct epoch *parent, const struct roster *roster);
