#include "crypto/fixed_int.h"

#include "crypto/ct_mask.h"
#include "crypto/random.h"

#include <string.h>

static size_t width_of(const struct fixed_int *x)
{
    return (size_t)x->limbs * 64;
}

void fixed_int_init(struct fixed_int *x, size_t width)
{
    x->limbs = (mp_size_t)(width / 64);
    memset(x->limb, 0, width / 8);
}

void fixed_int_from_bytes(struct fixed_int *x, size_t width, struct span bytes)
{
    fixed_int_init(x, width);
    for (size_t i = 0; i < bytes.len && i < width / 8; i++)
        x->limb[i / 8] |= (mp_limb_t)bytes.data[bytes.len - 1 - i] << (8 * (i % 8));
}

bool fixed_int_random(struct fixed_int *x, size_t width, size_t bits)
{
    fixed_int_init(x, width);
    bool ok = random_bytes(x->limb, (bits + 63) / 64 * 8);
    if (bits % 64 != 0)
        x->limb[bits / 64] &= ((mp_limb_t)1 << (bits % 64)) - 1;
    return ok;
}

void put_fixed_int(struct buffer *out, const struct fixed_int *x, size_t len)
{
    out->failed |= len > (size_t)x->limbs * 8;
    uint8_t *bytes = buffer_extend(out, len);
    for (size_t i = 0; bytes != NULL && i < len; i++)
        bytes[len - 1 - i] = (uint8_t)(x->limb[i / 8] >> (8 * (i % 8)));
}

void fixed_int_wipe(struct fixed_int *x)
{
    wipe(x, sizeof(*x));
}

void fixed_int_add(struct fixed_int *x, const struct fixed_int *y)
{
    (void)mpn_add_n(x->limb, x->limb, y->limb, x->limbs);
}

void fixed_int_subtract(struct fixed_int *x, const struct fixed_int *y)
{
    (void)mpn_sub_n(x->limb, x->limb, y->limb, x->limbs);
}

void fixed_int_add_power_of_two(struct fixed_int *x, size_t exponent)
{
    struct fixed_int power;
    fixed_int_init(&power, width_of(x));
    power.limb[exponent / 64] = (mp_limb_t)1 << (exponent % 64);
    fixed_int_add(x, &power);
}

void fixed_int_scale(struct fixed_int *x, int64_t factor)
{
    (void)mpn_mul_1(x->limb, x->limb, x->limbs,
                    factor < 0 ? -(mp_limb_t)factor : (mp_limb_t)factor);
    if (factor < 0) {
        /* Not mpn_neg, which skips low zero limbs. */
        struct fixed_int zero;
        fixed_int_init(&zero, width_of(x));
        (void)mpn_sub_n(x->limb, zero.limb, x->limb, x->limbs);
    }
}

bool fixed_int_multiply_mod(struct fixed_int *x, const struct fixed_int *y,
                            const struct fixed_int *m)
{
    mp_limb_t product[2 * FIXED_INT_MAX_LIMBS];
    mp_limb_t scratch[4 * FIXED_INT_MAX_LIMBS + 2];
    mp_size_t limbs = m->limbs;
    if ((size_t)mpn_sec_mul_itch(limbs, limbs) > COUNT_OF(scratch) ||
        (size_t)mpn_sec_div_r_itch(2 * limbs, limbs) > COUNT_OF(scratch))
        return false;
    mpn_sec_mul(product, x->limb, limbs, y->limb, limbs, scratch);
    mpn_sec_div_r(product, 2 * limbs, m->limb, limbs, scratch);
    memcpy(x->limb, product, (size_t)limbs * sizeof(mp_limb_t));
    wipe(product, sizeof(product));
    wipe(scratch, sizeof(scratch));
    return true;
}

bool fixed_int_random_mod(struct fixed_int *x, const struct fixed_int *m)
{
    mp_limb_t scratch[4 * FIXED_INT_MAX_LIMBS + 2];
    mp_size_t limbs = m->limbs + 2;
    if (limbs > FIXED_INT_MAX_LIMBS ||
        (size_t)mpn_sec_div_r_itch(limbs, m->limbs) > COUNT_OF(scratch) ||
        !fixed_int_random(x, (size_t)limbs * 64, (size_t)limbs * 64))
        return false;
    mpn_sec_div_r(x->limb, limbs, m->limb, m->limbs, scratch);
    x->limbs = m->limbs;
    wipe(scratch, sizeof(scratch));
    return true;
}

bool fixed_int_less(const struct fixed_int *x, const struct fixed_int *y)
{
    struct fixed_int difference;
    mp_limb_t borrow = mpn_sub_n(difference.limb, x->limb, y->limb, x->limbs);
    fixed_int_wipe(&difference);
    DECLASSIFY(&borrow, sizeof(borrow));
    return borrow != 0;
}

/* An odd number is its own inverse modulo 8, and each Newton step doubles the right bits. */
mp_limb_t fixed_int_invert_limb(mp_limb_t odd)
{
    mp_limb_t inverse = odd;
    for (unsigned right = 3; right < 64; right *= 2)
        inverse *= 2 - odd * inverse;
    return inverse;
}

/*
 * GMP inverts 17 times faster than OpenSSL. At these sizes mpn_gcdext works on the stack, whereas
 * mpz_invert would abort the host if an allocation failed. It finds s with (x + m) s = gcd mod m,
 * and wants its first operand to be the larger.
 */
bool limbs_invert_var(mp_limb_t *inverse, const mp_limb_t *x, const mp_limb_t *m, mp_size_t limbs)
{
    mp_limb_t larger[FIXED_INT_MAX_LIMBS + 2];
    mp_limb_t modulus[FIXED_INT_MAX_LIMBS + 1];
    mp_limb_t divisor[FIXED_INT_MAX_LIMBS];
    mp_limb_t cofactor[FIXED_INT_MAX_LIMBS + 1];
    mp_size_t signed_size = 0;
    mpn_copyi(modulus, m, limbs);
    larger[limbs] = mpn_add_n(larger, x, m, limbs);
    bool exists = mpn_gcdext(divisor, cofactor, &signed_size, larger,
                             limbs + (mp_size_t)larger[limbs], modulus, limbs) == 1 &&
                  divisor[0] == 1;
    mpn_zero(inverse, limbs);
    if (exists)
        mpn_copyi(inverse, cofactor, signed_size < 0 ? -signed_size : signed_size);
    if (exists && signed_size < 0)
        (void)mpn_sub_n(inverse, m, inverse, limbs);
    return exists;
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
