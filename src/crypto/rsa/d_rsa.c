/*
 * D-RSA: the shares add up to d modulo lambda(n), and the commitments are V_i = g^(share i) in
 * the order of the members. Share i is O + r_i, where O = 2^(N+191) keeps it positive and in
 * [2^(N+190), 2^(N+192)) for 2^32 reshares. See docs/protocols.md, "D-RSA, for k = l" and
 * "Resharing".
 */
#include "crypto/rsa/commit.h"
#include "crypto/rsa/import.h"
#include "crypto/rsa/rebuild.h"
#include "crypto/share_ops.h"

static size_t share_bits(const struct rsa_key *key)
{
    return key->width + 192;
}

static size_t random_bits(const struct rsa_key *key)
{
    return key->width + 97;
}

/* The r_i must add up to (d - l O) mod lambda(n). */
static bool target_sum(const struct sharing *sharing, const EVP_PKEY *secret, struct fixed_int *sum)
{
    const struct rsa_key *key = sharing->key->rsa;
    struct fixed_int offsets;
    fixed_int_init(&offsets, share_bits(key) + 64);
    fixed_int_add_power_of_two(&offsets, share_bits(key) - 1);
    fixed_int_scale(&offsets, set_size(sharing->members));
    return rsa_shifted_exponent(key, secret, &offsets, share_bits(key), sum);
}

static bool deal(const struct sharing *sharing, const EVP_PKEY *secret, struct dealt *out,
                 struct error *err)
{
    const struct rsa_key *key = sharing->key->rsa;
    if (!deal_check_threshold(&scheme_d_rsa, sharing, err))
        return false;

    struct fixed_int rest;
    struct fixed_int share;
    bool ok = target_sum(sharing, secret, &rest);
    FOR_EACH_NODE (i, ok ? sharing->members : 0) {
        if (set_next(sharing->members, i) == 0)
            share = rest;
        else
            ok = fixed_int_random(&share, share_bits(key), random_bits(key));
        fixed_int_subtract(&rest, &share);
        fixed_int_add_power_of_two(&share, share_bits(key) - 1);
        put_fixed_int(&out->shares[i], &share, share_bits(key) / 8);
        ok = ok && !out->shares[i].failed &&
             put_power_of_g(&out->commitments, key, buffer_span(&out->shares[i]));
    }
    fixed_int_wipe(&rest);
    fixed_int_wipe(&share);
    if (!ok)
        return FAIL(err, ERROR_MALFORMED, "the key's private exponent or primes are missing");
    return deal_check_result(&scheme_d_rsa, sharing, out, err);
}

static bool share_is_valid(const struct sharing *sharing, unsigned index, struct span share)
{
    const struct rsa_key *key = sharing->key->rsa;
    struct span commitments[NODE_SLOTS] = {0};
    struct reader in = reader_of(sharing->commitments);
    FOR_EACH_NODE (i, sharing->members)
        commitments[i] = get_span(&in, key->len);
    if (!reader_done(&in) || !set_has(sharing->members, index) || share.len != share_bits(key) / 8)
        return false;

    /* The commitments are the members' answers for g, so they must combine to its root. */
    struct buffer g = {0};
    struct buffer root = {0};
    struct buffer own = {0};
    bool ok = put_residue(&g, key, key->g) &&
              scheme_d_rsa.combine_var(sharing->key, buffer_span(&g), sharing->members, 0,
                                       commitments, &root) == COMBINED_OK &&
              put_power_of_g(&own, key, share) &&
              span_equal_var(buffer_span(&own), commitments[index]);
    buffer_free(&g);
    buffer_free(&root);
    buffer_free(&own);
    return ok;
}

/* A member's own delta is minus the sum of those that it sends, so that all of them cancel. */
static bool draw_deltas(const struct sharing *sharing, unsigned self,
                        struct buffer deltas[static NODE_SLOTS])
{
    const struct rsa_key *key = sharing->key->rsa;
    struct fixed_int own;
    struct fixed_int delta;
    bool ok = true;
    fixed_int_init(&own, share_bits(key));
    FOR_EACH_NODE (i, sharing->members & ~node_bit(self)) {
        ok = fixed_int_random(&delta, share_bits(key), random_bits(key)) && ok;
        fixed_int_subtract(&own, &delta);
        put_fixed_int(&deltas[i], &delta, share_bits(key) / 8);
        ok = ok && !deltas[i].failed;
    }
    put_fixed_int(&deltas[self], &own, share_bits(key) / 8);
    fixed_int_wipe(&own);
    fixed_int_wipe(&delta);
    return ok && !deltas[self].failed;
}

static bool apply_deltas(const struct sharing *parent, unsigned self, struct span share,
                         const struct span deltas[static NODE_SLOTS], struct reshare_result *out)
{
    const struct rsa_key *key = parent->key->rsa;
    struct fixed_int sum;
    struct fixed_int delta;
    struct fixed_int bound;
    fixed_int_from_bytes(&sum, share_bits(key), share);
    fixed_int_init(&bound, share_bits(key));
    fixed_int_add_power_of_two(&bound, random_bits(key));
    FOR_EACH_NODE (i, parent->members) {
        fixed_int_from_bytes(&delta, share_bits(key), deltas[i]);
        if (deltas[i].len != share_bits(key) / 8 || (i != self && !fixed_int_less(&delta, &bound)))
            out->cheats |= node_bit(i);
        fixed_int_add(&sum, &delta);
    }
    put_fixed_int(&out->share, &sum, share_bits(key) / 8);
    fixed_int_wipe(&sum);
    fixed_int_wipe(&delta);
    return out->cheats == 0 && !out->share.failed &&
           put_power_of_g(&out->commitments, key, buffer_span(&out->share));
}

static EVP_PKEY *rebuild(const struct sharing *sharing, node_set set,
                         const struct span shares[static NODE_SLOTS], struct span spki)
{
    const struct rsa_key *key = sharing->key->rsa;
    size_t width = share_bits(key) + 64;
    struct fixed_int sum;
    struct fixed_int term;
    fixed_int_init(&sum, width);
    FOR_EACH_NODE (i, set) {
        fixed_int_from_bytes(&term, width, shares[i]);
        fixed_int_add(&sum, &term);
    }
    EVP_PKEY *secret = rsa_rebuild(key, &sum, 1, 1, spki);
    fixed_int_wipe(&sum);
    fixed_int_wipe(&term);
    return secret;
}

const struct share_ops share_ops_d_rsa = {
    .deal = deal,
    .share_is_valid = share_is_valid,
    .draw_deltas = draw_deltas,
    .apply_deltas = apply_deltas,
    .rebuild = rebuild,
};
