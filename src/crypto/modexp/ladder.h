/*
 * What the kernels share. A number is a row of digits of w = 28 or 27 bits, each in a
 * 64-bit element, so that vpmuludq multiplies four pairs at once and carries can wait. Numbers are
 * in Montgomery form with R = 2^(w digits). R is at least 4 times the modulus, so products of
 * values below twice the modulus stay below that, and nothing is ever subtracted.
 *
 * Overflow: digits are at most 2^w + 2^10, and a column sums at most 2 products for each digit,
 * with a carry below 2^38. So it stays below 2^64 for up to 127 digits of 28 bits, and 511 of 27
 * bits. ifma_impl.h has digits of 52 bits, and its own bound.
 */
#pragma once

#include "crypto/modexp/modexp.h"

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX2_INLINE static inline __attribute__((target("avx2"), always_inline))
#define AVX2_LANES 4
#define DIGITS_MAX 160
#define WINDOW_BITS COMB_TEETH
#define WINDOW_ENTRIES (1 << WINDOW_BITS)

typedef __m256i vector;
typedef uint64_t digit __attribute__((may_alias));

/* sum + a b, in each element. The empty asm keeps the compiler from spilling sums. */
AVX2_INLINE vector multiply_add(vector sum, vector a, vector b)
{
    sum = _mm256_add_epi64(sum, _mm256_mul_epu32(a, b));
    __asm__("" : "+x"(sum));
    return sum;
}

void modexp_avx2_x4(struct power *powers, unsigned count);
void modexp_avx2(struct power *power);
void modexp_avx512(struct power *power);
void modexp_avx512_ifma(struct power *power);
void modexp_avx512_ifma_x8(struct power *powers, unsigned count);

/* One kernel's arithmetic. A number takes `vectors` vectors. */
struct ladder {
    size_t vectors;
    void *context;
    void (*square)(void *context, vector *x);
    void (*multiply)(void *context, vector *x, const vector *factor);
    struct span exponents[AVX2_LANES]; /* for each 64-bit element of a vector */
    vector *table;                     /* room for LADDER_TABLE_VECTORS(vectors) */
    bool long_digits;                  /* over 32 bits, which doubles that room */
    vector plain_one;                  /* the lowest vector of the number 1 */
};

#define LADDER_TABLE_VECTORS(vectors) (WINDOW_ENTRIES * (((vectors) + 1) / 2))

/* Raises `base` to the exponents, by fixed windows. `x` starts as 1 and ends in plain form. */
AVX2 void ladder_windows(const struct ladder *ladder, vector *x, vector *base);

/* Digits that lie `stride` elements apart. */
struct digits {
    digit *at;
    size_t stride;
    size_t count;
    unsigned bits;
};

/* One whole power, by the ladder or a comb. `bases` has room for COMB_TEETH numbers. */
AVX2 void ladder_raise(struct ladder *ladder, struct power *power, struct digits x, vector *bases);

void digits_set(struct digits digits, const mp_limb_t *limbs, mp_size_t count);
/* Sets them to M + 1, for the multiple M of the modulus that makes `zeros` low digits 0. */
void digits_set_scaled_modulus(struct digits digits, const struct fixed_int *modulus,
                               unsigned zeros);
/* Sets them to value R mod modulus. */
void digits_set_montgomery(struct digits digits, struct span value,
                           const struct fixed_int *modulus);
/* result = the digits modulo the modulus. A digit may still hold a carry. */
void digits_reduce(struct digits digits, const struct fixed_int *modulus, struct fixed_int *result);
