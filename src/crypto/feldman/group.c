#include "crypto/feldman/group.h"

#include "crypto/ed25519/sizes.h"
#include "crypto/key_family.h"
#include "crypto/lagrange.h"

#include <string.h>

static const struct group groups[] = {
    [GROUP_P256] = {GROUP_P256, 32, 65, &scheme_ecdsa, &group_ops_ec, "EC", 256},
    [GROUP_P384] = {GROUP_P384, 48, 97, &scheme_ecdsa, &group_ops_ec, "EC", 384},
    [GROUP_P521] = {GROUP_P521, 66, 133, &scheme_ecdsa, &group_ops_ec, "EC", 521},
    [GROUP_ED25519] = {GROUP_ED25519, ED25519_LEN, ED25519_LEN, &scheme_ed25519, &group_ops_ed25519,
                       "ED25519", 256},
};
_Static_assert(COUNT_OF(groups) == GROUP_COUNT, "every group needs a row");

/* A curve is set up here, so that the operations on it cannot fail for that. */
const struct group *group_of(enum group_id id)
{
    if (id == GROUP_NONE || id >= GROUP_COUNT)
        return NULL;
    return groups[id].ops != &group_ops_ec || curve_of((enum curve_id)id) != NULL ? &groups[id]
                                                                                  : NULL;
}

const struct group *group_of_key(const struct public_key *key)
{
    const struct key_family_ops *family = key_family_of(key->family);
    return family->group != NULL ? group_of(family->group(key)) : NULL;
}

bool group_scalar_decode(const struct group *group, struct group_scalar *x, struct span bytes)
{
    bool ok = bytes.len == group->scalar_len && group->ops->is_scalar(group, bytes.data);
    *x = (struct group_scalar){0};
    if (ok)
        memcpy(x->bytes, bytes.data, bytes.len);
    return ok;
}

void put_group_scalar(struct buffer *out, const struct group *group, const struct group_scalar *x)
{
    put_bytes(out, x->bytes, group->scalar_len);
}

/* By Horner's rule. */
void group_evaluate(const struct group *group, struct group_scalar *value,
                    const struct group_scalar *coefficients, unsigned count, unsigned index)
{
    const struct group_scalar at = group->ops->ratio_var(group, index, 1);
    *value = (struct group_scalar){0};
    for (unsigned m = count; m-- > 0;)
        group->ops->multiply_add(group, value, value, &at, &coefficients[m]);
}

bool group_interpolate(const struct group *group, struct group_scalar *x, node_set set,
                       const struct span values[static NODE_SLOTS])
{
    struct group_scalar value;
    bool ok = true;
    *x = (struct group_scalar){0};
    FOR_EACH_NODE (i, set) {
        const struct group_scalar weight = group_lagrange_var(group, set, i, 0);
        ok = group_scalar_decode(group, &value, values[i]) && ok;
        group->ops->multiply_add(group, x, &weight, &value, x);
    }
    wipe(&value, sizeof(value));
    return ok;
}

struct group_scalar group_lagrange_var(const struct group *group, node_set set, unsigned index,
                                       unsigned at)
{
    struct lagrange weights;
    lagrange_at_var(&weights, set, at);
    return group->ops->ratio_var(group, weights.numerator[index], weights.denominator);
}
