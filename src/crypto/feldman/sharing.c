/* A deal, a reshare and a generation all add polynomials: they differ in the constant term. */
#include "crypto/feldman/sharing.h"

#include "crypto/context.h"

#include <string.h>

/* A reshare's polynomials have no constant term, and so no commitment to it. */
enum lowest_term {
    WITH_CONSTANT = 0,
    WITHOUT_CONSTANT = 1,
};

static struct feldman_plan plan_of(const struct sharing *sharing)
{
    return (struct feldman_plan){group_of_key(sharing->key), sharing->threshold, sharing->members};
}

static size_t commitments_len(const struct feldman_plan *plan, enum lowest_term lowest)
{
    return (plan->threshold - lowest) * plan->group->point_len;
}

/* The constant is random if `constant` is NULL. */
static bool share_polynomial(const struct feldman_plan *plan, enum lowest_term lowest,
                             const struct group_scalar *constant, struct dealt *out)
{
    const struct group *group = plan->group;
    struct group_scalar coefficients[MAX_NODES] = {0};
    struct group_scalar value;
    bool ok = plan->threshold <= MAX_NODES;
    for (unsigned m = lowest; ok && m < plan->threshold; m++) {
        uint8_t commitment[POINT_MAX_LEN] = {0};
        if (m == 0 && constant != NULL)
            coefficients[m] = *constant;
        else
            ok = group->ops->draw(group, &coefficients[m]);
        ok = ok && group->ops->multiple(group, commitment, &coefficients[m]);
        put_bytes(&out->commitments, commitment, group->point_len);
    }
    FOR_EACH_NODE (i, ok ? plan->members : 0) {
        group_evaluate(group, &value, coefficients, plan->threshold, i);
        put_group_scalar(&out->shares[i], group, &value);
        ok = ok && !out->shares[i].failed;
    }
    wipe(coefficients, sizeof(coefficients));
    wipe(&value, sizeof(value));
    return ok && !out->commitments.failed;
}

static bool draw_parts(const struct feldman_plan *plan, enum lowest_term lowest,
                       struct buffer parts[static NODE_SLOTS])
{
    struct dealt dealt = {0};
    bool ok = share_polynomial(plan, lowest, NULL, &dealt);
    FOR_EACH_NODE (i, ok ? plan->members : 0) {
        put_span(&parts[i], buffer_span(&dealt.commitments));
        put_span(&parts[i], buffer_span(&dealt.shares[i]));
        ok = ok && !parts[i].failed;
    }
    dealt_free(&dealt);
    return ok;
}

static bool is_multiple(const struct group *group, const uint8_t *point,
                        const struct group_scalar *x)
{
    uint8_t actual[POINT_MAX_LEN];
    return group->ops->multiple(group, actual, x) && memcmp(actual, point, group->point_len) == 0;
}

/* Whether `value` is the committed polynomial's at this index. The weights reach 16^15 = 2^60. */
static bool value_fits(const struct feldman_plan *plan, enum lowest_term lowest,
                       struct span commitments, unsigned index, struct span value)
{
    const struct group *group = plan->group;
    struct group_term terms[MAX_NODES];
    uint8_t expected[POINT_MAX_LEN];
    struct group_scalar secret;
    if (plan->threshold > MAX_NODES || commitments.len != commitments_len(plan, lowest))
        return false;
    for (unsigned n = 0; n < plan->threshold - lowest; n++) {
        terms[n].point = commitments.data + n * group->point_len;
        terms[n].weight = n > 0 ? terms[n - 1].weight * index : lowest == WITH_CONSTANT ? 1 : index;
    }
    bool fits = group->ops->sum_var(group, expected, terms, plan->threshold - lowest) &&
                group_scalar_decode(group, &secret, value) && is_multiple(group, expected, &secret);
    wipe(&secret, sizeof(secret));
    return fits;
}

bool feldman_share_is_valid(const struct sharing *sharing, unsigned index, struct span share)
{
    struct feldman_plan plan = plan_of(sharing);
    struct reader in = reader_of(sharing->commitments);
    return span_equal_var(get_span(&in, plan.group->point_len),
                          (struct span){sharing->key->point, plan.group->point_len}) &&
           value_fits(&plan, WITH_CONSTANT, sharing->commitments, index, share);
}

static node_set find_cheats(const struct feldman_plan *plan, enum lowest_term lowest, unsigned self,
                            const struct span parts[static NODE_SLOTS])
{
    node_set cheats = 0;
    FOR_EACH_NODE (h, plan->members) {
        struct reader in = reader_of(parts[h]);
        struct span commitments = get_span(&in, commitments_len(plan, lowest));
        if (!value_fits(plan, lowest, commitments, self, get_rest(&in)))
            cheats |= node_bit(h);
    }
    return cheats;
}

