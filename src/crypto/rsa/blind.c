#include "crypto/rsa/blind.h"

#include "crypto/ct_mask.h"

/* In variable time. */
static bool invert_public(const struct rsa_key *key, struct fixed_int *value, BN_CTX *scratch)
{
    struct buffer bytes = {0};
    put_wide(&bytes, value, key->len);
    BIGNUM *number = rsa_residue(key, buffer_span(&bytes), scratch);
    buffer_free(&bytes);
    return number != NULL && rsa_invert(key, number, number) && !BN_is_zero(number) &&
           rsa_to_wide(key, number, key->width, value);
}

/* 1/r = u / (r u). The inversion sees only r u, which says nothing about r. */
static bool invert_masked(const struct rsa_key *key, const struct fixed_int *n,
                          const struct fixed_int *r, struct fixed_int *inverse, BN_CTX *scratch)
{
    struct fixed_int masked = *r;
    bool ok = fixed_int_random_mod(inverse, n) && fixed_int_multiply_mod(&masked, inverse, n);
    DECLASSIFY(masked.limb, key->width / 8);
    ok = ok && invert_public(key, &masked, scratch) && fixed_int_multiply_mod(inverse, &masked, n);
    fixed_int_wipe(&masked);
    return ok;
}

/* r^e. Only the bits of e, which are public, choose the steps. */
static bool raise_to_e(const struct rsa_key *key, const struct fixed_int *n,
                       const struct fixed_int *r, struct fixed_int *power)
{
    bool ok = true;
    *power = *r;
    for (int bit = BN_num_bits(key->e) - 2; ok && bit >= 0; bit--)
        ok = fixed_int_multiply_mod(power, power, n) &&
             (!BN_is_bit_set(key->e, bit) || fixed_int_multiply_mod(power, r, n));
    return ok;
}

bool rsa_blind(const struct rsa_key *key, struct span x, struct buffer *blinded,
               struct fixed_int *unblinder)
{
    struct fixed_int n;
    struct fixed_int r;
    struct fixed_int ciphertext;
    struct fixed_int value;
    BN_CTX *scratch = scratch_open();
    bool ok = scratch != NULL && rsa_residue(key, x, scratch) != NULL &&
              rsa_to_wide(key, key->n, key->width, &n) && fixed_int_random_mod(&r, &n) &&
              invert_masked(key, &n, &r, unblinder, scratch) && raise_to_e(key, &n, &r, &value);
    fixed_int_from_bytes(&ciphertext, key->width, x);
    ok = ok && fixed_int_multiply_mod(&value, &ciphertext, &n);
    if (ok) {
        DECLASSIFY(value.limb, key->width / 8);
        put_wide(blinded, &value, key->len);
    }
    fixed_int_wipe(&r);
    fixed_int_wipe(&value);
    scratch_close(scratch);
    return ok && !blinded->failed;
}

/* Not OpenSSL's public functions, which trim a result's leading zeros in variable time. */
bool rsa_unblind(const struct rsa_key *key, struct span root, const struct fixed_int *unblinder,
                 struct buffer *block)
{
    struct fixed_int modulus;
    struct fixed_int value;
    fixed_int_from_bytes(&value, key->width, root);
    bool ok = rsa_to_wide(key, key->n, key->width, &modulus) &&
              fixed_int_multiply_mod(&value, unblinder, &modulus);
    if (ok)
        put_wide(block, &value, key->len);
    fixed_int_wipe(&value);
    return ok && !block->failed;
}
