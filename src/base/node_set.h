/* Sets of node indices. Indices run from 1 to MAX_NODES, and index i is bit i - 1. */
#pragma once

#include <stdbool.h>

#define MAX_NODES 16U
/* The size of an array that is indexed by node. Slot 0 is unused. */
#define NODE_SLOTS (MAX_NODES + 1)
#define ALL_NODES 0xffffU

typedef unsigned node_set;

static inline node_set node_bit(unsigned index)
{
    return index >= 1 && index <= MAX_NODES ? 1U << (index - 1) : 0;
}

static inline bool set_has(node_set set, unsigned index)
{
    return (set & node_bit(index)) != 0;
}

static inline bool set_within(node_set inner, node_set outer)
{
    return (inner & ~outer) == 0;
}

static inline unsigned set_size(node_set set)
{
    return (unsigned)__builtin_popcount(set);
}

/* The lowest member above `index`, or 0. */
static inline unsigned set_next(node_set set, unsigned index)
{
    return (unsigned)__builtin_ffs((int)((set & ALL_NODES) >> index << index));
}

/* The `count` lowest members, or all of them if there are fewer. */
static inline node_set set_lowest(node_set set, unsigned count)
{
    while (set_size(set) > count)
        set &= ~(0x80000000U >> __builtin_clz(set));
    return set;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `index` is being declared */
#define FOR_EACH_NODE(index, set)                                                                  \
    for (unsigned index = set_next(set, 0); (index) != 0; (index) = set_next(set, index))
/* NOLINTEND(bugprone-macro-parentheses) */
