/*
 * Kernels: constant-time modular powers in vectors, for moduli of 2048, 3072 or 4096 bits. No
 * branch or address depends on the exponent, and all scratch space is on the caller's stack.
 */
#pragma once

#include "crypto/fixed_int.h"

#define MODEXP_LANES_MAX 8
#define COMB_TEETH 5

/* A processor that can run one kernel can run all that follow it. */
enum modexp_kernel {
    MODEXP_AVX512_IFMA,
    MODEXP_AVX512_IFMA_X8,
    MODEXP_AVX512,
    MODEXP_AVX2,
    MODEXP_AVX2_X4,
    MODEXP_NONE,
};

struct power {
    const struct fixed_int *modulus; /* odd, with a top limb that is not zero */
    struct span base;                /* big-endian, no longer than the modulus, and public */
    struct span exponent;            /* big-endian and secret; only its length is public */
    struct fixed_int result;
    /*
     * Optional, and only with one lane: base^(2^(j gap)) for j below COMB_TEETH, which replace
     * `base` and save four fifths of the squarings. The exponent has at most COMB_TEETH gap bits.
     */
    const struct span *teeth;
    size_t gap;
};

/* The first kernel that this processor can run for a modulus of this width. */
enum modexp_kernel modexp_first_kernel(size_t width);
/* The fastest for `count` waiting powers. MODEXP_NONE if OpenSSL is faster, or none can run. */
enum modexp_kernel modexp_choose(size_t width, unsigned count);
/* How many powers of one width it computes at once. Fewer take just as long. */
static inline unsigned modexp_lanes(enum modexp_kernel kernel)
{
    return kernel == MODEXP_AVX512_IFMA_X8 ? 8 : kernel == MODEXP_AVX2_X4 ? 4 : 1;
}
/* `count` is at most the kernel's lanes. */
void modexp_raise(enum modexp_kernel kernel, struct power *powers, unsigned count);

/* Big-endian and public. The base is no longer than the modulus. */
struct factor {
    struct span base;
    struct span exponent;
};

/* The product of one or two powers with short exponents. It needs IFMA, and allocates. */
MUST_USE bool modexp_product_var(const struct fixed_int *modulus, const struct factor *factors,
                                 size_t count, struct fixed_int *result);
