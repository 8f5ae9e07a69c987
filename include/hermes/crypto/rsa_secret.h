/* Powers modulo n with a secret exponent, in constant time. */
#ifndef HERMES_CRYPTO_RSA_SECRET_H
#define HERMES_CRYPTO_RSA_SECRET_H

#include "hermes/crypto/rsa.h"

/*
 * base^share. OpenSSL's time depends on the exponent's length in limbs, which is why every share
 * carries an offset that keeps its top limb non-zero.
 */
MUST_USE bool rsa_power_of_share(const struct rsa_key *key, BIGNUM *result, const BIGNUM *base,
                                 struct span share, BN_CTX *scratch);
/*
 * Appends g^exponent for each exponent below 2^bits, and hides leading zeros too. Each after the
 * first takes about a third of the time.
 */
MUST_USE bool put_commitments(struct buffer *out, const struct rsa_key *key,
                              const struct wide *exponents, unsigned count, size_t bits);
/* A node's answer: appends x^share, for 1 < x < n - 1. */
MUST_USE bool rsa_partial(const struct rsa_key *key, struct span share, struct span x,
                          struct buffer *answer, struct error *err);

#endif
