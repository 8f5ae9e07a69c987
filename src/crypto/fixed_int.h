/*
 * Unsigned integers of a fixed, public width, for secrets. Arithmetic wraps at that width, and no
 * branch or address depends on a value. Operands of one call have the same width.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <gmp.h>

_Static_assert(GMP_NUMB_BITS == 64, "Hermes needs a 64-bit platform");

/* The widest value is a heal's sum for RSA-8192: 8192 + 256 + 64 bits. */
#define FIXED_INT_MAX_LIMBS 133

struct fixed_int {
    mp_size_t limbs;
    mp_limb_t limb[FIXED_INT_MAX_LIMBS];
};

/* Zero. `width` is in bits, a multiple of 64. */
void fixed_int_init(struct fixed_int *x, size_t width);
/* From big-endian bytes, modulo 2^width. */
void fixed_int_from_bytes(struct fixed_int *x, size_t width, struct span bytes);
/* Uniform in [0, 2^bits). */
MUST_USE bool fixed_int_random(struct fixed_int *x, size_t width, size_t bits);
/* Appends the low `len` bytes, big-endian. The buffer fails if x has fewer. */
void put_fixed_int(struct buffer *out, const struct fixed_int *x, size_t len);
void fixed_int_wipe(struct fixed_int *x);

void fixed_int_add(struct fixed_int *x, const struct fixed_int *y);
void fixed_int_subtract(struct fixed_int *x, const struct fixed_int *y);
void fixed_int_add_power_of_two(struct fixed_int *x, size_t exponent);
/* The factor is public and may be negative. */
void fixed_int_scale(struct fixed_int *x, int64_t factor);
/* x = x y mod m, where m is public and its top limb is not zero. It allocates nothing. */
MUST_USE bool fixed_int_multiply_mod(struct fixed_int *x, const struct fixed_int *y,
                                     const struct fixed_int *m);
/* Uniform in [0, m) to within 2^-128, for such an m. */
MUST_USE bool fixed_int_random_mod(struct fixed_int *x, const struct fixed_int *m);
/* Makes its result public. */
bool fixed_int_less(const struct fixed_int *x, const struct fixed_int *y);

/*
 * These divide by a secret, whereas GMP hides only the dividend. They go bit by bit, which is quick
 * enough for a deal. Operands leave the top bit clear. The result replaces x, and must fit.
 */
void fixed_int_remainder(struct fixed_int *x, const struct fixed_int *m);
/* For positive values. */
void fixed_int_lcm(struct fixed_int *x, const struct fixed_int *y);

/* The inverse modulo 2^64. */
mp_limb_t fixed_int_invert_limb(mp_limb_t odd);
/* 1/x mod m, for a public x below m. False, with a result of 0, if there is no inverse. */
bool limbs_invert_var(mp_limb_t *inverse, const mp_limb_t *x, const mp_limb_t *m, mp_size_t limbs);
