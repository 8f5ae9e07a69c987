/*
 * Unsigned integers of a fixed, public width, for secrets. Arithmetic wraps at that width, and no
 * branch or address depends on a value. Operands of one call have the same width.
 */
#ifndef HERMES_CRYPTO_FIXED_INT_H
#define HERMES_CRYPTO_FIXED_INT_H

#include "base/buffer.h"
#include "base/error.h"

#include <gmp.h>

_Static_assert(GMP_NUMB_BITS == 64, "Hermes needs a 64-bit platform");

/* The widest value is a heal's sum for RSA-8192: 8192 + 256 + 64 bits. */
#define WIDE_MAX_LIMBS 133

struct wide {
    mp_size_t limbs;
    mp_limb_t limb[WIDE_MAX_LIMBS];
};

/* Zero. `width` is in bits, a multiple of 64. */
void wide_init(struct wide *x, size_t width);
/* From big-endian bytes, modulo 2^width. */
void wide_from_bytes(struct wide *x, size_t width, struct span bytes);
/* Uniform in [0, 2^bits). */
MUST_USE bool wide_random(struct wide *x, size_t width, size_t bits);
/* Appends the low `len` bytes, big-endian. More than the width is a failed write. */
void put_wide(struct buffer *out, const struct wide *x, size_t len);
void wide_wipe(struct wide *x);

void wide_add(struct wide *x, const struct wide *y);
void wide_subtract(struct wide *x, const struct wide *y);
void wide_add_power_of_two(struct wide *x, size_t exponent);
/* The factor is public and may be negative. */
void wide_scale(struct wide *x, int64_t factor);
/* x = x y mod m, where m is public and its top limb is not zero. It allocates nothing. */
MUST_USE bool wide_multiply_mod(struct wide *x, const struct wide *y, const struct wide *m);
/* Uniform in [0, m) to within 2^-128, for such an m. */
MUST_USE bool wide_random_mod(struct wide *x, const struct wide *m);
bool wide_less(const struct wide *x, const struct wide *y);

/* Modulo 2^64. */
mp_limb_t wide_invert_limb(mp_limb_t odd);

#endif
