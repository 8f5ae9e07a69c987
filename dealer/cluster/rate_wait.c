#include "dealer/cluster/rate_wait.h"

#include <unistd.h>

/*
 * At the lowest rate, a node takes this long to earn one use and the two that it may have lent. A
 * try that fails spends what was earned, so the pauses grow until one is that long by itself.
 */
#define SECONDS_MAX 3

bool rate_wait(unsigned *waits)
{
    return (*waits)++ < SECONDS_MAX && sleep(*waits) == 0;
}
