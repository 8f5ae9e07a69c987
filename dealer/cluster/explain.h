/* Errors that say which nodes are missing, why, and what to do. */
#pragma once

#include "dealer/cluster/session.h"

/* Those of the nodes whose last refusal was that this identity has no right to ask. */
node_set cluster_denying(const struct cluster *cluster, node_set nodes);
/* Appends "; node b at ADDRESS: REASON" for each. */
void cluster_explain(const struct cluster *cluster, node_set nodes, struct error *err);
/* Fails with "ACTION needs N of L nodes", the nodes not in `have`, and what to do. */
MUST_USE bool cluster_require(const struct cluster *cluster, node_set have, unsigned needed,
                              const char *action, struct error *err);
/* What to do when no node answers at its address in the roster. */
const char *cluster_advice_if_silent(const struct cluster *cluster);
/* Fails, with each node's reason, if none is up. */
MUST_USE bool cluster_require_any(const struct cluster *cluster, struct error *err);
