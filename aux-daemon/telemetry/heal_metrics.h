/* This node's donations to heals, by peer. Call it on the node's thread. */
#ifndef HERMES_AUX_DAEMON_TELEMETRY_HEAL_METRICS_H
#define HERMES_AUX_DAEMON_TELEMETRY_HEAL_METRICS_H

#include "node/node.h"

void put_heal_metrics(struct buffer *out, const struct node *node);

#endif
