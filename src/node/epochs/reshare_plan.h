/* A leader's choice of the epoch to reshare, and of its members, from the last poll. */
#ifndef HERMES_NODE_EPOCHS_RESHARE_PLAN_H
#define HERMES_NODE_EPOCHS_RESHARE_PLAN_H

#include "node/host.h"

struct parent_choice {
    const struct record *parent; /* the highest that a quorum of willing nodes hold, or NULL */
    node_set members;
    bool may_improve; /* a reachable node is still catching up */
};

struct parent_choice parent_choose(const struct node *node, const struct node_key *key);
/* Why there is no parent, node by node. */
void parent_explain(const struct node *node, const struct node_key *key, struct error *err);

/* The reachable nodes that hold the epoch and have this node's roster and key entry. */
node_set informed_holders(const struct node *node, const struct node_key *key,
                          const struct record *record);

#endif
