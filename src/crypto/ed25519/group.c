/* Edwards25519, as a group for Feldman's sharing. */
#include "crypto/feldman/group.h"

#include "crypto/ed25519/edwards.h"
#include "crypto/random.h"

#include <sodium.h>
#include <string.h>

static bool is_scalar(const struct group *group, const uint8_t *bytes)
{
    (void)group;
    return edwards_is_scalar(bytes);
}

/* Reducing 512 bits leaves a bias below 2^-259. */
static bool draw(const struct group *group, struct group_scalar *x)
{
    uint8_t wide[crypto_core_ed25519_NONREDUCEDSCALARBYTES] = {0};
    (void)group;
    bool ok = random_bytes(wide, sizeof(wide));
    crypto_core_ed25519_scalar_reduce(x->bytes, wide);
    wipe(wide, sizeof(wide));
    return ok;
}

static struct group_scalar ratio_var(const struct group *group, int64_t numerator,
                                     int64_t denominator)
{
    struct group_scalar x = {0};
    (void)group;
    edwards_ratio_var(x.bytes, numerator, denominator);
    return x;
}

static void multiply_add(const struct group *group, struct group_scalar *result,
                         const struct group_scalar *a, const struct group_scalar *b,
                         const struct group_scalar *c)
{
    (void)group;
    edwards_multiply_add(result->bytes, a->bytes, b->bytes, c->bytes);
}

static bool multiple(const struct group *group, uint8_t point[static POINT_MAX_LEN],
                     const struct group_scalar *x)
{
    (void)group;
    return edwards_multiple(point, x->bytes);
}

static bool sum_var(const struct group *group, uint8_t sum[static POINT_MAX_LEN],
                    const struct group_term *terms, size_t count)
{
    struct edwards_sum total = EDWARDS_EMPTY_SUM;
    (void)group;
    for (size_t n = 0; n < count; n++) {
        uint8_t weight[ED25519_LEN];
        edwards_ratio_var(weight, terms[n].weight, 1);
        edwards_add_var(&total, terms[n].point, terms[n].weight != 1 ? weight : NULL);
    }
    memcpy(sum, total.point, ED25519_LEN);
    return edwards_sum_is_point_var(&total);
}

static void put_key(struct buffer *out, const struct group *group, const uint8_t *point)
{
    put_u8(out, FAMILY_ED25519);
    put_bytes(out, point, group->point_len);
}

const struct group_ops group_ops_ed25519 = {
    .is_scalar = is_scalar,
    .draw = draw,
    .ratio_var = ratio_var,
    .multiply_add = multiply_add,
    .multiple = multiple,
    .sum_var = sum_var,
    .put_public_key = put_key,
};
