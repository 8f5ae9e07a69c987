/* Choosing nodes. Each adds members of the pool until `count` are chosen, or the pool runs out. */
#pragma once

#include "base/node_set.h"

node_set choose_at_random(node_set chosen, node_set pool, unsigned count);
/* Those after `start`, going round. */
node_set choose_following(node_set chosen, node_set pool, unsigned start, unsigned count);

/*
 * A failure only shows that one of a set cheated. This clears the members of a set that worked,
 * and returns true if that has just left a single node.
 */
bool blame_narrow(node_set *unexplained, node_set worked);
