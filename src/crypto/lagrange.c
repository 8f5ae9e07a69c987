#include "crypto/lagrange.h"

#include <stdlib.h>

static int64_t gcd_var(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

/*
 * Each product is at most 16! < 2^45, and the common denominator divides 15!. Once reduced, every
 * result is below 2^24 for every set and point; the unit tests try them all.
 */
void lagrange_at_var(struct lagrange *out, node_set set, unsigned at)
{
    int64_t below[NODE_SLOTS] = {0};
    *out = (struct lagrange){.denominator = 1};
    FOR_EACH_NODE (i, set) {
        int64_t top = 1;
        int64_t bottom = 1;
        FOR_EACH_NODE (m, set & ~node_bit(i)) {
            top *= (int64_t)at - m;
            bottom *= (int64_t)i - m;
        }
        int64_t common = bottom < 0 ? -gcd_var(top, bottom) : gcd_var(top, bottom);
        out->numerator[i] = top / common;
        below[i] = bottom / common;
        out->denominator *= below[i] / gcd_var(out->denominator, below[i]);
    }
    FOR_EACH_NODE (i, set)
        out->numerator[i] *= out->denominator / below[i];
}
