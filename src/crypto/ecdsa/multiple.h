/* Multiples of points by whole scalars, which are left to OpenSSL. */
#pragma once

#include "crypto/ecdsa/point.h"

MUST_USE bool scalar_to_bignum(const struct curve *curve, const struct scalar *x, BIGNUM *number);
MUST_USE bool point_from_openssl(const struct curve *curve, const EC_POINT *from,
                                 struct point *point, BN_CTX *scratch);

/* Encodes each x G, for up to POINTS_ROW_MAX scalars, in constant time. It fails if an x is zero.
 */
MUST_USE bool multiples_encode(const struct curve *curve, const struct scalar *const x[],
                               size_t count, uint8_t encoded[][POINT_MAX_LEN]);
