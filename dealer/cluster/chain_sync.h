/* Bringing the dealer and the nodes to one policy and one roster, and passing manifests. */
#pragma once

#include "dealer/cluster/session.h"

/* Sends the cluster's first request on a link. It is public, so the peer is not checked yet. */
void sync_greet(void *context, unsigned node);
/* Carries on every exchange that has begun. Returns the nodes that accept this identity. */
node_set sync_collect(struct cluster *cluster);
/* Both, on open links. Hangs up on a node that cannot be brought to the newest policy. */
void sync_again(struct cluster *cluster, node_set nodes);

/* Fetches the pages that the chain lacks, as far as some node has them. */
void sync_fetch_manifest(struct cluster *cluster);
/* Returns the nodes that took every page that `manifest` has. */
node_set sync_bring_manifest(struct cluster *cluster, const struct manifest *manifest,
                             const struct policy_terms *terms);
