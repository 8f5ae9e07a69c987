/* Reading the nodes' reports into the survey, and waiting for them to change. */
#pragma once

#include "dealer/cluster/session.h"

/* Brings the survey up to date, and follows any newer policy or roster. */
void cluster_poll(struct cluster *cluster);
/* Connects and polls, for a command that takes no lock. Fails if no node is up. */
MUST_USE bool cluster_survey(struct cluster *cluster, const struct arguments *arguments,
                             struct error *err);

/* For a command that waits: pauses a little longer each time. False once the deadline is past. */
bool cluster_pause(millis started, millis patience);
/* How long to wait for a quorum to adopt an epoch, and then for the remaining nodes. */
millis cluster_adoption_patience(const struct cluster *cluster);
millis cluster_straggler_patience(const struct cluster *cluster);
