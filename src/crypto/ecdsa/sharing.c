/* A deal, a reshare and a generation all add polynomials: they differ in the constant term. */
#include "crypto/ecdsa/sharing.h"

#include "crypto/context.h"
#include "crypto/ecdsa/multiple.h"

#include <openssl/core_names.h>

/* A reshare's polynomials have no constant term, and so no commitment to it. */
enum lowest_term {
    WITH_CONSTANT = 0,
    WITHOUT_CONSTANT = 1,
};

static struct ec_generation group_of(const struct sharing *sharing)
{
    return (struct ec_generation){sharing->key->curve, sharing->threshold, sharing->members};
}

/* The constant is random if `constant` is NULL. */
static bool share_polynomial(const struct ec_generation *group, enum lowest_term lowest,
                             const struct scalar *constant, struct dealt *out)
{
    const struct curve *curve = group->curve;
    struct scalar_source source = {0};
    struct scalar coefficients[EC_THRESHOLD_MAX] = {0};
    struct scalar value;
    if (group->threshold > EC_THRESHOLD_MAX)
        return false;
    for (unsigned m = lowest; m < group->threshold; m++) {
        if (m == 0 && constant != NULL)
            coefficients[m] = *constant;
        else
            scalar_draw(&source, curve, &coefficients[m]);
        put_multiple(&out->commitments, curve, &coefficients[m]);
    }
    bool ok = !out->commitments.failed && !source.failed;
    FOR_EACH_NODE (i, group->members) {
        scalar_evaluate(curve, &value, coefficients, group->threshold, i);
        put_scalar(&out->shares[i], curve, &value);
        ok = ok && !out->shares[i].failed;
    }
    wipe(&source, sizeof(source));
    wipe(coefficients, sizeof(coefficients));
    wipe(&value, sizeof(value));
    return ok;
}

static bool draw_parts(const struct ec_generation *group, enum lowest_term lowest,
                       struct buffer parts[static NODE_SLOTS])
{
    struct dealt dealt = {0};
    bool ok = share_polynomial(group, lowest, NULL, &dealt);
    FOR_EACH_NODE (i, ok ? group->members : 0) {
        put_span(&parts[i], buffer_span(&dealt.commitments));
        put_span(&parts[i], buffer_span(&dealt.shares[i]));
        ok = ok && !parts[i].failed;
    }
    dealt_free(&dealt);
    return ok;
}

/* Whether `value` is the committed polynomial's at this index. */
static bool value_fits(const struct ec_generation *group, enum lowest_term lowest,
                       struct span commitments, unsigned index, struct span value)
{
    struct reader points_in = reader_of(commitments);
    int64_t powers[EC_THRESHOLD_MAX];
    struct buffer expected = {0};
    struct buffer actual = {0};
    struct scalar secret;
    struct point terms[EC_THRESHOLD_MAX];
    struct point sum;
    if (group->threshold > EC_THRESHOLD_MAX)
        return false;
    for (unsigned n = 0; n < group->threshold - lowest; n++) {
        get_point(&points_in, group->curve, &terms[n]);
        powers[n] = n > 0 ? powers[n - 1] * index : lowest == WITH_CONSTANT ? 1 : index;
    }
    point_dot_var(group->curve, &sum, terms, powers, group->threshold - lowest);
    put_point(&expected, group->curve, &sum);
    bool is_scalar = scalar_decode(group->curve, &secret, value);
    put_multiple(&actual, group->curve, &secret);
    bool fits = !expected.failed && !actual.failed && reader_done(&points_in) && is_scalar &&
                span_equal_var(buffer_span(&actual), buffer_span(&expected));
    wipe(&secret, sizeof(secret));
    buffer_free(&expected);
    buffer_free(&actual);
    return fits;
}

bool ec_share_is_valid(const struct sharing *sharing, unsigned index, struct span share)
{
    const struct public_key *key = sharing->key;
    struct ec_generation group = group_of(sharing);
    struct reader in = reader_of(sharing->commitments);
    return span_equal_var(get_span(&in, key->curve->point_len),
                          (struct span){key->point, key->curve->point_len}) &&
           value_fits(&group, WITH_CONSTANT, sharing->commitments, index, share);
}

