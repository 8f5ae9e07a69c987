/* Combining public answers into a root. See docs/protocols.md, "RSA sharing" and "Requests". */
#include "crypto/lagrange.h"
#include "crypto/rsa/pad.h"
#include "crypto/rsa/short_form.h"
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

/* Reads the answers. If any has the short form, the others are given it too. */
static bool read_answers_var(const struct rsa_key *key, const BIGNUM *x, node_set set,
                             node_set short_ones, const struct span answers[static NODE_SLOTS],
                             BIGNUM *values[static NODE_SLOTS], BN_CTX *scratch)
{
    FOR_EACH_NODE (i, set) {
        values[i] = rsa_residue_var(key, answers[i], scratch);
        if (values[i] == NULL)
            return false;
    }
    if (short_ones == 0 || short_ones == set)
        return true;
    struct bezout form;
    BIGNUM *x_inverse = BN_CTX_get(scratch);
    bool ok =
        x_inverse != NULL && short_form_of_var(key, &form) && rsa_invert_var(key, x_inverse, x);
    FOR_EACH_NODE (i, set & ~short_ones)
        ok = ok && shorten_answer_var(key, &form, x_inverse, values[i], scratch);
    return ok;
}

/* Lists y_i^|c_i| for the c_i of one sign, and returns how many there are. */
static size_t list_powers(const struct lagrange *weights, int sign,
                          BIGNUM *const values[static NODE_SLOTS],
                          struct small_power powers[static MAX_NODES])
{
    size_t count = 0;
    FOR_EACH_NODE (i, ALL_NODES) {
        int64_t weight = sign * weights->numerator[i];
        if (weight > 0)
            powers[count++] = (struct small_power){values[i], (uint32_t)weight};
    }
    return count;
}

/*
 * The product of y_i^(sign c_i), with one inversion. If there is no inverse the result is 0, which
 * leads to no root.
 */
static BIGNUM *interpolate_var(const struct rsa_key *key, const struct lagrange *weights, int sign,
                               BIGNUM *const values[static NODE_SLOTS], BN_CTX *scratch)
{
    struct small_power powers[MAX_NODES];
    BIGNUM *result = BN_CTX_get(scratch);
    size_t count = list_powers(weights, -sign, values, powers);
    if (result == NULL || !rsa_small_product_var(key, result, powers, count, scratch) ||
        !rsa_invert_var(key, result, result))
        return NULL;
    /* The signs alternate, so at most half of the array is taken. */
    count = list_powers(weights, sign, values, powers);
    powers[count++] = (struct small_power){result, 1};
    return rsa_small_product_var(key, result, powers, count, scratch) ? result : NULL;
}

/* b e - a E = 1 with 0 < a < e, where E is D for short answers and D DELTA for long ones. */
static bool bezout_var(const struct rsa_key *key, uint64_t denominator, bool is_short, BIGNUM *a,
                       BIGNUM *b, BN_CTX *scratch)
{
    struct bezout small;
    uint64_t factor = is_short ? 1 : T_RSA_DELTA;
    if (denominator <= UINT64_MAX / factor && short_bezout_var(key, denominator * factor, &small))
        return BN_set_word(a, BN_get_word(key->e) - small.a) &&
               BN_set_word(b, denominator * factor - small.b);
    BIGNUM *multiple = BN_CTX_get(scratch);
    return multiple != NULL && BN_set_word(multiple, denominator) &&
           BN_mul_word(multiple, factor) && BN_mod_inverse(a, multiple, key->e, scratch) != NULL &&
           BN_sub(a, key->e, a) && BN_mul(multiple, multiple, a, scratch) &&
           BN_add_word(multiple, 1) && BN_div(b, NULL, multiple, key->e, scratch);
}

/* The answers give y^E or y^-E. Unless E is 1, y = (y^-E)^a x^b, which needs no inverse of x. */
static BIGNUM *find_root_var(const struct rsa_key *key, const BIGNUM *x, node_set set,
                             node_set short_ones, const struct span answers[static NODE_SLOTS],
                             BN_CTX *scratch)
{
    struct lagrange weights;
    BIGNUM *values[NODE_SLOTS] = {0};
    if (!read_answers_var(key, x, set, short_ones, answers, values, scratch))
        return NULL;
    lagrange_at_var(&weights, set, 0);
    if (short_ones != 0 && weights.denominator == 1)
        return interpolate_var(key, &weights, 1, values, scratch);
    BIGNUM *y = interpolate_var(key, &weights, -1, values, scratch);
    BIGNUM *a = BN_CTX_get(scratch);
    BIGNUM *b = BN_CTX_get(scratch);
    bool ok = y != NULL && b != NULL &&
              bezout_var(key, (uint64_t)weights.denominator, short_ones != 0, a, b, scratch) &&
              rsa_power_product_var(key, y, y, a, x, b, scratch);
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
                                 node_set set, node_set short_ones,
                                 const struct span answers[static NODE_SLOTS], struct buffer *root)
{
    BN_CTX *scratch = scratch_open();
    const BIGNUM *value = scratch != NULL ? rsa_residue_var(key, x, scratch) : NULL;
    const BIGNUM *y = value == NULL ? NULL
                      : is_additive ? multiply_all_var(key, set, answers, scratch)
                                    : find_root_var(key, value, set, short_ones, answers, scratch);
    enum combined verdict = y != NULL ? rsa_check_root_var(key, y, value, scratch)
                                      : explain_failure(is_additive, key, x, set, answers);
    if (verdict == COMBINED_OK && !put_residue(root, key, y))
        verdict = COMBINED_NO_MEMORY;
    scratch_close(scratch);
    return verdict;
}

static enum combined combine_d_rsa_var(const struct public_key *key, struct span x, node_set set,
                                       node_set short_ones,
                                       const struct span answers[static NODE_SLOTS],
                                       struct buffer *root)
{
    (void)short_ones;
    return combine_var(true, key->rsa, x, set, 0, answers, root);
}

static enum combined combine_t_rsa_var(const struct public_key *key, struct span x, node_set set,
                                       node_set short_ones,
                                       const struct span answers[static NODE_SLOTS],
                                       struct buffer *root)
{
    struct bezout form;
    if ((short_ones & set) != 0 && !short_form_of_var(key->rsa, &form))
        return COMBINED_WRONG;
    return combine_var(false, key->rsa, x, set, short_ones & set, answers, root);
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
