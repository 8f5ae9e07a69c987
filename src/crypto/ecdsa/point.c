#include "crypto/ecdsa/point.h"

#include "base/secret/heap.h"
#include "crypto/context.h"
#include "crypto/ct_mask.h"

#include <endian.h>
#include <stdlib.h>

void points_open(struct points *points, const struct curve *curve)
{
    *points = (struct points){.curve = curve,
                              .scratch = BN_CTX_new_ex(crypto_context()),
                              .sum = EC_POINT_new(curve->group)};
    points->failed = points->scratch == NULL || points->sum == NULL;
}

bool points_close(struct points *points)
{
    for (size_t i = 0; i < COUNT_OF(points->term); i++)
        EC_POINT_free(points->term[i]);
    for (size_t i = 0; i < COUNT_OF(points->row); i++)
        EC_POINT_clear_free(points->row[i]);
    EC_POINT_clear_free(points->sum);
    BN_CTX_free(points->scratch);
    BN_CTX_free(points->secret_scratch);
    return !points->failed;
}

void get_point(struct reader *in, struct points *points, size_t term)
{
    const EC_GROUP *group = points->curve->group;
    struct span bytes = get_span(in, points->curve->point_len);
    if (points->failed)
        return;
    if (points->term[term] == NULL)
        points->term[term] = EC_POINT_new(group);
    reader_require(in, !in->failed && points->term[term] != NULL &&
                           bytes.data[0] == POINT_CONVERSION_UNCOMPRESSED &&
                           EC_POINT_oct2point(group, points->term[term], bytes.data, bytes.len,
                                              points->scratch));
    points->failed = in->failed;
}

static bool negate_where_negative(struct points *points, const int64_t *weights, size_t count)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = weights[i] >= 0 ||
             EC_POINT_invert(points->curve->group, points->term[i], points->scratch);
    return ok;
}

/* EC_POINT_mul would take as long for these small weights as for full scalars. */
void points_dot_var(struct points *points, const int64_t *weights, size_t count)
{
    const EC_GROUP *group = points->curve->group;
    EC_POINT *sum = points->sum;
    uint64_t all = 1;
    for (size_t i = 0; i < count; i++)
        all |= (uint64_t)llabs(weights[i]);
    bool ok = !points->failed && EC_POINT_set_to_infinity(group, sum) &&
              negate_where_negative(points, weights, count);
    for (int bit = 63 - __builtin_clzll(all); ok && bit >= 0; bit--) {
        ok = EC_POINT_dbl(group, sum, sum, points->scratch);
        for (size_t i = 0; ok && i < count; i++)
            ok = (llabs(weights[i]) >> bit & 1) == 0 ||
                 EC_POINT_add(group, sum, sum, points->term[i], points->scratch);
    }
    points->failed = !(ok && negate_where_negative(points, weights, count));
}

bool points_sum_is_identity_var(const struct points *points)
{
    return !points->failed && EC_POINT_is_at_infinity(points->curve->group, points->sum);
}

void put_points_sum(struct buffer *out, struct points *points)
{
    size_t len = points->curve->point_len;
    uint8_t *bytes = points->failed ? NULL : buffer_extend(out, len);
    points->failed = bytes == NULL || EC_POINT_point2oct(points->curve->group, points->sum,
                                                         POINT_CONVERSION_UNCOMPRESSED, bytes, len,
                                                         points->scratch) != len;
    if (!points->failed)
        DECLASSIFY(bytes, len);
}

void points_sum_x_var(struct points *points, struct scalar *x_mod_q)
{
    const struct curve *curve = points->curve;
    uint8_t bytes[SCALAR_MAX_LEN] = {0};
    if (!points->failed) {
        BN_CTX_start(points->scratch);
        BIGNUM *x = BN_CTX_get(points->scratch);
        points->failed =
            x == NULL ||
            !EC_POINT_get_affine_coordinates(curve->group, points->sum, x, NULL, points->scratch) ||
            BN_bn2binpad(x, bytes, (int)curve->len) < 0;
        BN_CTX_end(points->scratch);
    }
    scalar_reduce(curve, x_mod_q, bytes);
}

/* OpenSSL skips a number's leading zero bytes one by one, so it is loaded with a 1 above it. */
bool scalar_to_bignum(const struct curve *curve, const struct scalar *x, BIGNUM *number)
{
    uint64_t words[SCALAR_MAX_LIMBS + 1];
    for (mp_size_t i = 0; i < curve->limbs; i++)
        words[i] = htole64(x->limb[i]);
    words[curve->limbs] = htole64(1);
    BN_set_flags(number, BN_FLG_CONSTTIME);
    bool ok = BN_lebin2bn((const uint8_t *)words, 8 * (int)curve->limbs + 1, number) != NULL &&
              BN_clear_bit(number, 64 * (int)curve->limbs);
    wipe(words, sizeof(words));
    return ok;
}

/* OpenSSL's copies of the scalar are allocated in the thread's secret heap. */
void points_multiply(struct points *points, const struct scalar *x)
{
    if (points->failed)
        return;
    bool was_lent = heap_lend_to_openssl(true);
    if (points->secret_scratch == NULL)
        points->secret_scratch = BN_CTX_new_ex(crypto_context());
    BIGNUM *number = points->secret_scratch != NULL ? BN_new() : NULL;
    points->failed = number == NULL || !scalar_to_bignum(points->curve, x, number) ||
                     !EC_POINT_mul(points->curve->group, points->sum, number, NULL, NULL,
                                   points->secret_scratch);
    BN_clear_free(number);
    (void)heap_lend_to_openssl(was_lent);
}

void put_multiple(struct buffer *out, struct points *points, const struct scalar *x)
{
    points_multiply(points, x);
    put_points_sum(out, points);
}
