#include "crypto/ecdsa/open_shares.h"

#include "crypto/lagrange.h"

/* The sum of c_i s_i over the base, minus D s_at if `at` is a member. Returns D. */
static int64_t fill_row(int64_t row[static MAX_NODES], node_set members, node_set base, unsigned at)
{
    struct lagrange weights;
    size_t place = 0;
    lagrange_at_var(&weights, base, at);
    FOR_EACH_NODE (i, members)
        row[place++] = i == at ? -weights.denominator : weights.numerator[i];
    return weights.denominator;
}

void opening_init_var(struct opening *opening, const struct curve *curve, node_set members,
                      node_set base)
{
    *opening = (struct opening){.curve = curve, .members = set_size(members)};
    FOR_EACH_NODE (j, members & ~base)
        (void)fill_row(opening->checks[opening->check_count++], members, base, j);
    int64_t denominator = fill_row(opening->at_zero, members, base, 0);
    scalar_dot(curve, &opening->inverse_denominator, &(struct scalar){{1}}, &denominator, 1);
    scalar_invert_var(curve, &opening->inverse_denominator, &opening->inverse_denominator);
}

bool opening_open(const struct opening *opening, const struct scalar *shares, struct scalar *value)
{
    const struct curve *curve = opening->curve;
    for (unsigned n = 0; n < opening->check_count; n++) {
        scalar_dot(curve, value, shares, opening->checks[n], opening->members);
        if (!scalar_is_zero(curve, value))
            return false;
    }
    scalar_dot(curve, value, shares, opening->at_zero, opening->members);
    scalar_multiply(curve, value, value, &opening->inverse_denominator);
    return true;
}
