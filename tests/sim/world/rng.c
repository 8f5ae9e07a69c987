#include "world/rng.h"

static uint64_t state;

/* SplitMix64, whose neighbouring seeds give unrelated streams. */
static uint64_t next(void)
{
    uint64_t value = state += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

void rng_seed(uint64_t seed)
{
    state = seed;
}

void rng_fill(void *out, size_t len)
{
    uint64_t word = 0;
    for (size_t i = 0; i < len; i++) {
        word = i % 8 == 0 ? next() : word >> 8;
        ((uint8_t *)out)[i] = (uint8_t)word;
    }
}

unsigned rng_below(size_t bound)
{
    return bound == 0 ? 0 : (unsigned)(next() % bound);
}

unsigned rng_between(unsigned low, unsigned high)
{
    return low + rng_below(high - low + 1);
}

bool rng_per_mille(unsigned chance)
{
    return chance != 0 && rng_below(1000) < chance;
}

bool rng_one_in(unsigned count)
{
    return rng_below(count) == 0;
}

unsigned rng_node(node_set set)
{
    return set_next(set & ~set_lowest(set, rng_below(set_size(set))), 0);
}

node_set rng_subset(node_set set)
{
    return set & (node_set)next();
}

void rng_garble(struct buffer *bytes)
{
    if (rng_one_in(4))
        buffer_truncate(bytes, rng_below(bytes->len));
    else
        bytes->data[rng_below(bytes->len)] ^= (uint8_t)(1U << rng_below(8));
}
