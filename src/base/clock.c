#include "base/clock.h"

#include <time.h>

static millis read_clock(clockid_t clock)
{
    struct timespec time = {0};
    (void)clock_gettime(clock, &time);
    return (millis)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

millis clock_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

millis clock_date(void)
{
    return read_clock(CLOCK_REALTIME);
}
