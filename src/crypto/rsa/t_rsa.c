#include "crypto/rsa/t_rsa.h"

#include "crypto/rsa/commit.h"
#include "crypto/rsa/import.h"

#include <openssl/crypto.h>

void put_evaluation(struct buffer *out, const struct fixed_int *coefficients, unsigned count,
                    unsigned index)
{
    struct fixed_int value = coefficients[count - 1];
    for (unsigned m = count - 1; m-- > 0;) {
        fixed_int_scale(&value, index);
        fixed_int_add(&value, &coefficients[m]);
    }
    put_wide(out, &value, (size_t)value.limbs * 8);
    fixed_int_wipe(&value);
}

static bool draw_polynomial(const struct sharing *sharing, const EVP_PKEY *secret,
                            struct fixed_int coefficients[static MAX_NODES])
{
    const struct rsa_key *key = sharing->key->rsa;
    size_t width = t_rsa_share_bits(key);
    if (!rsa_private_exponent(key, secret, width, &coefficients[0]))
        return false;
    fixed_int_scale(&coefficients[0], T_RSA_DELTA);
    for (unsigned m = 1; m < sharing->threshold; m++) {
        if (!fixed_int_random(&coefficients[m], width, t_rsa_coefficient_bits(key)))
            return false;
    }
    fixed_int_add_power_of_two(&coefficients[1], t_rsa_offset_exponent(key));
    return true;
}

static bool deal(const struct sharing *sharing, const EVP_PKEY *secret, struct dealt *out,
                 struct error *err)
{
    const struct rsa_key *key = sharing->key->rsa;
    if (!deal_check_threshold(&scheme_t_rsa, sharing, err))
        return false;
    if (!t_rsa_takes_exponent_var(key))
        return FAIL(err, ERROR_UNSUPPORTED, "the public exponent has a factor below 17");

    struct fixed_int coefficients[MAX_NODES];
    bool ok = draw_polynomial(sharing, secret, coefficients) &&
              put_commitments(&out->commitments, key, coefficients, sharing->threshold,
                              t_rsa_share_bits(key));
    FOR_EACH_NODE (i, ok ? sharing->members : 0) {
        put_evaluation(&out->shares[i], coefficients, sharing->threshold, i);
        ok = !out->shares[i].failed;
    }
    wipe(coefficients, sizeof(coefficients));
    if (!ok)
        return FAIL(err, ERROR_MALFORMED, "the key's private exponent is missing or not below n");
    return deal_check_result(&scheme_t_rsa, sharing, out, err);
}

BIGNUM *t_rsa_committed_value_var(const struct rsa_key *key, struct span commitments,
                                  unsigned index, BN_CTX *scratch)
{
    BIGNUM *value = BN_CTX_get(scratch);
    if (value == NULL || !BN_one(value))
        return NULL;
    for (size_t m = commitments.len / key->len; m-- > 0;) {
        struct span bytes = {commitments.data + m * key->len, key->len};
        const BIGNUM *commitment = rsa_residue_var(key, bytes, scratch);
        if (commitment == NULL || !rsa_power_small_var(key, value, value, index, scratch) ||
            !rsa_multiply_var(key, value, value, commitment, scratch))
            return NULL;
    }
    return value;
}

bool t_rsa_squares_match_var(const struct rsa_key *key, struct span power, BIGNUM *expected,
                             BN_CTX *scratch)
{
    struct buffer squares = {0};
    BIGNUM *actual = rsa_residue_var(key, power, scratch);
    bool ok = actual != NULL && rsa_multiply_var(key, actual, actual, actual, scratch) &&
              rsa_multiply_var(key, expected, expected, expected, scratch) &&
              put_residue(&squares, key, actual) && put_residue(&squares, key, expected) &&
              CRYPTO_memcmp(squares.data, squares.data + key->len, key->len) == 0;
    buffer_free(&squares);
    return ok;
}

/* F_0^e = g^DELTA. */
static bool commits_to_key(const struct rsa_key *key, struct span commitments, BN_CTX *scratch)
{
    const BIGNUM *constant =
        rsa_residue_var(key, (struct span){commitments.data, key->len}, scratch);
    BIGNUM *expected = BN_CTX_get(scratch);
    return constant != NULL && expected != NULL &&
           rsa_power_small_var(key, expected, key->g, T_RSA_DELTA, scratch) &&
           rsa_check_root_var(key, constant, expected, scratch) == COMBINED_OK;
}

bool t_rsa_share_is_valid(const struct sharing *sharing, unsigned index, struct span share)
{
    const struct rsa_key *key = sharing->key->rsa;
    if (!set_has(ALL_NODES, index) || sharing->threshold < 2 ||
        share.len != t_rsa_share_bits(key) / 8 ||
        sharing->commitments.len != sharing->threshold * key->len)
        return false;
    BN_CTX *scratch = scratch_open();
    if (scratch == NULL)
        return false;
    BIGNUM *expected = t_rsa_committed_value_var(key, sharing->commitments, index, scratch);
    struct buffer power = {0};
    bool ok = expected != NULL && commits_to_key(key, sharing->commitments, scratch) &&
              put_power_of_g(&power, key, share) &&
              t_rsa_squares_match_var(key, buffer_span(&power), expected, scratch);
    buffer_free(&power);
    scratch_close(scratch);
    return ok;
}

const struct share_ops share_ops_t_rsa = {
    .deal = deal,
    .share_is_valid = t_rsa_share_is_valid,
    .draw_deltas = t_rsa_draw_deltas,
    .apply_deltas = t_rsa_apply_deltas,
    .heal_mask = t_rsa_heal_mask,
    .heal_contribution = t_rsa_heal_contribution,
    .recover = t_rsa_recover,
};
