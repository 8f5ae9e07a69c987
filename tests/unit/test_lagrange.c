#include "crypto/lagrange.h"
#include "support/unit.h"

#include <gmp.h>

/* The product of (x - m) over the set. */
static void product_at(mpz_t product, node_set set, unsigned x)
{
    mpz_set_ui(product, 1);
    FOR_EACH_NODE (m, set)
        mpz_mul_si(product, product, (long)x - (long)m);
}

/* Checks c_i / D against the definition, and that D is least. Returns the largest magnitude. */
static int64_t check_point(node_set set, unsigned at, mpz_t bottoms[static NODE_SLOTS], mpz_t spare)
{
    struct lagrange weights;
    lagrange_at_var(&weights, set, at);
    assert_true(weights.denominator > 0);
    int64_t largest = weights.denominator;
    mp_limb_t common = (mp_limb_t)weights.denominator;
    FOR_EACH_NODE (i, ALL_NODES & ~set)
        assert_true(weights.numerator[i] == 0);
    FOR_EACH_NODE (i, set) {
        int64_t size = llabs(weights.numerator[i]);
        product_at(spare, set & ~node_bit(i), at);
        mpz_mul_si(spare, spare, weights.denominator);
        (weights.numerator[i] < 0 ? mpz_addmul_ui : mpz_submul_ui)(spare, bottoms[i],
                                                                   (unsigned long)size);
        if (mpz_sgn(spare) != 0)
            fail_msg("set %#x, point %u, node %u", set, at, i);
        common = size != 0 ? mpn_gcd_1(&common, 1, (mp_limb_t)size) : common;
        largest = size > largest ? size : largest;
    }
    assert_int_equal(common, 1);
    return largest;
}

TEST(every_set_and_point_matches_gmp_and_is_small)
{
    int64_t largest = 0;
    mpz_t spare;
    mpz_t bottoms[NODE_SLOTS];
    mpz_init(spare);
    FOR_EACH_NODE (i, ALL_NODES)
        mpz_init(bottoms[i]);
    for (node_set set = 1; set <= ALL_NODES; set++) {
        FOR_EACH_NODE (i, set)
            product_at(bottoms[i], set & ~node_bit(i), i);
        for (unsigned at = 0; at <= MAX_NODES; at++) {
            int64_t size = check_point(set, at, bottoms, spare);
            largest = size > largest ? size : largest;
        }
    }
    print_message("the largest magnitude is %lld\n", (long long)largest);
    assert_true(largest < INT64_C(1) << 24);
    FOR_EACH_NODE (i, ALL_NODES)
        mpz_clear(bottoms[i]);
    mpz_clear(spare);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_set_and_point_matches_gmp_and_is_small),
    };
    return RUN_TESTS(tests);
}
