#include "node/demand.h"

/* The past fades by a factor of about e in this time. */
#define MEMORY 5000.0
#define PAUSE_MAX 10000
#define SPAN_MIN 1000.0

/* Workers read the clock before they take the lock, so `now` may lie a little in the past. */
static struct demand faded(const struct demand *demand, millis now)
{
    millis passed = latest(now - demand->at, 0);
    if (demand->count == 0 || passed > PAUSE_MAX)
        return (struct demand){.at = now};
    double kept = MEMORY / (MEMORY + (double)passed);
    return (struct demand){demand->count * kept, (demand->span + (double)passed) * kept,
                           demand->at + passed};
}

void demand_add(struct demand *demand, double count, millis now)
{
    *demand = faded(demand, now);
    demand->count += count;
}

double demand_per_second(const struct demand *demand, millis now)
{
    struct demand recent = faded(demand, now);
    return 1000 * recent.count / (recent.span > SPAN_MIN ? recent.span : SPAN_MIN);
}

bool demand_has_lasted(const struct demand *demand)
{
    return demand->span >= SPAN_MIN;
}
