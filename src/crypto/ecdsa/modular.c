#include "crypto/ecdsa/modular.h"

#include "crypto/ct_mask.h"
#include "crypto/fixed_int.h"

#include <endian.h>
#include <openssl/bn.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

__extension__ typedef unsigned __int128 double_limb;

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 4")
/* P-256 gets a copy of its own, in which the loops are unrolled and the limbs stay in registers. */
#define FOR_ANY_WIDTH(function, m, ...)                                                            \
    ((m)->limbs == 4 ? function(4, m, __VA_ARGS__) : function((m)->limbs, m, __VA_ARGS__))

bool limbs_of_bignum(mp_limb_t *x, mp_size_t limbs, const BIGNUM *number)
{
    if (BN_bn2lebinpad(number, (uint8_t *)x, 8 * (int)limbs) < 0)
        return false;
    for (mp_size_t i = 0; i < limbs; i++)
        x[i] = le64toh(x[i]);
    return true;
}

bool modulus_init_var(struct modulus *m, const BIGNUM *number)
{
    mp_limb_t power[2 * MODULAR_MAX_LIMBS + 1] = {0};
    mp_limb_t quotient[MODULAR_MAX_LIMBS + 2];
    *m = (struct modulus){.limbs = (BN_num_bits(number) + 63) / 64};
    if (m->limbs > MODULAR_MAX_LIMBS || !limbs_of_bignum(m->limb, m->limbs, number))
        return false;
    m->factor = 0 - fixed_int_invert_limb(m->limb[0]);
    power[2 * m->limbs] = 1;
    mpn_tdiv_qr(quotient, m->r_squared, 0, power, 2 * m->limbs + 1, m->limb, m->limbs);
    return true;
}

void limbs_load(mp_limb_t *x, const uint8_t *bytes, size_t len)
{
    for (; len >= 8; len -= 8) {
        uint64_t word = 0;
        memcpy(&word, bytes + len - 8, 8);
        *x++ = be64toh(word);
    }
    for (size_t i = 0; i < len; i++)
        *x = (i > 0 ? *x << 8 : 0) | bytes[i];
}

void limbs_store(uint8_t *bytes, const mp_limb_t *x, size_t len)
{
    for (; len >= 8; len -= 8) {
        uint64_t word = htobe64(*x++);
        memcpy(bytes + len - 8, &word, 8);
    }
    for (size_t i = 0; i < len; i++)
        bytes[len - 1 - i] = (uint8_t)(*x >> (8 * i));
}

/* On x86, GCC keeps a carry in its flag only between these intrinsics. */
INLINE mp_limb_t add_with_carry(mp_limb_t a, mp_limb_t b, uint8_t *carry)
{
#ifdef __x86_64__
    unsigned long long sum = 0;
    *carry = _addcarry_u64(*carry, a, b, &sum);
#else
    double_limb sum = (double_limb)a + b + *carry;
    *carry = (uint8_t)(sum >> 64);
#endif
    return (mp_limb_t)sum;
}

INLINE mp_limb_t subtract_with_borrow(mp_limb_t a, mp_limb_t b, uint8_t *borrow)
{
#ifdef __x86_64__
    unsigned long long difference = 0;
    *borrow = _subborrow_u64(*borrow, a, b, &difference);
#else
    double_limb difference = (double_limb)a - b - *borrow;
    *borrow = (uint8_t)(difference >> 127);
#endif
    return (mp_limb_t)difference;
}

INLINE mp_limb_t add_limbs(mp_size_t limbs, mp_limb_t *sum, const mp_limb_t *a, const mp_limb_t *b)
{
    uint8_t carry = 0;
    UNROLLED
    for (mp_size_t i = 0; i < limbs; i++)
        sum[i] = add_with_carry(a[i], b[i], &carry);
    return carry;
}

INLINE mp_limb_t subtract_limbs(mp_size_t limbs, mp_limb_t *difference, const mp_limb_t *a,
                                const mp_limb_t *b)
{
    uint8_t borrow = 0;
    UNROLLED
    for (mp_size_t i = 0; i < limbs; i++)
        difference[i] = subtract_with_borrow(a[i], b[i], &borrow);
    return borrow;
}

/* For a value below 2 m, whose bit above the limbs is `carry`. */
INLINE void reduce_once(mp_size_t limbs, const struct modulus *m, mp_limb_t *result,
                        const mp_limb_t *value, mp_limb_t carry)
{
    mp_limb_t less[MODULAR_MAX_LIMBS];
    mask is_below = mask_of_top_bit(carry - subtract_limbs(limbs, less, value, m->limb));
    UNROLLED
    for (mp_size_t i = 0; i < limbs; i++)
        result[i] = mask_select(is_below, value[i], less[i]);
}

INLINE void add(mp_size_t limbs, const struct modulus *m, mp_limb_t *sum, const mp_limb_t *a,
                const mp_limb_t *b)
{
    mp_limb_t whole[MODULAR_MAX_LIMBS];
    reduce_once(limbs, m, sum, whole, add_limbs(limbs, whole, a, b));
}

