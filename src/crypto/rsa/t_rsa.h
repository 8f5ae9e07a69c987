/*
 * T-RSA: Shamir sharing of d over the integers, with Feldman commitments F_m = g^(coefficient m).
 *
 *     f(X) = DELTA d + O X + sum of a_m X^m for m = 1..k-1        share i = f(i), never reduced
 *
 * See docs/protocols.md, "T-RSA, for k < l".
 */
#pragma once

#include "crypto/share_ops.h"

/* 16!, the smallest multiplier that hides d for every threshold. */
#define T_RSA_DELTA INT64_C(20922789888000)

/* C: each a_m is uniform below 2^C, which leaves 96 bits of statistical slack. */
static inline size_t t_rsa_coefficient_bits(const struct rsa_key *key)
{
    return key->width + 146;
}

/* B: shares stay in [2^(B-6), 2^B) for 2^32 reshares. */
static inline size_t t_rsa_share_bits(const struct rsa_key *key)
{
    return key->width + 256;
}

/* O = 2^(B-5). */
static inline size_t t_rsa_offset_exponent(const struct rsa_key *key)
{
    return t_rsa_share_bits(key) - 5;
}

/* Combining needs gcd(e, DELTA) = 1. */
bool t_rsa_takes_exponent_var(const struct rsa_key *key);
MUST_USE bool t_rsa_share_is_valid(const struct sharing *sharing, unsigned index,
                                   struct span share);

/* For share_ops_t_rsa, in t_rsa_heal.c. */
MUST_USE bool t_rsa_heal_mask(const struct public_key *key, struct buffer *pad);
MUST_USE bool t_rsa_heal_contribution(const struct healing *healing, unsigned self,
                                      struct span share, const struct span sent[static NODE_SLOTS],
                                      const struct span received[static NODE_SLOTS],
                                      struct buffer *donation);
MUST_USE bool t_rsa_recover(const struct healing *healing,
                            const struct span donations[static NODE_SLOTS], struct buffer *share);
