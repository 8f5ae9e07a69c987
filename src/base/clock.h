/* Clocks. The state machines never read them; they are told the time. */
#pragma once

#include <stdint.h>

typedef int64_t millis;
typedef int64_t nanos;

#define NEVER INT64_MAX
#define NANOS_PER_MILLI 1000000

/* For every timer. */
millis clock_monotonic(void);
/* Unix time. Only for display and for the admin's generations. */
millis clock_date(void);
/* For measuring short spans. */
nanos clock_monotonic_nanos(void);
/* The processor time that the calling thread has used. */
nanos clock_thread_nanos(void);

static inline millis earliest(millis a, millis b)
{
    return a < b ? a : b;
}

static inline millis latest(millis a, millis b)
{
    return a > b ? a : b;
}
