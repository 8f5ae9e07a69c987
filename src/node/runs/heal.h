/*
 * A node that lacks an epoch gets its share from k donors, who learn nothing. Round 1 carries the
 * donors' pads to each other, and round 2 their padded donations to that node.
 * See "Healing" in docs/protocols.md.
 */
#pragma once

#include "node/runs/run.h"

extern const struct run_protocol heal_protocol;

/* After a poll: starts a heal if the key needs one and may have one. */
void heal_if_needed(struct node *node, struct node_key *key);
