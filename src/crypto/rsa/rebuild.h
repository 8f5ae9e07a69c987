/* An RSA private key from what its shares add up to. */
#pragma once

#include "crypto/rsa/key.h"

/*
 * For a secret `sum` that is scale * second_scale * d modulo lambda(n). It factors n, into any
 * number of primes, and checks the result against n and e. The key's d is the least one. NULL on
 * failure.
 */
EVP_PKEY *rsa_rebuild(const struct rsa_key *key, const struct fixed_int *sum, uint64_t scale,
                      uint64_t second_scale, struct span spki);
