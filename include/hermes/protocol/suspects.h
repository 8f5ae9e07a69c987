/*
 * The nodes that seem to have cheated lately. Any peer could be framing another, so suspicion
 * only orders nodes and raises an alert. It never evicts one.
 */
#ifndef HERMES_PROTOCOL_SUSPECTS_H
#define HERMES_PROTOCOL_SUSPECTS_H

#include "hermes/base/clock.h"
#include "hermes/base/node_set.h"

struct suspects {
    millis until[NODE_SLOTS];
};

struct node;

void suspects_add(struct node *node, node_set nodes, const char *why);
node_set suspects_now(const struct node *node);
/* Takes what clients have told the workers. */
void suspects_tick(struct node *node);

#endif