INLINE void subtract(mp_size_t limbs, const struct modulus *m, mp_limb_t *difference,
                     const mp_limb_t *a, const mp_limb_t *b)
{
    mp_limb_t wrapped[MODULAR_MAX_LIMBS];
    mp_limb_t addend[MODULAR_MAX_LIMBS];
    mask is_negative = mask_of_top_bit(0 - subtract_limbs(limbs, wrapped, a, b));
    UNROLLED
    for (mp_size_t i = 0; i < limbs; i++)
        addend[i] = m->limb[i] & is_negative;
    (void)add_limbs(limbs, difference, wrapped, addend);
}

/* One column of a long multiplication. */
struct column {
    mp_limb_t low, middle, high;
};

INLINE void accumulate(struct column *sum, mp_limb_t a, mp_limb_t b)
{
    double_limb product = (double_limb)a * b;
    uint8_t carry = 0;
    sum->low = add_with_carry(sum->low, (mp_limb_t)product, &carry);
    sum->middle = add_with_carry(sum->middle, (mp_limb_t)(product >> 64), &carry);
    sum->high = add_with_carry(sum->high, 0, &carry);
}

/* a b + u m, column by column. Each limb of u is chosen to make its column zero. */
INLINE void multiply(mp_size_t limbs, const struct modulus *m, mp_limb_t *product,
                     const mp_limb_t *a, const mp_limb_t *b)
{
    mp_limb_t u[MODULAR_MAX_LIMBS];
    mp_limb_t upper[MODULAR_MAX_LIMBS];
    struct column sum = {0};
    UNROLLED
    for (mp_size_t i = 0; i < limbs; i++) {
        UNROLLED
        for (mp_size_t j = 0; j < i; j++) {
            accumulate(&sum, a[j], b[i - j]);
            accumulate(&sum, u[j], m->limb[i - j]);
        }
        accumulate(&sum, a[i], b[0]);
        u[i] = sum.low * m->factor;
        accumulate(&sum, u[i], m->limb[0]);
        sum = (struct column){sum.middle, sum.high, 0};
    }
    UNROLLED
    for (mp_size_t i = 0; i < limbs; i++) {
        UNROLLED
        for (mp_size_t j = i + 1; j < limbs; j++) {
            accumulate(&sum, a[j], b[limbs + i - j]);
            accumulate(&sum, u[j], m->limb[limbs + i - j]);
        }
        upper[i] = sum.low;
        sum = (struct column){sum.middle, sum.high, 0};
    }
    reduce_once(limbs, m, product, upper, sum.low);
}

INLINE mp_limb_t is_below(mp_size_t limbs, const struct modulus *m, const mp_limb_t *x)
{
    mp_limb_t difference[MODULAR_MAX_LIMBS];
    return subtract_limbs(limbs, difference, x, m->limb);
}

bool modular_is_reduced(const struct modulus *m, const mp_limb_t *x)
{
    mp_limb_t borrow = FOR_ANY_WIDTH(is_below, m, x);
    DECLASSIFY(&borrow, sizeof(borrow));
    return borrow != 0;
}

bool modular_is_zero(const struct modulus *m, const mp_limb_t *x)
{
    mp_limb_t any = 0;
    for (mp_size_t i = 0; i < m->limbs; i++)
        any |= x[i];
    mask zero = mask_zero(any);
    DECLASSIFY(&zero, sizeof(zero));
    return zero != 0;
}

void modular_add(const struct modulus *m, mp_limb_t *sum, const mp_limb_t *a, const mp_limb_t *b)
{
    FOR_ANY_WIDTH(add, m, sum, a, b);
}

void modular_subtract(const struct modulus *m, mp_limb_t *difference, const mp_limb_t *a,
                      const mp_limb_t *b)
{
    FOR_ANY_WIDTH(subtract, m, difference, a, b);
}

void modular_product(const struct modulus *m, mp_limb_t *product, const mp_limb_t *a,
                     const mp_limb_t *b)
{
    FOR_ANY_WIDTH(multiply, m, product, a, b);
}

void modular_to_montgomery(const struct modulus *m, mp_limb_t *result, const mp_limb_t *x)
{
    modular_product(m, result, x, m->r_squared);
}

void modular_from_montgomery(const struct modulus *m, mp_limb_t *result, const mp_limb_t *x)
{
    static const mp_limb_t one[MODULAR_MAX_LIMBS] = {1};
    modular_product(m, result, x, one);
}

/* x^(m - 2), by Fermat's theorem. The exponent is public. */
void modular_invert(const struct modulus *m, mp_limb_t *inverse, const mp_limb_t *x)
{
    mp_limb_t exponent[MODULAR_MAX_LIMBS];
    mp_limb_t power[MODULAR_MAX_LIMBS];
    (void)mpn_sub_1(exponent, m->limb, m->limbs, 2);
    mpn_copyi(power, x, m->limbs);
    for (size_t bit = mpn_sizeinbase(exponent, m->limbs, 2) - 1; bit-- > 0;) {
        modular_product(m, power, power, power);
        if ((exponent[bit / 64] >> bit % 64 & 1) != 0)
            modular_product(m, power, power, x);
    }
    mpn_copyi(inverse, power, m->limbs);
}
