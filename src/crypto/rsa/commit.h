/* Commitments: secret powers of g, in constant time. See docs/protocols.md, "RSA sharing". */
#pragma once

#include "crypto/rsa/key.h"

MUST_USE bool put_power_of_g(struct buffer *out, const struct rsa_key *key, struct span share);
/*
 * Appends g^exponent for each exponent below 2^bits, and hides leading zeros too. `bits` is at most
 * that of a T-RSA share. A key's first call takes about three times as long as later ones.
 */
MUST_USE bool put_commitments(struct buffer *out, const struct rsa_key *key,
                              const struct fixed_int *exponents, unsigned count, size_t bits);
