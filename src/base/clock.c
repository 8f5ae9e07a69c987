#include "base/clock.h"

#include <time.h>

static nanos read_clock(clockid_t clock)
{
    struct timespec time = {0};
    (void)clock_gettime(clock, &time);
    return (nanos)time.tv_sec * 1000 * NANOS_PER_MILLI + time.tv_nsec;
}

millis clock_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC) / NANOS_PER_MILLI;
}

millis clock_date(void)
{
    return read_clock(CLOCK_REALTIME) / NANOS_PER_MILLI;
}

nanos clock_monotonic_nanos(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

nanos clock_thread_nanos(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}
