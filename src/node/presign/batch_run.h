/*
 * A member's part in making a batch of presignatures. Rounds 1 to 6 are the arithmetic's, and in
 * round 7 the signers tell the leader that they have the batch. The leader's round 1 to each signer
 * starts with the tickets' tags.
 */
#ifndef HERMES_NODE_PRESIGN_BATCH_RUN_H
#define HERMES_NODE_PRESIGN_BATCH_RUN_H

#include "node/runs/run.h"

/* What one leader may have under way, over all keys. It bounds every member's memory. */
#define PRESIGN_RUNS_MAX 16
#define PRESIGN_IN_FLIGHT_MAX 512

extern const struct run_protocol presign_protocol;

/* Whether a leader's runs here leave room for this many more, with `tolerance` times the limits. */
bool presign_has_room(const struct node *node, unsigned leader, unsigned count, unsigned tolerance);

#endif
