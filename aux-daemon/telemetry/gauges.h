/* Metrics of the node's present state and of its donations to heals. For the protocol thread. */
#pragma once

#include "node/node.h"

void put_gauges(struct buffer *out, struct node *node);
