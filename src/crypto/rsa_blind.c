#include "hermes/crypto/rsa_blind.h"

#include "hermes/crypto/random.h"

/* Uniform modulo n, to within 2^-128. */
static BIGNUM *random_residue(const struct rsa_key *key, BN_CTX *scratch)
{
    uint8_t bytes[RSA_MAX_BYTES + 16];
    BIGNUM *value = BN_CTX_get(scratch);
    bool ok = value != NULL && random_bytes(bytes, key->len + 16) &&
              BN_bin2bn(bytes, (int)key->len + 16, value) != NULL &&
              BN_nnmod(value, value, key->n, scratch);
    wipe(bytes, sizeof(bytes));
    return ok ? value : NULL;
}

/* The inversion takes variable time, so it sees only r u: 1/r = u / (r u). */
static bool invert_masked(const struct rsa_key *key, const BIGNUM *r, struct wide *inverse,
                          BN_CTX *scratch)
{
    const BIGNUM *u = random_residue(key, scratch);
    BIGNUM *w = BN_CTX_get(scratch);
    return u != NULL && w != NULL && rsa_multiply(key, w, r, u, scratch) && rsa_invert(key, w, w) &&
           rsa_multiply(key, w, w, u, scratch) && rsa_to_wide(key, w, key->width, inverse);
}

bool rsa_blind(const struct rsa_key *key, struct span x, struct buffer *blinded,
               struct wide *unblinder)
{
    BN_CTX *scratch = scratch_open();
    const BIGNUM *value = scratch != NULL ? rsa_residue(key, x, scratch) : NULL;
    BIGNUM *r = value != NULL ? random_residue(key, scratch) : NULL;
    bool ok = r != NULL && invert_masked(key, r, unblinder, scratch) &&
              rsa_power(key, r, r, key->e, scratch) && rsa_multiply(key, r, r, value, scratch) &&
              put_residue(blinded, key, r);
    scratch_close(scratch);
    return ok;
}

/* Not OpenSSL's public functions, which trim a result's leading zeros in variable time. */
bool rsa_unblind(const struct rsa_key *key, struct span root, const struct wide *unblinder,
                 struct buffer *block)
{
    struct wide modulus;
    struct wide value;
    wide_from_bytes(&value, key->width, root);
    bool ok = rsa_to_wide(key, key->n, key->width, &modulus) &&
              wide_multiply_mod(&value, unblinder, &modulus);
    if (ok)
        put_wide(block, &value, key->len);
    wide_wipe(&value);
    return ok && !block->failed;
}
