/*
 * How long finished batches are kept. One dies with its epoch, on expiry, when it is used up, when
 * a fellow signer restarts or its link breaks, or to make room for its leader's newer ones.
 */
#ifndef HERMES_NODE_PRESIGN_BATCH_LIFETIME_H
#define HERMES_NODE_PRESIGN_BATCH_LIFETIME_H

#include "node/keyring.h"
#include "node/node.h"

/* Takes the batch over. */
void batch_store(struct node *node, struct node_key *key, struct batch *batch);
/* The other signers may have noticed nothing, so the next hint to each of them tells it. */
void batches_signer_lost(struct node *node, unsigned signer);
/* Such a hint has come. Otherwise a leader would go on giving out tickets that cannot work. */
void batches_peer_lost_signers(struct node *node, unsigned peer, node_set lost);
void batches_expire(struct node *node, struct node_key *key);

#endif
