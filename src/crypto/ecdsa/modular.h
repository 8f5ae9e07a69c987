/*
 * Integers below an odd modulus m of a curve's size: its order, or the prime of its coordinates.
 * No branch or address depends on a value, and a result may be one of the operands. At four limbs,
 * GMP's and OpenSSL's calls cost several times the arithmetic in them.
 */
#pragma once

#include "base/error.h"

#include <gmp.h>
#include <openssl/types.h>

#define MODULAR_MAX_LIMBS 9

/* R is 2^(64 limbs). */
struct modulus {
    mp_size_t limbs;
    mp_limb_t limb[MODULAR_MAX_LIMBS];
    mp_limb_t r_squared[MODULAR_MAX_LIMBS];
    mp_limb_t factor; /* -1 / m, modulo 2^64 */
};

MUST_USE bool modulus_init_var(struct modulus *m, const BIGNUM *number);

/* Big-endian bytes. */
void limbs_load(mp_limb_t *x, const uint8_t *bytes, size_t len);
void limbs_store(uint8_t *bytes, const mp_limb_t *x, size_t len);
MUST_USE bool limbs_of_bignum(mp_limb_t *x, mp_size_t limbs, const BIGNUM *number);

/* Both make their result public. */
bool modular_is_reduced(const struct modulus *m, const mp_limb_t *x);
bool modular_is_zero(const struct modulus *m, const mp_limb_t *x);

void modular_add(const struct modulus *m, mp_limb_t *sum, const mp_limb_t *a, const mp_limb_t *b);
void modular_subtract(const struct modulus *m, mp_limb_t *difference, const mp_limb_t *a,
                      const mp_limb_t *b);
/* Montgomery's product, a b / R. One of the factors may be any value below R. */
void modular_product(const struct modulus *m, mp_limb_t *product, const mp_limb_t *a,
                     const mp_limb_t *b);
/* x R, and x / R. */
void modular_to_montgomery(const struct modulus *m, mp_limb_t *result, const mp_limb_t *x);
void modular_from_montgomery(const struct modulus *m, mp_limb_t *result, const mp_limb_t *x);
/* In Montgomery form, for a prime m. The inverse of zero is zero. */
void modular_invert(const struct modulus *m, mp_limb_t *inverse, const mp_limb_t *x);
