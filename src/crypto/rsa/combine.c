/* Combining public answers into a root. See docs/protocols.md, "RSA sharing" and "Requests". */
#include "crypto/lagrange.h"
#include "crypto/rsa/pad.h"
#include "crypto/rsa/t_rsa.h"

bool t_rsa_takes_exponent_var(const struct rsa_key *key)
{
    for (BN_ULONG factor = 2; factor <= MAX_NODES; factor++) {
        if (BN_mod_word(key->e, factor) == 0)
            return false;
    }
    return true;
}

static BIGNUM *multiply_all_var(const struct rsa_key *key, node_set set,
                                const struct span answers[static NODE_SLOTS], BN_CTX *scratch)
{
    BIGNUM *product = BN_CTX_get(scratch);
    if (product == NULL || !BN_one(product))
        return NULL;
    FOR_EACH_NODE (i, set) {
        const BIGNUM *answer = rsa_residue_var(key, answers[i], scratch);
        if (answer == NULL || !rsa_multiply_var(key, product, product, answer, scratch))
            return NULL;
    }
    return product;
}

/* The product of y_i^|c_i| over the c_i of one sign. */
static BIGNUM *weighted_product_var(const struct rsa_key *key, const struct lagrange *weights,
                                    int sign, const struct span answers[static NODE_SLOTS],
                                    BN_CTX *scratch)
{
    BIGNUM *product = BN_CTX_get(scratch);
    if (product == NULL || !BN_one(product))
        return NULL;
    FOR_EACH_NODE (i, ALL_NODES) {
        int64_t weight = sign * weights->numerator[i];
        if (weight <= 0)
            continue;
        BIGNUM *answer = rsa_residue_var(key, answers[i], scratch);
        if (answer == NULL ||
            !rsa_power_small_var(key, answer, answer, (uint64_t)weight, scratch) ||
            !(BN_is_one(product) ? BN_copy(product, answer) != NULL
                                 : rsa_multiply_var(key, product, product, answer, scratch)))
            return NULL;
    }
    return product;
}

/* a E - b e = 1, where E = D DELTA. */
static bool bezout_var(const struct rsa_key *key, int64_t denominator, BIGNUM *a, BIGNUM *b,
                       BN_CTX *scratch)
{
    BIGNUM *multiple = BN_CTX_get(scratch);
    return multiple != NULL && BN_set_word(multiple, (BN_ULONG)denominator) &&
           BN_mul_word(multiple, T_RSA_DELTA) &&
           BN_mod_inverse(a, multiple, key->e, scratch) != NULL &&
           BN_mul(multiple, multiple, a, scratch) && BN_sub_word(multiple, 1) &&
           BN_div(b, NULL, multiple, key->e, scratch);
}

/*
 * P / M = y^E, so y = (P / M)^a (1 / x)^b, whose two powers share their squarings. The inverse of
 * M x gives both 1 / M and 1 / x. If it has none, y is 0, which is no root.
 */
static BIGNUM *interpolate_var(const struct rsa_key *key, const BIGNUM *x, node_set set,
                               const struct span answers[static NODE_SLOTS], BN_CTX *scratch)
{
    struct lagrange weights;
    lagrange_at_var(&weights, set, 0);
    BIGNUM *plus = weighted_product_var(key, &weights, 1, answers, scratch);
    BIGNUM *minus = weighted_product_var(key, &weights, -1, answers, scratch);
    BIGNUM *a = BN_CTX_get(scratch);
    BIGNUM *b = BN_CTX_get(scratch);
    BIGNUM *inverse = BN_CTX_get(scratch);
    BIGNUM *y = BN_CTX_get(scratch);
    bool ok = plus != NULL && minus != NULL && y != NULL &&
              bezout_var(key, weights.denominator, a, b, scratch) &&
              rsa_multiply_var(key, inverse, minus, x, scratch) &&
              rsa_invert_var(key, inverse, inverse) &&
              rsa_multiply_var(key, plus, plus, x, scratch) &&
              rsa_multiply_var(key, plus, plus, inverse, scratch) &&
              rsa_multiply_var(key, inverse, inverse, minus, scratch) &&
              rsa_power_product_var(key, y, plus, a, inverse, b, scratch);
    return ok ? y : NULL;
}

/* Unless the inputs are at fault, only an allocation can have stopped the arithmetic. */
static enum combined explain_failure(bool is_additive, const struct rsa_key *key, struct span x,
                                     node_set set, const struct span answers[static NODE_SLOTS])
{
    bool usable = rsa_classify_var(key, x) == RSA_VALUE_ORDINARY &&
                  (is_additive || t_rsa_takes_exponent_var(key));
    FOR_EACH_NODE (i, set)
        usable = usable && rsa_classify_var(key, answers[i]) == RSA_VALUE_ORDINARY;
    return usable ? COMBINED_NO_MEMORY : COMBINED_WRONG;
}

static enum combined combine_var(bool is_additive, const struct rsa_key *key, struct span x,
                                 node_set set, const struct span answers[static NODE_SLOTS],
                                 struct buffer *root)
{
    BN_CTX *scratch = scratch_open();
    const BIGNUM *value = scratch != NULL ? rsa_residue_var(key, x, scratch) : NULL;
    const BIGNUM *y = value == NULL ? NULL
                      : is_additive ? multiply_all_var(key, set, answers, scratch)
                                    : interpolate_var(key, value, set, answers, scratch);
    enum combined verdict = y != NULL ? rsa_check_root_var(key, y, value, scratch)
                                      : explain_failure(is_additive, key, x, set, answers);
    if (verdict == COMBINED_OK && !put_residue(root, key, y))
        verdict = COMBINED_NO_MEMORY;
    scratch_close(scratch);
    return verdict;
}

static enum combined combine_d_rsa_var(const struct public_key *key, struct span x, node_set set,
                                       const struct span answers[static NODE_SLOTS],
                                       struct buffer *root)
{
    return combine_var(true, key->rsa, x, set, answers, root);
}

static enum combined combine_t_rsa_var(const struct public_key *key, struct span x, node_set set,
                                       const struct span answers[static NODE_SLOTS],
                                       struct buffer *root)
{
    return combine_var(false, key->rsa, x, set, answers, root);
}

const struct scheme scheme_d_rsa = {
    .mode = MODE_D_RSA,
    .family = FAMILY_RSA,
    .name = "d-rsa",
    .is_additive = true,
    .combine_var = combine_d_rsa_var,
};

const struct scheme scheme_t_rsa = {
    .mode = MODE_T_RSA,
    .family = FAMILY_RSA,
    .name = "t-rsa",
    .heal_can_leak = true,
    .combine_var = combine_t_rsa_var,
};
