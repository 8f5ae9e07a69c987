/*
 * Edwards25519's subgroup of prime order q, on libsodium. Scalars are little-endian and below q.
 * None of these calls allocates or needs sodium_init, which may end the process.
 */
#pragma once

#include "base/error.h"
#include "crypto/ed25519/sizes.h"

#include <stdint.h>

/* Makes its result public. */
bool edwards_is_scalar(const uint8_t x[static ED25519_LEN]);
/* The denominator is positive. */
void edwards_ratio_var(uint8_t x[static ED25519_LEN], int64_t numerator, int64_t denominator);
/* a b + c. The result may be an operand. */
void edwards_multiply_add(uint8_t result[static ED25519_LEN], const uint8_t a[static ED25519_LEN],
                          const uint8_t b[static ED25519_LEN], const uint8_t c[static ED25519_LEN]);
/* x G, which becomes public. It fails for zero. */
MUST_USE bool edwards_multiple(uint8_t point[static ED25519_LEN],
                               const uint8_t x[static ED25519_LEN]);

/* Whether it is canonical, of order q, and so not the identity. */
bool edwards_is_point_var(const uint8_t point[static ED25519_LEN]);
/* False if libsodium takes a point of order 2q for one of order q, which is CVE-2025-69277. */
bool edwards_checks_order(void);

/* Starts as EDWARDS_EMPTY_SUM. After a term that is not of order q, it stays failed. */
struct edwards_sum {
    uint8_t point[ED25519_LEN];
    bool has_terms;
    bool failed;
};

#define EDWARDS_EMPTY_SUM ((struct edwards_sum){.point = {1}})

/* The weight is public and not zero. NULL stands for 1. */
void edwards_add_var(struct edwards_sum *sum, const uint8_t point[static ED25519_LEN],
                     const uint8_t *weight);
/* For a multiple of G or another sum, which need no check. */
void edwards_add_trusted_var(struct edwards_sum *sum, const uint8_t point[static ED25519_LEN]);
/* Whether all terms were good and the sum is not the identity. */
bool edwards_sum_is_point_var(const struct edwards_sum *sum);
