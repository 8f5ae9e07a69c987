/* An RSA public key, and arithmetic modulo its n. See docs/protocols.md, "RSA sharing". */
#pragma once

#include "base/reader.h"
#include "crypto/modexp/modexp.h"
#include "crypto/request.h"

#include <openssl/bn.h>

#define RSA_MIN_BITS 2048
#define RSA_MAX_BITS 8192
#define RSA_MAX_BYTES (RSA_MAX_BITS / 8)
/* PKCS#1 v1.5 padding is at least 00, the block type, eight bytes that are not zero, and 00. */
#define PKCS1_OVERHEAD 11

/* Public powers of g. put_commitments caches them, because they are most of its work. */
struct comb_teeth {
    bool known;
    uint8_t residues[];
};
#define COMB_TEETH_SIZE(len) (sizeof(struct comb_teeth) + COMB_TEETH * (len))

/* Threads may share it, but only one may call commit.h. A residue is `len` big-endian bytes. */
struct rsa_key {
    BIGNUM *n;
    BIGNUM *e;
    BIGNUM *g; /* the commitment base, a square that only n and e determine */
    struct comb_teeth *teeth;
    struct fixed_int modulus; /* n again */
    BN_MONT_CTX *montgomery;
    size_t bits;
    size_t len;
    size_t width; /* N: `bits` rounded up to 64 */
};

/* Any size up to RSA_MAX_BITS. RSA_MIN_BITS is a policy, which the dealer applies on import. */
struct rsa_key *rsa_key_new(struct span n, struct span e);
void rsa_key_free(struct rsa_key *key);

/* A BN_CTX with an open frame, so that BN_CTX_get works at once. NULL on failure. */
BN_CTX *scratch_open(void);
void scratch_close(BN_CTX *scratch);

/* A residue in (0, n), in `scratch`. NULL for any other value or length. */
BIGNUM *rsa_residue_var(const struct rsa_key *key, struct span bytes, BN_CTX *scratch);
MUST_USE bool put_residue(struct buffer *out, const struct rsa_key *key, const BIGNUM *value);

/* For a value below 2^(8 len), in constant time. */
MUST_USE bool rsa_to_fixed_int(const struct rsa_key *key, const BIGNUM *value, size_t width,
                               struct fixed_int *out);

/* These are for public values. The result may be one of the operands. */
MUST_USE bool rsa_multiply_var(const struct rsa_key *key, BIGNUM *result, const BIGNUM *a,
                               const BIGNUM *b, BN_CTX *scratch);
MUST_USE bool rsa_power_var(const struct rsa_key *key, BIGNUM *result, const BIGNUM *base,
                            const BIGNUM *exponent, BN_CTX *scratch);
MUST_USE bool rsa_power_small_var(const struct rsa_key *key, BIGNUM *result, const BIGNUM *base,
                                  uint64_t exponent, BN_CTX *scratch);
/* One factor of rsa_small_product_var. */
struct small_power {
    const BIGNUM *base;
    uint32_t exponent;
};
/* The product of up to MAX_NODES powers, which share their squarings. Bases are below n. */
MUST_USE bool rsa_small_product_var(const struct rsa_key *key, BIGNUM *result,
                                    const struct small_power *powers, size_t count,
                                    BN_CTX *scratch);
/* x^a y^b, for operands below n. `y` and `b` may both be NULL. */
MUST_USE bool rsa_power_product_var(const struct rsa_key *key, BIGNUM *result, const BIGNUM *x,
                                    const BIGNUM *a, const BIGNUM *y, const BIGNUM *b,
                                    BN_CTX *scratch);
/* The result is 0 if the value has no inverse. */
MUST_USE bool rsa_invert_var(const struct rsa_key *key, BIGNUM *result, const BIGNUM *value);
/* Whether root^e = value. */
MUST_USE enum combined rsa_check_root_var(const struct rsa_key *key, const BIGNUM *root,
                                          const BIGNUM *value, BN_CTX *scratch);
