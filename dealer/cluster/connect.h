/* Opening a command's links to the nodes. */
#pragma once

#include "dealer/cluster/session.h"

/*
 * Dials the nodes, first `extra_address` if it is not NULL, and brings them and the credentials to
 * the newest policy. Unreachable nodes are no error. It may be called again, and then dials anew.
 */
MUST_USE bool cluster_connect(struct cluster *cluster, const char *extra_address,
                              struct error *err);
/* Dials the nodes that have no link. */
void cluster_reconnect(struct cluster *cluster);
/* Dials the nodes that differ from those of the roster `before`. Returns whether there are any. */
bool cluster_follow_roster(struct cluster *cluster, const struct roster *before);
/* Gives every link, and later ones, the rights of the signers' quorum. */
MUST_USE bool cluster_claim_quorum(struct cluster *cluster, struct error *err);
