/* A limit of so many uses a second, with a burst of one second's worth. */
#ifndef HERMES_PROTOCOL_RATE_H
#define HERMES_PROTOCOL_RATE_H

#include "hermes/base/clock.h"

#include <stdbool.h>

/* Starts as {0}. */
struct rate_meter {
    uint64_t spent; /* in thousandths of a use */
    millis counted_at;
};

/* Counts a use if it is within the limit. A rate of 0 is no limit. */
bool rate_allows(struct rate_meter *meter, uint32_t per_second, millis now);

#endif
