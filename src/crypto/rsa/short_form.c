#include "crypto/rsa/short_form.h"

#include "crypto/rsa/t_rsa.h"

/* Euclid's algorithm, which keeps rest = factor value modulo m. 0 if there is no inverse. */
static uint64_t invert_word_var(uint64_t value, uint64_t m)
{
    int64_t rest[2] = {(int64_t)m, (int64_t)(value % m)};
    int64_t factor[2] = {0, 1};
    while (rest[1] > 1) {
        int64_t quotient = rest[0] / rest[1];
        int64_t next_rest = rest[0] % rest[1];
        int64_t next_factor = factor[0] - quotient * factor[1];
        rest[0] = rest[1];
        rest[1] = next_rest;
        factor[0] = factor[1];
        factor[1] = next_factor;
    }
    return rest[1] == 0 ? 0 : (uint64_t)(factor[1] < 0 ? factor[1] + (int64_t)m : factor[1]);
}

bool short_bezout_var(const struct rsa_key *key, uint64_t multiple, struct bezout *out)
{
    if (BN_num_bits(key->e) > SHORT_FORM_E_BITS_MAX)
        return false;
    uint64_t e = BN_get_word(key->e);
    uint64_t a = invert_word_var(multiple, e);
    /* In two parts, because a E may not fit in 64 bits. */
    *out = (struct bezout){a, a * (multiple / e) + a * (multiple % e) / e};
    return a != 0;
}

bool short_form_of_var(const struct rsa_key *key, struct bezout *form)
{
    return short_bezout_var(key, T_RSA_DELTA, form);
}

/* A share is far above beta, so the difference is positive. */
void put_short_exponent(struct buffer *out, const struct bezout *form, struct span share)
{
    size_t len = share.len;
    for (uint64_t rest = form->a; rest > 0; rest >>= 8)
        len++;
    struct fixed_int exponent;
    struct fixed_int beta;
    size_t width = (len + 7) / 8 * 64;
    fixed_int_from_bytes(&exponent, width, share);
    fixed_int_scale(&exponent, (int64_t)form->a);
    fixed_int_init(&beta, width);
    beta.limb[0] = form->b;
    fixed_int_subtract(&exponent, &beta);
    put_fixed_int(out, &exponent, len);
    fixed_int_wipe(&exponent);
}

bool shorten_answer_var(const struct rsa_key *key, const struct bezout *form,
                        const BIGNUM *x_inverse, BIGNUM *answer, BN_CTX *scratch)
{
    BN_CTX_start(scratch);
    BIGNUM *alpha = BN_CTX_get(scratch);
    BIGNUM *beta = BN_CTX_get(scratch);
    bool ok = beta != NULL && BN_set_word(alpha, form->a) && BN_set_word(beta, form->b) &&
              rsa_power_product_var(key, answer, answer, alpha, x_inverse, beta, scratch);
    BN_CTX_end(scratch);
    return ok;
}
