/*
 * Each member adds a polynomial z with z(0) = 0. It sends member i the commitments g^(a_m) and
 * z(i). The commitments force the zero constant, the degree and integer coefficients. A trial
 * signature would not: it accepts X(X-1)/6, after which an absent node can never be healed.
 * See docs/protocols.md, "Resharing".
 */
#include "crypto/rsa/commit.h"
#include "crypto/rsa/t_rsa.h"

bool t_rsa_draw_deltas(const struct sharing *sharing, unsigned self,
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
        scratch != NULL ? t_rsa_committed_value_var(key, delta->commitments, self, scratch) : NULL;
    bool fits = expected != NULL && rsa_power_small_var(key, expected, expected, self, scratch) &&
                put_commitments(&power, key, &delta->value, 1, t_rsa_share_bits(key)) &&
                t_rsa_squares_match_var(key, buffer_span(&power), expected, scratch);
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

bool t_rsa_apply_deltas(const struct sharing *parent, unsigned self, struct span share,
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
    put_wide(&out->share, &sum, t_rsa_share_bits(key) / 8);
    fixed_int_wipe(&sum);
    fixed_int_wipe(&delta.value);

    struct sharing child = *parent;
    child.commitments = buffer_span(&out->commitments);
    if (ok && t_rsa_share_is_valid(&child, self, buffer_span(&out->share)))
        return true;
    out->cheats = find_cheats(parent, self, deltas);
    return false;
}
