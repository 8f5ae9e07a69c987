/* Holds a new roster against every key, and puts the result into words. */
#ifndef HERMES_DEALER_CHANGES_ROSTER_REVIEW_H
#define HERMES_DEALER_CHANGES_ROSTER_REVIEW_H

#include "dealer/cluster/session.h"

/* Fails for the first key that the roster endangers, unless `unsafe`. Appends lines to `advice`. */
MUST_USE bool roster_review(struct cluster *cluster, const struct roster *after, bool unsafe,
                            struct buffer *advice, struct error *err);

#endif
