/* The metrics that show the node's present state. For the keeper. */
#ifndef HERMES_AUX_DAEMON_TELEMETRY_GAUGES_H
#define HERMES_AUX_DAEMON_TELEMETRY_GAUGES_H

#include "node/node.h"

void put_gauges(struct buffer *out, struct node *node);

#endif
