#include "crypto/rsa/t_rsa.h"

#include "crypto/lagrange.h"
#include "crypto/rsa/commit.h"
#include "crypto/rsa/import.h"
#include "crypto/rsa/rebuild.h"

#include <openssl/crypto.h>

/* Appends the polynomial's value at `index`, as wide as a share. */
static void put_evaluation(struct buffer *out, const struct fixed_int *coefficients, unsigned count,
                           unsigned index)
{
    struct fixed_int value = coefficients[count - 1];
    for (unsigned m = count - 1; m-- > 0;) {
        fixed_int_scale(&value, index);
        fixed_int_add(&value, &coefficients[m]);
    }
    put_fixed_int(out, &value, (size_t)value.limbs * 8);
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

/* The product of F_m^(index^m), which is g^f(index). NULL if an F_m is not in (0, n). */
static BIGNUM *committed_value_var(const struct rsa_key *key, struct span commitments,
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

/* Compares squares, because a dishonest member could flip a sign unseen. Overwrites `expected`. */
static bool squares_match_var(const struct rsa_key *key, struct span power, BIGNUM *expected,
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
    BIGNUM *expected = committed_value_var(key, sharing->commitments, index, scratch);
    struct buffer power = {0};
    bool ok = expected != NULL && commits_to_key(key, sharing->commitments, scratch) &&
              put_power_of_g(&power, key, share) &&
              squares_match_var(key, buffer_span(&power), expected, scratch);
    buffer_free(&power);
    scratch_close(scratch);
    return ok;
}

/*
 * In a reshare each member adds a polynomial z with z(0) = 0. It sends member i the commitments
 * g^(a_m) and z(i). The commitments force the zero constant, the degree and integer coefficients. A
 * trial signature would not: it accepts X(X-1)/6, after which an absent node can never be healed.
 * See docs/protocols.md, "Resharing".
 */
static bool draw_deltas(const struct sharing *sharing, unsigned self,
                        struct buffer deltas[static NODE_SLOTS])
{
    const struct rsa_key *key = sharing->key->rsa;
    struct fixed_int coefficients[MAX_NODES];
    struct buffer commitments = {0};
    bool ok = true;
    (void)self;
    fixed_int_init(&coefficients[0], t_rsa_share_bits(key));
    for (unsigned m = 1; ok && m < sharing->threshold; m++)
        ok = fixed_int_random(&coefficients[m], t_rsa_share_bits(key), t_rsa_coefficient_bits(key));
    ok = ok && put_commitments(&commitments, key, &coefficients[1], sharing->threshold - 1,
                               t_rsa_coefficient_bits(key));
    FOR_EACH_NODE (i, ok ? sharing->members : 0) {
        put_span(&deltas[i], buffer_span(&commitments));
        put_evaluation(&deltas[i], coefficients, sharing->threshold, i);
        ok = !deltas[i].failed;
    }
    wipe(coefficients, sizeof(coefficients));
    buffer_free(&commitments);
    return ok;
}

struct delta {
    struct span commitments;
    struct fixed_int value;
};

/* 2^C times the sum of index^m for m = 1..k-1. */
static void largest_delta(const struct sharing *sharing, unsigned index, struct fixed_int *bound)
{
    fixed_int_init(bound, t_rsa_share_bits(sharing->key->rsa));
    for (unsigned m = 1; m < sharing->threshold; m++) {
        fixed_int_add_power_of_two(bound, t_rsa_coefficient_bits(sharing->key->rsa));
        fixed_int_scale(bound, index);
    }
}

/* Only a single incoming value may be range-checked: a test of the new share would leak it. */
static bool read_delta(const struct sharing *sharing, unsigned self, struct span bytes,
                       struct delta *delta)
{
    const struct rsa_key *key = sharing->key->rsa;
    struct reader in = reader_of(bytes);
    struct fixed_int bound;
    delta->commitments = get_span(&in, (sharing->threshold - 1) * key->len);
    fixed_int_from_bytes(&delta->value, t_rsa_share_bits(key),
                         get_span(&in, t_rsa_share_bits(key) / 8));
    largest_delta(sharing, self, &bound);
    return reader_done(&in) && !fixed_int_less(&bound, &delta->value);
}

/* F_m *= Z_m for m = 1..k-1, in place. */
static bool multiply_commitments(const struct rsa_key *key, struct buffer *commitments,
                                 struct span factors)
{
    BN_CTX *scratch = scratch_open();
    bool ok = scratch != NULL;
    for (size_t at = 0; ok && at < factors.len; at += key->len) {
        uint8_t *place = commitments->data + key->len + at;
        BIGNUM *product = rsa_residue_var(key, (struct span){place, key->len}, scratch);
        const BIGNUM *factor =
            rsa_residue_var(key, (struct span){factors.data + at, key->len}, scratch);
        ok = product != NULL && factor != NULL &&
             rsa_multiply_var(key, product, product, factor, scratch) &&
             BN_bn2binpad(product, place, (int)key->len) >= 0;
    }
    scratch_close(scratch);
    return ok;
}

/* g^z(i) is the product of Z_m^(i^m), which is the i-th power of the same with m counted from 0. */
static bool delta_fits_commitments(const struct rsa_key *key, unsigned self,
                                   const struct delta *delta)
{
    struct buffer power = {0};
    BN_CTX *scratch = scratch_open();
    BIGNUM *expected =
        scratch != NULL ? committed_value_var(key, delta->commitments, self, scratch) : NULL;
    bool fits = expected != NULL && rsa_power_small_var(key, expected, expected, self, scratch) &&
                put_commitments(&power, key, &delta->value, 1, t_rsa_share_bits(key)) &&
                squares_match_var(key, buffer_span(&power), expected, scratch);
    scratch_close(scratch);
    buffer_free(&power);
    return fits;
}

static node_set find_cheats(const struct sharing *parent, unsigned self,
                            const struct span deltas[static NODE_SLOTS])
{
    struct delta delta;
    node_set cheats = 0;
    FOR_EACH_NODE (h, parent->members & ~node_bit(self)) {
        if (!read_delta(parent, self, deltas[h], &delta) ||
            !delta_fits_commitments(parent->key->rsa, self, &delta))
            cheats |= node_bit(h);
    }
    fixed_int_wipe(&delta.value);
    return cheats;
}

static bool apply_deltas(const struct sharing *parent, unsigned self, struct span share,
                         const struct span deltas[static NODE_SLOTS], struct reshare_result *out)
{
    const struct rsa_key *key = parent->key->rsa;
    struct fixed_int sum;
    struct delta delta;
    fixed_int_from_bytes(&sum, t_rsa_share_bits(key), share);
    put_span(&out->commitments, parent->commitments);
    bool ok = !out->commitments.failed && out->commitments.len == parent->threshold * key->len;
    FOR_EACH_NODE (h, ok ? parent->members : 0) {
        ok = read_delta(parent, self, deltas[h], &delta) &&
             multiply_commitments(key, &out->commitments, delta.commitments);
        fixed_int_add(&sum, &delta.value);
    }
    put_fixed_int(&out->share, &sum, t_rsa_share_bits(key) / 8);
    fixed_int_wipe(&sum);
    fixed_int_wipe(&delta.value);

    struct sharing child = *parent;
    child.commitments = buffer_span(&out->commitments);
    if (ok && t_rsa_share_is_valid(&child, self, buffer_span(&out->share)))
        return true;
    out->cheats = find_cheats(parent, self, deltas);
    return false;
}

/* The weighted shares add up to the weights' denominator times DELTA d. */
static EVP_PKEY *rebuild(const struct sharing *sharing, node_set set,
                         const struct span shares[static NODE_SLOTS], struct span spki)
{
    const struct rsa_key *key = sharing->key->rsa;
    size_t width = t_rsa_share_bits(key) + 64;
    struct lagrange weights;
    struct fixed_int sum;
    struct fixed_int term;
    lagrange_at_var(&weights, set, 0);
    fixed_int_init(&sum, width);
    FOR_EACH_NODE (i, set) {
        fixed_int_from_bytes(&term, width, shares[i]);
        fixed_int_scale(&term, weights.numerator[i]);
        fixed_int_add(&sum, &term);
    }
    EVP_PKEY *secret = rsa_rebuild(key, &sum, (uint64_t)weights.denominator, T_RSA_DELTA, spki);
    fixed_int_wipe(&sum);
    fixed_int_wipe(&term);
    return secret;
}

const struct share_ops share_ops_t_rsa = {
    .deal = deal,
    .share_is_valid = t_rsa_share_is_valid,
    .draw_deltas = draw_deltas,
    .apply_deltas = apply_deltas,
    .heal_mask = t_rsa_heal_mask,
    .heal_contribution = t_rsa_heal_contribution,
    .recover = t_rsa_recover,
    .rebuild = rebuild,
};
