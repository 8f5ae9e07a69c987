/* /healthz and /readyz. The network thread answers both alone, so a busy node passes its probes. */
#pragma once

#include "node/node.h"

struct evhttp;

MUST_USE bool health_serve(struct evhttp *http);
/* For the protocol thread, after each tick. The network thread may not read the node's memory. */
void health_follow(const struct node *node);
