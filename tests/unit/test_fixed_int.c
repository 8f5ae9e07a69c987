#include "crypto/fixed_int.h"
#include "support/unit.h"

static void to_mpz(mpz_t out, const struct fixed_int *x)
{
    struct buffer bytes = {0};
    put_fixed_int(&bytes, x, (size_t)x->limbs * 8);
    mpz_import(out, bytes.len, 1, 1, 0, 0, bytes.data);
    buffer_free(&bytes);
}

static void check_arithmetic(size_t width, int64_t factor)
{
    struct fixed_int x;
    struct fixed_int y;
    mpz_t expected;
    mpz_t other;
    mpz_inits(expected, other, NULL);
    assert_true(fixed_int_random(&x, width, width) && fixed_int_random(&y, width, width));
    to_mpz(expected, &x);
    to_mpz(other, &y);
    assert_int_equal(fixed_int_less(&x, &y), mpz_cmp(expected, other) < 0);
    assert_false(fixed_int_less(&x, &x));

    /* (x + y) factor - y + 2^(width-1) */
    fixed_int_add(&x, &y);
    fixed_int_scale(&x, factor);
    fixed_int_subtract(&x, &y);
    fixed_int_add_power_of_two(&x, width - 1);
    mpz_add(expected, expected, other);
    mpz_mul_si(expected, expected, factor);
    mpz_sub(expected, expected, other);
    mpz_combit(expected, width - 1);
    to_mpz(other, &x);
    assert_true(mpz_congruent_2exp_p(expected, other, width));
    mpz_clears(expected, other, NULL);
}

TEST(arithmetic_wraps_at_every_width)
{
    static const int64_t factors[] = {0, 1, -1, 16, -12345, INT64_MAX, INT64_MIN};
    for (size_t limbs = 1; limbs <= FIXED_INT_MAX_LIMBS; limbs++) {
        for (size_t i = 0; i < COUNT_OF(factors); i++)
            check_arithmetic(64 * limbs, factors[i]);
    }
}

TEST(random_values_use_all_their_bits_and_no_more)
{
    for (size_t bits = 1; bits <= 192; bits++) {
        mp_limb_t seen[3] = {0};
        for (int draw = 0; draw < 80; draw++) {
            struct fixed_int x;
            assert_true(fixed_int_random(&x, 192, bits));
            mpn_ior_n(seen, seen, x.limb, 3);
        }
        for (size_t bit = 0; bit < 192; bit++)
            assert_int_equal(seen[bit / 64] >> (bit % 64) & 1, bit < bits);
    }
}

TEST(conversions_stay_inside_the_width)
{
    uint8_t too_long[2 * sizeof(struct fixed_int)];
    struct fixed_int x;
    struct buffer out = {0};
    memset(too_long, 0xff, sizeof(too_long));
    memcpy(too_long + sizeof(too_long) - 8, (const uint8_t[]){1, 2, 3, 4, 5, 6, 7, 8}, 8);
    fixed_int_from_bytes(&x, 64, SPAN_OF(too_long));
    put_fixed_int(&out, &x, 8);
    assert_span_equal(buffer_span(&out), BYTES("\1\2\3\4\5\6\7\10"));
    put_fixed_int(&out, &x, 9);
    assert_true(out.failed);
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_wraps_at_every_width),
        cmocka_unit_test(random_values_use_all_their_bits_and_no_more),
        cmocka_unit_test(conversions_stay_inside_the_width),
    };
    return RUN_TESTS(tests);
}
