/* What the linker puts in the place of random_bytes in the unit tests. */
#include "seed.h"

bool seeded_random_bytes(void *out, size_t len) __asm__("__wrap_random_bytes");

bool seeded_random_bytes(void *out, size_t len)
{
    seed_fill(out, len);
    return true;
}
