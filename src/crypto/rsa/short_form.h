/*
 * The short form of a T-RSA answer: x^(alpha s - beta) for the share s, where
 * alpha DELTA - beta e = 1. See docs/protocols.md, "The short form".
 */
#pragma once

#include "crypto/rsa/key.h"

/* alpha is below e and lengthens every node's exponent, so a longer e has no short form. */
#define SHORT_FORM_E_BITS_MAX 32

/* a E - b e = 1, with 0 < a < e and 0 <= b < E. */
struct bezout {
    uint64_t a;
    uint64_t b;
};

/* False if e is too long for the short form, or has a factor in common with `multiple`. */
MUST_USE bool short_bezout_var(const struct rsa_key *key, uint64_t multiple, struct bezout *out);
/* Gives alpha and beta, if the key has a short form. */
MUST_USE bool short_form_of_var(const struct rsa_key *key, struct bezout *form);
/* Appends alpha s - beta, in constant time. Its length depends only on the share's and on alpha. */
void put_short_exponent(struct buffer *out, const struct bezout *form, struct span share);
/* Turns x^s into the short form, in place. `x_inverse` is from rsa_invert_var. */
MUST_USE bool shorten_answer_var(const struct rsa_key *key, const struct bezout *form,
                                 const BIGNUM *x_inverse, BIGNUM *answer, BN_CTX *scratch);
