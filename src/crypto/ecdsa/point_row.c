/* OpenSSL has deprecated the calls that share an inversion, and offers nothing in their place. */
#undef OPENSSL_NO_DEPRECATED
#define OPENSSL_SUPPRESS_DEPRECATED

#include "crypto/ecdsa/point.h"

#include "base/secret/heap.h"
#include "crypto/context.h"
#include "crypto/ct_mask.h"

#include <string.h>

void points_add_sum_to_row(struct points *points)
{
    points->failed |= points->row_len == POINTS_ROW_MAX;
    if (points->failed)
        return;
    EC_POINT **place = &points->row[points->row_len++];
    EC_POINT *spare = *place != NULL ? *place : EC_POINT_new(points->curve->group);
    *place = points->sum;
    points->sum = spare;
    points->failed = spare == NULL;
}

#ifndef OPENSSL_NO_DEPRECATED_3_0
/* OpenSSL's own encoding of a P-256 point would invert Z again, although it is 1. */
static bool encode_all(struct points *points, BN_CTX *scratch, uint8_t encoded[][POINT_MAX_LEN])
{
    const struct curve *curve = points->curve;
    const int len = (int)curve->len;
    BIGNUM *x = BN_CTX_get(scratch);
    BIGNUM *y = BN_CTX_get(scratch);
    BIGNUM *z = BN_CTX_get(scratch);
    bool ok =
        z != NULL && EC_POINTs_make_affine(curve->group, points->row_len, points->row, scratch);
    for (size_t n = 0; ok && n < points->row_len; n++) {
        encoded[n][0] = POINT_CONVERSION_UNCOMPRESSED;
        ok = EC_POINT_get_Jprojective_coordinates_GFp(curve->group, points->row[n], x, y, z,
                                                      scratch) &&
             BN_is_one(z) && BN_bn2binpad(x, &encoded[n][1], len) == len &&
             BN_bn2binpad(y, &encoded[n][1 + len], len) == len;
    }
    return ok;
}
#else
static bool encode_all(struct points *points, BN_CTX *scratch, uint8_t encoded[][POINT_MAX_LEN])
{
    size_t len = points->curve->point_len;
    bool ok = true;
    for (size_t n = 0; ok && n < points->row_len; n++)
        ok = EC_POINT_point2oct(points->curve->group, points->row[n], POINT_CONVERSION_UNCOMPRESSED,
                                encoded[n], len, scratch) == len;
    return ok;
}
#endif

/* The Z of a multiple says something of its scalar, so the work is done in the secret heap. */
void points_encode_row(struct points *points, uint8_t encoded[static POINTS_ROW_MAX][POINT_MAX_LEN])
{
    if (!points->failed) {
        bool was_lent = heap_lend_to_openssl(true);
        if (points->secret_scratch == NULL)
            points->secret_scratch = BN_CTX_new_ex(crypto_context());
        if (points->secret_scratch != NULL)
            BN_CTX_start(points->secret_scratch);
        points->failed =
            points->secret_scratch == NULL || !encode_all(points, points->secret_scratch, encoded);
        if (points->secret_scratch != NULL)
            BN_CTX_end(points->secret_scratch);
        (void)heap_lend_to_openssl(was_lent);
    }
    if (points->failed)
        memset(encoded, 0, sizeof(*encoded) * POINTS_ROW_MAX);
    DECLASSIFY(encoded, sizeof(*encoded) * points->row_len);
    points->row_len = 0;
}
