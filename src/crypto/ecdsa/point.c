/* Each curve is y^2 = x^3 - 3 x + b. */
#include "crypto/ecdsa/point.h"

#include "crypto/ct_mask.h"
#include "crypto/fixed_int.h"

#include <stdlib.h>
#include <string.h>

typedef mp_limb_t coordinate[MODULAR_MAX_LIMBS];

static bool load_coordinate(const struct curve *curve, coordinate value, const uint8_t *bytes)
{
    limbs_load(value, bytes, curve->len);
    bool is_reduced = modular_is_reduced(&curve->prime, value);
    modular_to_montgomery(&curve->prime, value, value);
    return is_reduced;
}

static bool is_on_curve(const struct curve *curve, const coordinate x, const coordinate y)
{
    const struct modulus *p = &curve->prime;
    coordinate side;
    coordinate square;
    modular_product(p, side, x, x);
    modular_add(p, side, side, curve->a);
    modular_product(p, side, side, x);
    modular_add(p, side, side, curve->b);
    modular_product(p, square, y, y);
    return mpn_cmp(side, square, p->limbs) == 0;
}

void get_point(struct reader *in, const struct curve *curve, struct point *point)
{
    struct span bytes = get_span(in, curve->point_len);
    reader_require(in, !in->failed && bytes.data[0] == POINT_CONVERSION_UNCOMPRESSED &&
                           load_coordinate(curve, point->x, bytes.data + 1) &&
                           load_coordinate(curve, point->y, bytes.data + 1 + curve->len) &&
                           is_on_curve(curve, point->x, point->y));
    memcpy(point->z, curve->one, sizeof(point->z));
    if (in->failed)
        *point = (struct point){0};
}

/* The powers of 1 / z lose their factor R first, so that the products with them have none. */
static void encode(const struct curve *curve, const struct point *point, const coordinate inverse,
                   uint8_t *encoded)
{
    const struct modulus *p = &curve->prime;
    coordinate power;
    coordinate value;
    modular_product(p, power, inverse, inverse);
    modular_from_montgomery(p, power, power);
    encoded[0] = POINT_CONVERSION_UNCOMPRESSED;
    modular_product(p, value, point->x, power);
    limbs_store(encoded + 1, value, curve->len);
    modular_product(p, power, power, inverse);
    modular_product(p, value, point->y, power);
    limbs_store(encoded + 1 + curve->len, value, curve->len);
    DECLASSIFY(encoded, curve->point_len);
    wipe(power, sizeof(power));
}

/* In the second loop, before[n + 1] becomes 1 over the product of the z's up to this point's. */
bool points_encode(const struct curve *curve, const struct point *row, size_t count,
                   uint8_t encoded[][POINT_MAX_LEN])
{
    const struct modulus *p = &curve->prime;
    coordinate before[POINTS_ROW_MAX + 1];
    memcpy(before[0], curve->one, sizeof(coordinate));
    for (size_t n = 0; n < count; n++)
        modular_product(p, before[n + 1], before[n], row[n].z);
    bool ok = !modular_is_zero(p, before[count]);
    modular_invert(p, before[count], before[count]);
    for (size_t n = count; n-- > 0;) {
        modular_product(p, before[n], before[n], before[n + 1]);
        encode(curve, &row[n], before[n], encoded[n]);
        modular_product(p, before[n], before[n + 1], row[n].z);
    }
    wipe(before, (count + 1) * sizeof(coordinate));
    if (!ok)
        memset(encoded, 0, count * sizeof(*encoded));
    return ok;
}

bool point_is_identity_var(const struct curve *curve, const struct point *point)
{
    return modular_is_zero(&curve->prime, point->z);
}

