#include "base/yield.h"

#include <sched.h>
#include <stdint.h>
#include <time.h>

#define WORK_NS 40000
/* A longer wait means that the core is overloaded, and then the background needs its share too. */
#define SHORT_WAIT_NS 500000
#define WORK_PER_LONG_WAIT 4

static _Thread_local int64_t due_at = INT64_MAX;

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
    due_at = after + (waited > SHORT_WAIT_NS ? WORK_PER_LONG_WAIT * waited : WORK_NS);
}