/* For parts that find_cheats has passed. `before` is empty for a new key. */
static bool add_commitments(const struct feldman_plan *plan, enum lowest_term lowest,
                            struct span before, const struct span parts[static NODE_SLOTS],
                            struct buffer *out)
{
    const struct group *group = plan->group;
    for (unsigned m = 0; m < plan->threshold; m++) {
        struct group_term terms[GROUP_TERMS_MAX];
        uint8_t sum[POINT_MAX_LEN];
        size_t count = 0;
        if (before.len > 0)
            terms[count++] = (struct group_term){before.data + m * group->point_len, 1};
        FOR_EACH_NODE (h, m >= lowest ? plan->members : 0)
            terms[count++] =
                (struct group_term){parts[h].data + (m - lowest) * group->point_len, 1};
        if (!group->ops->sum_var(group, sum, terms, count))
            return false;
        put_bytes(out, sum, group->point_len);
    }
    return !out->failed;
}

/* Likewise for the share. */
static bool add_values(const struct feldman_plan *plan, enum lowest_term lowest, struct span before,
                       const struct span parts[static NODE_SLOTS], struct buffer *out)
{
    const struct group *group = plan->group;
    const struct group_scalar one = group->ops->ratio_var(group, 1, 1);
    struct group_scalar sum = {0};
    struct group_scalar value;
    bool ok = lowest == WITH_CONSTANT || group_scalar_decode(group, &sum, before);
    FOR_EACH_NODE (h, plan->members) {
        struct reader in = reader_of(parts[h]);
        (void)get_span(&in, commitments_len(plan, lowest));
        ok = group_scalar_decode(group, &value, get_rest(&in)) && ok;
        group->ops->multiply_add(group, &sum, &one, &value, &sum);
    }
    put_group_scalar(out, group, &sum);
    wipe(&sum, sizeof(sum));
    wipe(&value, sizeof(value));
    return ok && !out->failed;
}

bool feldman_draw_contribution(const struct feldman_plan *plan,
                               struct buffer parts[static NODE_SLOTS])
{
    return draw_parts(plan, WITH_CONSTANT, parts);
}

bool feldman_sum_contributions(const struct feldman_plan *plan, unsigned self,
                               const struct span parts[static NODE_SLOTS],
                               struct reshare_result *out)
{
    out->cheats = find_cheats(plan, WITH_CONSTANT, self, parts);
    return out->cheats == 0 &&
           add_commitments(plan, WITH_CONSTANT, NO_BYTES, parts, &out->commitments) &&
           add_values(plan, WITH_CONSTANT, NO_BYTES, parts, &out->share);
}

bool feldman_draw_deltas(const struct sharing *sharing, unsigned self,
                         struct buffer deltas[static NODE_SLOTS])
{
    struct feldman_plan plan = plan_of(sharing);
    (void)self;
    return draw_parts(&plan, WITHOUT_CONSTANT, deltas);
}

bool feldman_apply_deltas(const struct sharing *parent, unsigned self, struct span share,
                          const struct span deltas[static NODE_SLOTS], struct reshare_result *out)
{
    struct feldman_plan plan = plan_of(parent);
    struct sharing child = *parent;
    out->cheats = find_cheats(&plan, WITHOUT_CONSTANT, self, deltas);
    if (out->cheats != 0 || parent->commitments.len != commitments_len(&plan, WITH_CONSTANT) ||
        !add_commitments(&plan, WITHOUT_CONSTANT, parent->commitments, deltas, &out->commitments) ||
        !add_values(&plan, WITHOUT_CONSTANT, share, deltas, &out->share))
        return false;
    child.commitments = buffer_span(&out->commitments);
    return feldman_share_is_valid(&child, self, buffer_span(&out->share));
}

bool feldman_deal(const struct sharing *sharing, const struct group_scalar *x, struct dealt *out,
                  struct error *err)
{
    struct feldman_plan plan = plan_of(sharing);
    return deal_check_threshold(plan.group->scheme, sharing, err) &&
           ((x != NULL && share_polynomial(&plan, WITH_CONSTANT, x, out)) ||
            FAIL_OPENSSL(err, "split the key")) &&
           deal_check_result(plan.group->scheme, sharing, out, err);
}

bool feldman_interpolate(const struct sharing *sharing, node_set set,
                         const struct span shares[static NODE_SLOTS], struct group_scalar *x)
{
    const struct group *group = group_of_key(sharing->key);
    return group_interpolate(group, x, set, shares) && is_multiple(group, sharing->key->point, x);
}
