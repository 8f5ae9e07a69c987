/* How often something has happened lately. The last few seconds weigh the most. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

/* Starts as {0}, and starts afresh after a long pause. */
struct demand {
    double count;
    double span; /* the time in which they came, faded like the count */
    millis at;
};

void demand_add(struct demand *demand, double count, millis now);
double demand_per_second(const struct demand *demand, millis now);
/* False for a single burst, whose rate says little about the next minute. */
bool demand_has_lasted(const struct demand *demand);
