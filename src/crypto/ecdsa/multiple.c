/* OpenSSL has deprecated the one call that reads a point without an inversion. */
#undef OPENSSL_NO_DEPRECATED
#define OPENSSL_SUPPRESS_DEPRECATED

#include "crypto/ecdsa/multiple.h"

#include "base/secret/heap.h"
#include "base/yield.h"
#include "crypto/context.h"

#include <endian.h>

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

static bool read_coordinates(const EC_GROUP *group, const EC_POINT *point, BIGNUM *numbers[3],
                             BN_CTX *scratch)
{
#ifndef OPENSSL_NO_DEPRECATED_3_0
    return EC_POINT_get_Jprojective_coordinates_GFp(group, point, numbers[0], numbers[1],
                                                    numbers[2], scratch);
#else
    return EC_POINT_is_at_infinity(group, point) ||
           (EC_POINT_get_affine_coordinates(group, point, numbers[0], numbers[1], scratch) &&
            BN_one(numbers[2]));
#endif
}

bool point_from_openssl(const struct curve *curve, const EC_POINT *from, struct point *point,
                        BN_CTX *scratch)
{
    mp_limb_t *coordinates[] = {point->x, point->y, point->z};
    BIGNUM *numbers[COUNT_OF(coordinates)];
    BN_CTX_start(scratch);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = BN_CTX_get(scratch);
    bool ok = numbers[2] != NULL && read_coordinates(curve->group, from, numbers, scratch);
    for (size_t i = 0; ok && i < COUNT_OF(numbers); i++) {
        ok = limbs_of_bignum(coordinates[i], curve->limbs, numbers[i]);
        modular_to_montgomery(&curve->prime, coordinates[i], coordinates[i]);
    }
    BN_CTX_end(scratch);
    return ok;
}

/* OpenSSL's copies of the scalars and of their multiples are allocated in the secret heap. */
bool multiples_encode(const struct curve *curve, const struct scalar *const x[], size_t count,
                      uint8_t encoded[][POINT_MAX_LEN])
{
    struct point row[POINTS_ROW_MAX];
    bool was_lent = heap_lend_to_openssl(true);
    BN_CTX *scratch = BN_CTX_new_ex(crypto_context());
    BIGNUM *number = BN_new();
    EC_POINT *product = EC_POINT_new(curve->group);
    bool ok = scratch != NULL && number != NULL && product != NULL;
    for (size_t n = 0; ok && n < count; n++) {
        yield_if_due();
        ok = scalar_to_bignum(curve, x[n], number) &&
             EC_POINT_mul(curve->group, product, number, NULL, NULL, scratch) &&
             point_from_openssl(curve, product, &row[n], scratch);
    }
    EC_POINT_clear_free(product);
    BN_clear_free(number);
    BN_CTX_free(scratch);
    (void)heap_lend_to_openssl(was_lent);
    ok = ok && points_encode(curve, row, count, encoded);
    wipe(row, count * sizeof(*row));
    return ok;
}
