/* The curves of ECDSA, as groups for Feldman's sharing. */
#include "crypto/feldman/group.h"

#include "crypto/ecdsa/multiple.h"

static const struct curve *curve_in(const struct group *group)
{
    return curve_of((enum curve_id)group->id);
}

static bool is_scalar(const struct group *group, const uint8_t *bytes)
{
    struct scalar x;
    bool ok = scalar_decode(curve_in(group), &x, (struct span){bytes, group->scalar_len});
    wipe(&x, sizeof(x));
    return ok;
}

static bool draw(const struct group *group, struct group_scalar *x)
{
    struct scalar_source source = {0};
    struct scalar value;
    scalar_draw(&source, curve_in(group), &value);
    limbs_store(x->bytes, value.limb, group->scalar_len);
    bool ok = !source.failed;
    wipe(&source, sizeof(source));
    wipe(&value, sizeof(value));
    return ok;
}

static struct group_scalar ratio_var(const struct group *group, int64_t numerator,
                                     int64_t denominator)
{
    struct group_scalar encoded = {0};
    const struct scalar x = scalar_ratio_var(curve_in(group), numerator, denominator);
    limbs_store(encoded.bytes, x.limb, group->scalar_len);
    return encoded;
}

static void multiply_add(const struct group *group, struct group_scalar *result,
                         const struct group_scalar *a, const struct group_scalar *b,
                         const struct group_scalar *c)
{
    const struct curve *curve = curve_in(group);
    struct scalar values[3];
    limbs_load(values[0].limb, a->bytes, curve->len);
    limbs_load(values[1].limb, b->bytes, curve->len);
    limbs_load(values[2].limb, c->bytes, curve->len);
    scalar_multiply(curve, &values[0], &values[0], &values[1]);
    scalar_add(curve, &values[0], &values[0], &values[2]);
    limbs_store(result->bytes, values[0].limb, curve->len);
    wipe(values, sizeof(values));
}

static bool multiple(const struct group *group, uint8_t point[static POINT_MAX_LEN],
                     const struct group_scalar *x)
{
    struct scalar value;
    const struct scalar *const row[] = {&value};
    limbs_load(value.limb, x->bytes, group->scalar_len);
    bool ok = multiples_encode(curve_in(group), row, 1, (uint8_t(*)[POINT_MAX_LEN])point);
    wipe(&value, sizeof(value));
    return ok;
}

static bool sum_var(const struct group *group, uint8_t sum[static POINT_MAX_LEN],
                    const struct group_term *terms, size_t count)
{
    const struct curve *curve = curve_in(group);
    struct point points[GROUP_TERMS_MAX];
    int64_t weights[GROUP_TERMS_MAX];
    struct point total;
    for (size_t n = 0; n < count; n++) {
        struct reader in = reader_of((struct span){terms[n].point, curve->point_len});
        get_point(&in, curve, &points[n]);
        weights[n] = terms[n].weight;
        if (in.failed)
            return false;
    }
    point_dot_var(curve, &total, points, weights, count);
    return points_encode(curve, &total, 1, (uint8_t(*)[POINT_MAX_LEN])sum);
}

static void put_key(struct buffer *out, const struct group *group, const uint8_t *point)
{
    put_u8(out, FAMILY_EC);
    put_u8(out, group->id);
    put_bytes(out, point, group->point_len);
}

const struct group_ops group_ops_ec = {
    .is_scalar = is_scalar,
    .draw = draw,
    .ratio_var = ratio_var,
    .multiply_add = multiply_add,
    .multiple = multiple,
    .sum_var = sum_var,
    .put_public_key = put_key,
};