static node_set find_cheats(const struct ec_generation *group, enum lowest_term lowest,
                            unsigned self, const struct span parts[static NODE_SLOTS])
{
    node_set cheats = 0;
    FOR_EACH_NODE (h, group->members) {
        struct reader in = reader_of(parts[h]);
        struct span commitments =
            get_span(&in, (group->threshold - lowest) * group->curve->point_len);
        if (!value_fits(group, lowest, commitments, self, get_rest(&in)))
            cheats |= node_bit(h);
    }
    return cheats;
}

/* Adds the members' parts to a sharing, or to nothing if `before` is NULL. */
static bool add_parts(const struct ec_generation *group, const struct sharing *before,
                      struct span share, const struct span parts[static NODE_SLOTS],
                      struct reshare_result *out)
{
    const struct curve *curve = group->curve;
    struct point commitments[EC_THRESHOLD_MAX] = {0};
    struct point term;
    struct scalar sum = {0};
    struct scalar value;
    if (group->threshold > EC_THRESHOLD_MAX)
        return false;
    bool ok = before == NULL || scalar_decode(curve, &sum, share);
    struct reader old = reader_of(before != NULL ? before->commitments : NO_BYTES);
    for (unsigned m = 0; before != NULL && m < group->threshold; m++)
        get_point(&old, curve, &commitments[m]);
    FOR_EACH_NODE (h, group->members) {
        struct reader part = reader_of(parts[h]);
        for (unsigned m = before != NULL; m < group->threshold; m++) {
            get_point(&part, curve, &term);
            point_add_var(curve, &commitments[m], &term);
        }
        get_scalar(&part, curve, &value);
        scalar_add(curve, &sum, &sum, &value);
        ok = ok && reader_done(&part);
    }
    for (unsigned m = 0; m < group->threshold; m++)
        put_point(&out->commitments, curve, &commitments[m]);
    put_scalar(&out->share, curve, &sum);
    wipe(&sum, sizeof(sum));
    wipe(&value, sizeof(value));
    return ok && reader_done(&old) && !out->commitments.failed && !out->share.failed;
}

bool ec_draw_contribution(const struct ec_generation *generation,
                          struct buffer parts[static NODE_SLOTS])
{
    return draw_parts(generation, WITH_CONSTANT, parts);
}

bool ec_sum_contributions(const struct ec_generation *generation, unsigned self,
                          const struct span parts[static NODE_SLOTS], struct reshare_result *out)
{
    out->cheats = find_cheats(generation, WITH_CONSTANT, self, parts);
    return out->cheats == 0 && add_parts(generation, NULL, NO_BYTES, parts, out);
}

static bool draw_deltas(const struct sharing *sharing, unsigned self,
                        struct buffer deltas[static NODE_SLOTS])
{
    struct ec_generation group = group_of(sharing);
    (void)self;
    return draw_parts(&group, WITHOUT_CONSTANT, deltas);
}

static bool apply_deltas(const struct sharing *parent, unsigned self, struct span share,
                         const struct span deltas[static NODE_SLOTS], struct reshare_result *out)
{
    struct ec_generation group = group_of(parent);
    struct sharing child = *parent;
    out->cheats = find_cheats(&group, WITHOUT_CONSTANT, self, deltas);
    if (out->cheats != 0 || !add_parts(&group, parent, share, deltas, out))
        return false;
    child.commitments = buffer_span(&out->commitments);
    return ec_share_is_valid(&child, self, buffer_span(&out->share));
}

static bool deal(const struct sharing *sharing, const EVP_PKEY *secret, struct dealt *out,
                 struct error *err)
{
    struct ec_generation group = group_of(sharing);
    uint8_t bytes[SCALAR_MAX_LEN];
    struct scalar x;
    bool ok = deal_check_threshold(&scheme_ecdsa, sharing, err) &&
              ((private_number(secret, OSSL_PKEY_PARAM_PRIV_KEY, bytes, group.curve->len) &&
                scalar_decode(group.curve, &x, (struct span){bytes, group.curve->len}) &&
                share_polynomial(&group, WITH_CONSTANT, &x, out)) ||
               FAIL_OPENSSL(err, "split the key"));
    wipe(bytes, sizeof(bytes));
    wipe(&x, sizeof(x));
    return ok && deal_check_result(&scheme_ecdsa, sharing, out, err);
}

const struct share_ops share_ops_ecdsa = {
    .deal = deal,
    .share_is_valid = ec_share_is_valid,
    .draw_deltas = draw_deltas,
    .apply_deltas = apply_deltas,
    .heal_mask = ec_heal_mask,
    .heal_contribution = ec_heal_contribution,
    .recover = ec_recover,
    .rebuild = ec_rebuild,
};
