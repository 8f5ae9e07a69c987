/*
 * A member's part in a reshare. Round 1 carries the deltas. Where every member commits to its own
 * share (D-RSA), round 2 carries those commitments. It ends with the new epoch staged. See
 * "Resharing" in docs/protocols.md.
 */
#pragma once

#include "node/runs/run.h"

/* For reshare_protocol, to which the leader adds its own part. */
bool reshare_begin(struct node *node, struct node_key *key, struct run *run, struct error *err);
node_set reshare_senders(const struct node *node, const struct run *run, unsigned round);
bool reshare_step(struct node *node, struct node_key *key, struct run *run, struct error *err);
