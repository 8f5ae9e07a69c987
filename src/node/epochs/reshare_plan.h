/* Choosing the epoch to reshare and its members. See "Passes" in docs/protocols.md. */
#pragma once

#include "node/state.h"

struct reshare_plan {
    const struct record *parent; /* the highest that a quorum of willing nodes hold, or NULL */
    node_set members;
    bool may_improve;  /* a reachable node is still catching up */
    node_set stranded; /* the nodes that have adopted an epoch above the parent, and cannot heal */
    uint64_t number;   /* for the descriptor */
};

/* With `prefers_ordinary`, it ignores stranded nodes if there is a quorum without them. */
struct reshare_plan reshare_plan_choose(const struct node *node, const struct node_key *key,
                                        bool prefers_ordinary);
/* Whether a reshare would free a stranded node, and this node is the one to lead it. */
bool reshare_plan_is_owed(const struct node *node, const struct node_key *key);
/* Why there is no parent, node by node. */
void reshare_plan_explain(const struct node *node, const struct node_key *key, struct error *err);

/* The reachable nodes that hold the epoch and have this node's roster and key entry. */
node_set informed_holders(const struct node *node, const struct node_key *key,
                          const struct record *record);

/*
 * The fewest members whose absence ends every dispute, the blamed rather than those who blame.
 * None if that takes more than `most`.
 */
node_set disputes_cover(const struct disputes *disputes, node_set members, unsigned most);
