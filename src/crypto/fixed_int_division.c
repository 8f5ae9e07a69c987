#include "crypto/fixed_int_division.h"

static size_t width_of(const struct fixed_int *x)
{
    return (size_t)x->limbs * 64;
}

/* Long division. The dividend's bits leave x at the top as the quotient's enter at the bottom. */
static void divide(struct fixed_int *x, const struct fixed_int *divisor,
                   struct fixed_int *remainder)
{
    mp_size_t limbs = x->limbs;
    mp_limb_t *rest = remainder->limb;
    fixed_int_init(remainder, width_of(x));
    for (size_t step = 0; step < width_of(x); step++) {
        (void)mpn_lshift(rest, rest, limbs, 1);
        rest[0] |= mpn_lshift(x->limb, x->limb, limbs, 1);
        mp_limb_t borrow = mpn_sub_n(rest, rest, divisor->limb, limbs);
        (void)mpn_cnd_add_n(borrow, rest, rest, divisor->limb, limbs);
        x->limb[0] |= borrow ^ 1;
    }
}

void fixed_int_remainder(struct fixed_int *x, const struct fixed_int *m)
{
    struct fixed_int quotient = *x;
    divide(&quotient, m, x);
    fixed_int_wipe(&quotient);
}

static void halve_if(mp_limb_t condition, struct fixed_int *x, struct fixed_int *scratch)
{
    (void)mpn_rshift(scratch->limb, x->limb, x->limbs, 1);
    mpn_cnd_swap(condition, x->limb, scratch->limb, x->limbs);
}

static void remove_common_twos(struct fixed_int *a, struct fixed_int *b, struct fixed_int *scratch)
{
    for (size_t step = 0; step < width_of(a); step++) {
        mp_limb_t both_even = ~(a->limb[0] | b->limb[0]) & 1;
        halve_if(both_even, a, scratch);
        halve_if(both_even, b, scratch);
    }
}

/*
 * a = gcd(a, b) and b = 0, if one of them is odd. It is the binary algorithm: a is kept odd, and
 * each step takes a bit from the length of one of them.
 */
static void gcd(struct fixed_int *a, struct fixed_int *b, struct fixed_int *scratch)
{
    mp_size_t limbs = a->limbs;
    mpn_cnd_swap(~a->limb[0] & 1, a->limb, b->limb, limbs);
    for (size_t step = 0; step < 2 * width_of(a); step++) {
        mp_limb_t odd = b->limb[0] & 1;
        mp_limb_t smaller = mpn_sub_n(scratch->limb, b->limb, a->limb, limbs);
        mpn_cnd_swap(odd & smaller, a->limb, b->limb, limbs);
        (void)mpn_cnd_sub_n(odd, b->limb, b->limb, a->limb, limbs);
        (void)mpn_rshift(b->limb, b->limb, limbs, 1);
    }
}

static void multiply(struct fixed_int *x, const struct fixed_int *y, struct fixed_int *scratch)
{
    fixed_int_init(scratch, width_of(x));
    for (mp_size_t i = 0; i < x->limbs; i++)
        (void)mpn_addmul_1(scratch->limb + i, x->limb, x->limbs - i, y->limb[i]);
    *x = *scratch;
}

/* x y / gcd(x, y). Common twos cancel in that fraction, so they need not be counted. */
void fixed_int_lcm(struct fixed_int *x, const struct fixed_int *y)
{
    struct fixed_int divisor = *x;
    struct fixed_int factor = *y;
    struct fixed_int scratch;
    remove_common_twos(&divisor, &factor, &scratch);
    struct fixed_int other = factor;
    gcd(&divisor, &other, &scratch);
    divide(&factor, &divisor, &scratch);
    multiply(x, &factor, &scratch);
    fixed_int_wipe(&divisor);
    fixed_int_wipe(&factor);
    fixed_int_wipe(&scratch);
}
