/*
 * What a leader has learnt from failed reshares. When one member blames another, nobody else can
 * tell which of the two is at fault, only that one of them is.
 */
#ifndef HERMES_NODE_EPOCHS_DISPUTES_H
#define HERMES_NODE_EPOCHS_DISPUTES_H

#include "base/node_set.h"

/* Starts as {0}. A node that is at fault whoever else is has its own bit. */
struct disputes {
    node_set blamed_by[NODE_SLOTS];
};

/*
 * The fewest members whose absence ends every dispute, the blamed rather than those who blame.
 * None if that takes more than `most`.
 */
node_set disputes_cover(const struct disputes *disputes, node_set members, unsigned most);

#endif
