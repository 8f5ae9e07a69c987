/*
 * A tombstone that is signed between the draft of a policy and its application, by a signer whom
 * it removes, is in no manifest. Nodes that have it keep it, but no other node would take it.
 */
#pragma once

#include "dealer/cluster/session.h"

/* After a policy is applied: signs such tombstones anew, and warns of those that it cannot. */
void orphans_adopt(struct cluster *cluster);
