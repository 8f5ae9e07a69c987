/* The private numbers of an imported RSA key. Only the dealer ever has them. */
#pragma once

#include "base/id.h"
#include "crypto/rsa/key.h"

/* d, which must be in (0, n). */
MUST_USE bool rsa_private_exponent(const struct rsa_key *key, const EVP_PKEY *secret, size_t width,
                                   struct fixed_int *d);
/*
 * (d - shift) mod lambda(n), for any number of primes. The shift is wider than n, and at least
 * `width` wide, with its top bit clear.
 */
MUST_USE bool rsa_shifted_exponent(const struct rsa_key *key, const EVP_PKEY *secret,
                                   const struct fixed_int *shift, size_t width,
                                   struct fixed_int *shifted);
/* SHA-256 of d, padded to the length of n: OpenSSL's key for implicit rejection. */
MUST_USE bool rsa_rejection_secret(const struct rsa_key *key, const EVP_PKEY *secret,
                                   struct id *out);
