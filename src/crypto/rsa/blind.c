#include "crypto/rsa/blind.h"

#include "crypto/ct_mask.h"

/* 1/r = u / (r u). The inversion sees only r u, which says nothing about r. */
static bool invert_masked(const struct fixed_int *n, const struct fixed_int *r,
                          struct fixed_int *inverse)
{
    struct fixed_int masked = *r;
    bool ok = fixed_int_random_mod(inverse, n) && fixed_int_multiply_mod(&masked, inverse, n);
    DECLASSIFY(masked.limb, (size_t)n->limbs * 8);
    ok = ok && limbs_invert_var(masked.limb, masked.limb, n->limb, n->limbs) &&
         fixed_int_multiply_mod(inverse, &masked, n);
    fixed_int_wipe(&masked);
    return ok;
}

/* r^e. Only the bits of e, which are public, choose the steps. */
static bool raise_to_e(const struct rsa_key *key, const struct fixed_int *r,
                       struct fixed_int *power)
{
    bool ok = true;
    *power = *r;
    for (int bit = BN_num_bits(key->e) - 2; ok && bit >= 0; bit--)
        ok = fixed_int_multiply_mod(power, power, &key->modulus) &&
             (!BN_is_bit_set(key->e, bit) || fixed_int_multiply_mod(power, r, &key->modulus));
    return ok;
}

bool rsa_blind(const struct rsa_key *key, struct span x, struct buffer *blinded,
               struct fixed_int *unblinder)
{
    const struct fixed_int *n = &key->modulus;
    struct fixed_int r;
    struct fixed_int ciphertext;
    struct fixed_int value;
    BN_CTX *scratch = scratch_open();
    bool ok = scratch != NULL && rsa_residue_var(key, x, scratch) != NULL &&
              fixed_int_random_mod(&r, n) && invert_masked(n, &r, unblinder) &&
              raise_to_e(key, &r, &value);
    fixed_int_from_bytes(&ciphertext, key->width, x);
    ok = ok && fixed_int_multiply_mod(&value, &ciphertext, n);
    if (ok) {
        DECLASSIFY(value.limb, key->width / 8);
        put_fixed_int(blinded, &value, key->len);
    }
    fixed_int_wipe(&r);
    fixed_int_wipe(&value);
    scratch_close(scratch);
    return ok && !blinded->failed;
}

/* OpenSSL's public functions would trim the result's leading zeros in variable time. */
bool rsa_unblind(const struct rsa_key *key, struct span root, const struct fixed_int *unblinder,
                 struct buffer *block)
{
    struct fixed_int value;
    fixed_int_from_bytes(&value, key->width, root);
    bool ok = fixed_int_multiply_mod(&value, unblinder, &key->modulus);
    if (ok)
        put_fixed_int(block, &value, key->len);
    fixed_int_wipe(&value);
    return ok && !block->failed;
}
