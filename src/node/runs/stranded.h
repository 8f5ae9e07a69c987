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
/*
 * The number with which an ordinary reshare outranks the skips that reachable nodes have staged, so
 * that they are erased. It is 0 if the parent's plus 1 will do.
 */
uint64_t stranded_number_above_staged(const struct node *node, const struct node_key *key,
                                      const struct record *parent, bool may_waive);
/* Without the admin's permit, a node holds one unadopted epoch that fewer than Q members made. */
MUST_USE bool stranded_check_room(const struct node *node, const struct node_key *key,
                                  const struct record *parent, node_set members, struct error *err);
/* A member's own check of a reshare that names its number. */
MUST_USE bool stranded_admit(const struct node *node, const struct node_key *key,
                             const struct record *parent, node_set members, uint64_t number,
                             struct error *err);