/* With m = 3 (x - z^2)(x + z^2) and s = 4 x y^2: (m^2 - 2 s, m (s - x') - 8 y^4, 2 y z). */
static void double_point(const struct modulus *p, struct point *point)
{
    coordinate m;
    coordinate s;
    coordinate t;
    modular_product(p, t, point->z, point->z);
    modular_subtract(p, m, point->x, t);
    modular_add(p, t, point->x, t);
    modular_product(p, t, m, t);
    modular_add(p, m, t, t);
    modular_add(p, m, m, t);

    modular_add(p, t, point->y, point->y);
    modular_product(p, point->z, point->z, t);
    modular_product(p, t, t, point->y); /* 2 y^2 */
    modular_product(p, s, point->x, t);
    modular_add(p, s, s, s);

    modular_product(p, point->x, m, m);
    modular_subtract(p, point->x, point->x, s);
    modular_subtract(p, point->x, point->x, s);
    modular_subtract(p, s, s, point->x);
    modular_product(p, s, s, m);
    modular_product(p, t, t, t);
    modular_add(p, t, t, t);
    modular_subtract(p, point->y, s, t);
}

/* The same point, with its z multiplied by `factor`. It leaves that z to the caller. */
static void rescale(const struct curve *curve, struct point *point, const coordinate factor)
{
    const struct modulus *p = &curve->prime;
    coordinate power;
    if (mpn_cmp(factor, curve->one, p->limbs) == 0)
        return;
    modular_product(p, power, factor, factor);
    modular_product(p, point->x, point->x, power);
    modular_product(p, power, power, factor);
    modular_product(p, point->y, point->y, power);
}

/*
 * Over one z, with h = x2 - x1, r = y2 - y1 and v = x1 h^2, the sum is
 * (r^2 - h^3 - 2 v, r (v - x') - y1 h^3, z h). For opposite points h is 0, and so is that z.
 */
static void add_distinct(const struct modulus *p, struct point *sum, const coordinate h,
                         const coordinate r)
{
    coordinate cube;
    coordinate v;
    modular_product(p, cube, h, h);
    modular_product(p, v, sum->x, cube);
    modular_product(p, cube, cube, h);
    modular_product(p, sum->x, r, r);
    modular_subtract(p, sum->x, sum->x, cube);
    modular_subtract(p, sum->x, sum->x, v);
    modular_subtract(p, sum->x, sum->x, v);
    modular_subtract(p, v, v, sum->x);
    modular_product(p, v, v, r);
    modular_product(p, cube, cube, sum->y);
    modular_subtract(p, sum->y, v, cube);
    modular_product(p, sum->z, sum->z, h);
}

void point_add_var(const struct curve *curve, struct point *sum, const struct point *term)
{
    const struct modulus *p = &curve->prime;
    struct point other = *term;
    if (point_is_identity_var(curve, &other))
        return;
    if (point_is_identity_var(curve, sum)) {
        *sum = other;
        return;
    }
    rescale(curve, &other, sum->z);
    rescale(curve, sum, other.z);
    modular_product(p, sum->z, sum->z, other.z);
    modular_subtract(p, other.x, other.x, sum->x);
    modular_subtract(p, other.y, other.y, sum->y);
    if (modular_is_zero(p, other.x) && modular_is_zero(p, other.y))
        double_point(p, sum);
    else
        add_distinct(p, sum, other.x, other.y);
}

void point_dot_var(const struct curve *curve, struct point *sum, const struct point *terms,
                   const int64_t *weights, size_t count)
{
    static const coordinate zero;
    uint64_t all = 1;
    for (size_t i = 0; i < count; i++)
        all |= (uint64_t)llabs(weights[i]);
    *sum = (struct point){0};
    for (int bit = 63 - __builtin_clzll(all); bit >= 0; bit--) {
        if (!point_is_identity_var(curve, sum))
            double_point(&curve->prime, sum);
        for (size_t i = 0; i < count; i++) {
            if ((llabs(weights[i]) >> bit & 1) == 0)
                continue;
            struct point term = terms[i];
            if (weights[i] < 0)
                modular_subtract(&curve->prime, term.y, zero, term.y);
            point_add_var(curve, sum, &term);
        }
    }
}

/* x R over z^2 R has no factor R. */
void point_x_var(const struct curve *curve, const struct point *point, struct scalar *x_mod_q)
{
    const struct modulus *p = &curve->prime;
    uint8_t bytes[SCALAR_MAX_LEN];
    coordinate value;
    modular_product(p, value, point->z, point->z);
    (void)limbs_invert_var(value, value, p->limb, p->limbs);
    modular_to_montgomery(p, value, value);
    modular_product(p, value, value, point->x);
    limbs_store(bytes, value, curve->len);
    scalar_reduce(curve, x_mod_q, bytes);
}
