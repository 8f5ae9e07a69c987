/* Asking the nodes for their encrypted shares, until Q holders of one epoch have answered. */
#pragma once

#include "dealer/cluster/session.h"

/* For every key of the cluster's survey, as struct backup_contents has them. It polls again. */
MUST_USE bool collect_shares(struct cluster *cluster, struct buffer *records,
                             struct buffer *answers, struct error *err);
