#include "base/yield.h"

#include "base/clock.h"

#include <sched.h>

#define WORK_NS 40000
/* Requests end sooner. Longer waits are for other work, and may take a fifth of the time. */
#define SHORT_WAIT_NS 500000
#define WORK_PER_LONG_WAIT 4
/* Beyond this much in excess, the core is overloaded, and the background needs its share too. */
#define EXCESS_MAX_NS 10000000

static _Thread_local nanos due_at = NEVER;
static _Thread_local nanos excess_ends_at;

void yield_enable(void)
{
    due_at = 0;
}

void yield_if_due(void)
{
    if (due_at == NEVER)
        return;
    nanos before = clock_monotonic_nanos();
    if (before < due_at)
        return;
    (void)sched_yield();
    nanos after = clock_monotonic_nanos();
    nanos waited = after - before;
    due_at = after + WORK_NS;
    if (waited <= SHORT_WAIT_NS)
        return;
    excess_ends_at =
        (excess_ends_at > after ? excess_ends_at : after) + WORK_PER_LONG_WAIT * waited;
    if (excess_ends_at - EXCESS_MAX_NS > due_at)
        due_at = excess_ends_at - EXCESS_MAX_NS;
}
