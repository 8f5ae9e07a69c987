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

void dice_seed(uint64_t seed)
{
    state = seed;
}

void dice_fill(void *out, size_t len)
{
    uint64_t word = 0;
    for (size_t i = 0; i < len; i++) {
        word = i % 8 == 0 ? next() : word >> 8;
        ((uint8_t *)out)[i] = (uint8_t)word;
    }
}

unsigned dice_below(size_t bound)
{
    return bound == 0 ? 0 : (unsigned)(next() % bound);
}

unsigned dice_between(unsigned low, unsigned high)
{
    return low + dice_below(high - low + 1);
}

bool dice_per_mille(unsigned chance)
{
    return chance != 0 && dice_below(1000) < chance;
}

bool dice_one_in(unsigned count)
{
    return dice_below(count) == 0;
}

unsigned dice_node(node_set set)
{
    return set_next(set & ~set_lowest(set, dice_below(set_size(set))), 0);
}

node_set dice_subset(node_set set)
{
    return set & (node_set)next();
}

void dice_garble(struct buffer *bytes)
{
    if (dice_one_in(4))
        buffer_truncate(bytes, dice_below(bytes->len));
    else
        bytes->data[dice_below(bytes->len)] ^= (uint8_t)(1U << dice_below(8));
}
