/*
 * The nodes that seem to have cheated lately. Any peer could be framing another, so suspicion
 * only orders nodes and raises an alert. It never evicts one. It takes this node's own evidence or
 * the word of two key files; one key file's accusation is only shown.
 */
#pragma once

#include "node/state.h"

/* For what this node has seen for itself. */
void suspects_add(struct node *node, node_set nodes, const char *why);
node_set suspects_now(const struct node *node);
/* A history note for each accusation that stands against the node. */
void put_accusations(struct buffer *out, const struct node *node, unsigned index);
/* Takes what clients have told the workers. */
void suspects_tick(struct node *node);
