/* Interpolation over the integers. Everything here is public. */
#pragma once

#include "base/node_set.h"

#include <stdint.h>

/* denominator f(at) = sum of numerator[i] f(i) over the set, if f's degree is below its size. */
struct lagrange {
    int64_t denominator;
    int64_t numerator[NODE_SLOTS];
};

void lagrange_at_var(struct lagrange *out, node_set set, unsigned at);
