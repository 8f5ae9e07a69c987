#include "base/yield.h"

#include <sched.h>
#include <stdint.h>
#include <time.h>

#define WORK_NS 40000
/* Requests end sooner. Longer waits are for other work, and may take a fifth of the time. */
#define SHORT_WAIT_NS 500000
#define WORK_PER_LONG_WAIT 4
/* Beyond this much in excess, the core is overloaded, and the background needs its share too. */
#define EXCESS_MAX_NS 10000000

static _Thread_local int64_t due_at = INT64_MAX;
static _Thread_local int64_t excess_ends_at;

static int64_t nanoseconds(void)
{
    struct timespec time = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

void yield_enable(void)
{
    due_at = 0;
}

void yield_if_due(void)
{
    if (due_at == INT64_MAX)
        return;
    int64_t before = nanoseconds();
    if (before < due_at)
        return;
    (void)sched_yield();
    int64_t after = nanoseconds();
    int64_t waited = after - before;
    due_at = after + WORK_NS;
    if (waited <= SHORT_WAIT_NS)
        return;
    excess_ends_at =
        (excess_ends_at > after ? excess_ends_at : after) + WORK_PER_LONG_WAIT * waited;
    if (excess_ends_at - EXCESS_MAX_NS > due_at)
        due_at = excess_ends_at - EXCESS_MAX_NS;
}
