#include "base/wipe.h"

#include <stdint.h>
#include <string.h>

/* The deepest calls, those of the kernels with several lanes, take about 120 KiB. */
#define STACK_USE_MAX ((size_t)136 * 1024)
#define STACK_TOP ((size_t)16 * 1024)

void wipe(void *memory, size_t len)
{
    if (len > 0)
        explicit_bzero(memory, len);
}

__attribute__((noinline)) void wipe_stack(void)
{
    uint8_t below[STACK_USE_MAX];
    wipe(below, sizeof(below));
}

__attribute__((noinline)) void wipe_stack_top(void)
{
    uint8_t below[STACK_TOP];
    wipe(below, sizeof(below));
}
