/* Clocks, in milliseconds. The state machines never read them; they are told the time. */
#pragma once

#include <stdint.h>

typedef int64_t millis;

#define NEVER INT64_MAX

/* For every timer. */
millis clock_monotonic(void);
/* Unix time. Only for display and for the admin's generations. */
millis clock_date(void);

static inline millis earliest(millis a, millis b)
{
    return a < b ? a : b;
}

static inline millis latest(millis a, millis b)
{
    return a > b ? a : b;
}
