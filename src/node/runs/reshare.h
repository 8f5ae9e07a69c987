/*
 * A member's part in a reshare. Round 1 carries the deltas. Where every member commits to its own
 * share (D-RSA), round 2 carries those commitments. It ends with the new epoch staged.
 */
#ifndef HERMES_NODE_RUNS_RESHARE_H
#define HERMES_NODE_RUNS_RESHARE_H

#include "node/runs/run.h"

extern const struct run_protocol reshare_protocol;

/* How many members a reshare of this epoch needs under this roster. */
unsigned reshare_quorum(const struct epoch *parent, const struct roster *roster);

#endif
