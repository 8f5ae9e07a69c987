/* Powers modulo n with a secret exponent, in constant time. */
#ifndef HERMES_CRYPTO_RSA_PARTIAL_H
#define HERMES_CRYPTO_RSA_PARTIAL_H

#include "crypto/rsa/key.h"

/* x^share, for 0 < x < n. */
struct partial {
    const struct rsa_key *key;
    struct span share;
    struct span x;
    struct buffer *answer; /* it is appended here, or this buffer fails */
};

/*
 * Together if that is faster, and in any order. OpenSSL's time depends on the exponent's length in
 * limbs, which is why every share carries an offset that keeps its top limb non-zero.
 */
void rsa_raise_all(struct partial *partials, size_t count);
MUST_USE bool put_power_of_g(struct buffer *out, const struct rsa_key *key, struct span share);
/*
 * Appends g^exponent for each exponent below 2^bits, and hides leading zeros too. `bits` is at most
 * that of a T-RSA share. Each after a key's first takes about a third of the time.
 */
MUST_USE bool put_commitments(struct buffer *out, const struct rsa_key *key,
                              const struct fixed_int *exponents, unsigned count, size_t bits);

#endif
