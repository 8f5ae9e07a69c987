/* Metrics of the node's present state and of its donations to heals. For the protocol thread. */
#ifndef HERMES_AUX_DAEMON_TELEMETRY_GAUGES_H
#define HERMES_AUX_DAEMON_TELEMETRY_GAUGES_H

#include "node/node.h"

void put_gauges(struct buffer *out, struct node *node);

#endif
