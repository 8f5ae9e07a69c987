/*
 * A node is stranded if it has adopted an epoch that too few nodes still hold, as when most were
 * restored from snapshots. It never goes back: the holders of an older epoch reshare that into one
 * that outranks its own, and it heals. See "Stranded nodes" in docs/protocols.md.
 */
#pragma once

#include "node/state.h"

struct stranded {
    node_set nodes;
    uint64_t number; /* with which a child of the parent outranks all that they have */
};

/* The reachable peers that are stranded above this epoch, by their last reports. */
struct stranded stranded_above(const struct node *node, const struct node_key *key,
                               const struct record *parent);
/* How many members a reshare past them needs. */
unsigned stranded_quorum(const struct node *node, const struct node_key *key,
                         const struct record *parent);
/* A member's own check of a reshare that names its number. */
MUST_USE bool stranded_admit(const struct node *node, const struct node_key *key,
                             const struct record *parent, node_set members, uint64_t number,
                             struct error *err);
