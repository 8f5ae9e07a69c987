/*
 * A limit of so many uses a second, with a burst of one second's worth.
 *
 * Each node has its own bucket for a client, and the buckets refill at different moments. A client
 * that asks without pause would spend each node's next use on a request that the other nodes
 * refuse, and never get K answers to one. docs/limits.md, "Over the rate", says how the nodes and
 * the combiner avoid that.
 */
#pragma once

#include "base/clock.h"
#include "protocol/use_message.h"

#include <stdbool.h>

/* Starts as {0}. Amounts are in thousandths of a use. */
struct token_bucket {
    int64_t spent; /* below 0 for uses that were saved up for the draw */
    int64_t asked; /* in about the last second */
    millis counted_at;
    millis over_until; /* the client counts as over its rate until then */
};

enum rate_claim {
    RATE_BY_DRAW, /* the combiner cannot borrow, so the nodes must favour the same requests */
    RATE_IN_TURN, /* first come, first served */
    RATE_BORROW,  /* another node has answered; it may take a use that is not yet earned */
};

/* Counts a use if it is within the limit. A rate of 0 is no limit. */
bool token_bucket_allows(struct token_bucket *bucket, uint32_t per_second, millis now);
/* Likewise, by the request's claim. */
bool rate_allows_use(struct token_bucket *bucket, uint32_t per_second,
                     const struct use_request *use, millis now);

/*
 * A claim travels as an epoch id that no epoch has, which every node takes as "any epoch". A
 * request that names a real epoch is left as it is.
 */
void rate_set_claim(struct use_request *use, enum rate_claim claim);
/* Whether this is such an id, or zero. */
bool rate_is_claim(const struct id *epoch_id);
