/*
 * Constant-time modular powers in vectors, for moduli that are 2048, 3072 or 4096 bits wide. No
 * branch or address depends on a secret exponent, and its scratch space is on the caller's stack.
 */
#ifndef HERMES_CRYPTO_MODEXP_MODEXP_H
#define HERMES_CRYPTO_MODEXP_MODEXP_H

#include "crypto/fixed_int.h"

#define KERNEL_LANES 4
#define KERNEL_TEETH 5

struct power {
    const struct fixed_int *modulus; /* odd, with a top limb that is not zero */
    struct span base;                /* big-endian, no longer than the modulus, and public */
    struct span exponent;            /* big-endian and secret; only its length shows */
    struct fixed_int result;
    /*
     * Optional, and not for lanes: base^(2^(j gap)) for j below KERNEL_TEETH, with an exponent of
     * at most KERNEL_TEETH gap bits. It saves four fifths of the squarings, and `base` is not read.
     */
    const struct span *teeth;
    size_t gap;
};

/* Big-endian and public. The base is no longer than the modulus. */
struct factor {
    struct span base;
    struct span exponent;
};

/* Whether this processor can run the AVX2 kernels, and they take moduli of this width. */
bool kernel_supports(size_t width);
/* One power, as soon as possible. */
void kernel_single(struct power *power);
/* The same with AVX-512. */
bool kernel_supports_512(size_t width);
void kernel_single_512(struct power *power);
/* The same with AVX-512 IFMA. */
bool kernel_supports_ifma(size_t width);
void kernel_ifma(struct power *power);
/* The product of one or two public powers with short exponents, in variable time. Allocates. */
MUST_USE bool kernel_ifma_product(const struct fixed_int *modulus, const struct factor *factors,
                                  size_t count, struct fixed_int *result);
/* Up to four of one width, with any moduli. It takes as long for one as for four. */
void kernel_lanes(struct power *powers, unsigned count);

#endif
