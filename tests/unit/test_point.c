/* Hermes's own sums and encodings of points, against OpenSSL's. */
#include "crypto/ecdsa/multiple.h"
#include "support/ec_key.h"
#include "support/unit.h"

#define TERMS 4

/* Its length is 0 for the identity. */
static struct span openssl_multiple(const struct curve *curve, const struct scalar *x,
                                    uint8_t bytes[static POINT_MAX_LEN])
{
    BIGNUM *number = BN_new();
    EC_POINT *point = EC_POINT_new(curve->group);
    assert_true(scalar_to_bignum(curve, x, number));
    assert_true(EC_POINT_mul(curve->group, point, number, NULL, NULL, NULL));
    size_t len = EC_POINT_point2oct(curve->group, point, POINT_CONVERSION_UNCOMPRESSED, bytes,
                                    POINT_MAX_LEN, NULL);
    EC_POINT_free(point);
    BN_free(number);
    return (struct span){bytes, len > 1 ? len : 0};
}

static bool parses(const struct curve *curve, struct span bytes, struct point *point)
{
    struct reader in = reader_of(bytes);
    get_point(&in, curve, point);
    return reader_done(&in);
}

static struct point multiple(const struct curve *curve, const struct scalar *x)
{
    uint8_t bytes[POINT_MAX_LEN];
    struct point point;
    assert_true(parses(curve, openssl_multiple(curve, x, bytes), &point));
    return point;
}

static void assert_multiple(const struct curve *curve, const struct point *point,
                            const struct scalar *x)
{
    uint8_t bytes[POINT_MAX_LEN];
    struct span expected = openssl_multiple(curve, x, bytes);
    struct buffer actual = {0};
    struct scalar coordinate[2] = {0};
    put_point(&actual, curve, point);
    assert_int_equal(point_is_identity_var(curve, point), expected.len == 0);
    assert_int_equal(actual.failed, expected.len == 0);
    assert_true(span_equal_var(buffer_span(&actual), expected));
    point_x_var(curve, point, &coordinate[0]);
    if (expected.len > 0)
        scalar_reduce(curve, &coordinate[1], bytes + 1);
    assert_int_equal(mpn_cmp(coordinate[0].limb, coordinate[1].limb, curve->limbs), 0);
    buffer_free(&actual);
}

/* With the terms P, P, 2 P and Q, a sum often meets its own term, or the opposite of it. */
TEST(weighted_sums_are_right_also_where_points_coincide_or_cancel)
{
    FOR_EACH_CURVE (curve) {
        struct scalar x[TERMS] = {random_scalar(curve), [3] = random_scalar(curve)};
        struct point terms[TERMS];
        struct point sum;
        struct scalar total;
        x[1] = x[0];
        scalar_add(curve, &x[2], &x[0], &x[0]);
        for (size_t i = 0; i < TERMS; i++)
            terms[i] = multiple(curve, &x[i]);
        for (int64_t n = 0; n < 2 * 125; n++) {
            int64_t weights[] = {n % 5 - 2, n / 5 % 5 - 2, n / 25 % 5 - 2, n < 125 ? 0 : -n * 4001};
            point_dot_var(curve, &sum, terms, weights, TERMS);
            scalar_dot(curve, &total, x, weights, TERMS);
            assert_multiple(curve, &sum, &total);
        }
    }
}

TEST(one_point_with_two_values_of_z_doubles_or_cancels)
{
    FOR_EACH_CURVE (curve) {
        const struct scalar x[] = {random_scalar(curve), random_scalar(curve)};
        const struct point terms[] = {multiple(curve, &x[0]), multiple(curve, &x[0])};
        for (int64_t second = -7; second <= 7; second++) {
            struct point sums[2];
            struct scalar total;
            point_dot_var(curve, &sums[0], terms, (int64_t[]){6}, 1);
            point_dot_var(curve, &sums[1], terms, (int64_t[]){second + 5, -5}, 2);
            point_add_var(curve, &sums[0], &sums[1]);
            scalar_dot(curve, &total, x, (int64_t[]){6 + second}, 1);
            assert_multiple(curve, &sums[0], &total);
        }
    }
}

TEST(a_row_of_multiples_is_right_unless_one_is_the_identity)
{
    FOR_EACH_CURVE (curve) {
        struct scalar x[POINTS_ROW_MAX];
        const struct scalar *row[POINTS_ROW_MAX];
        uint8_t encoded[POINTS_ROW_MAX][POINT_MAX_LEN];
        uint8_t expected[POINT_MAX_LEN];
        for (size_t n = 0; n < POINTS_ROW_MAX; n++) {
            x[n] = n > 0 ? random_scalar(curve) : (struct scalar){{1}};
            row[n] = &x[n];
        }
        assert_true(multiples_encode(curve, row, POINTS_ROW_MAX, encoded));
        for (size_t n = 0; n < POINTS_ROW_MAX; n++)
            assert_memory_equal(encoded[n], openssl_multiple(curve, &x[n], expected).data,
                                curve->point_len);
        x[1] = (struct scalar){0};
        assert_false(multiples_encode(curve, row, 3, encoded));
    }
}

TEST(every_changed_bit_of_an_encoding_is_refused)
{
    FOR_EACH_CURVE (curve) {
        uint8_t bytes[POINT_MAX_LEN];
        struct scalar x = random_scalar(curve);
        struct span encoded = openssl_multiple(curve, &x, bytes);
        struct point point;
        for (size_t bit = 0; bit < 8 * encoded.len; bit++) {
            bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
            assert_false(parses(curve, encoded, &point));
            assert_true(point_is_identity_var(curve, &point));
            bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        }
        assert_false(parses(curve, (struct span){bytes, encoded.len - 1}, &point));
        assert_true(parses(curve, encoded, &point));
    }
}

/* Encodes the first point whose x is at least `x`, and leaves its x there. */
static struct span encode_point_from(const struct curve *curve, BIGNUM *x,
                                     uint8_t bytes[static POINT_MAX_LEN])
{
    EC_POINT *point = EC_POINT_new(curve->group);
    while (!EC_POINT_set_compressed_coordinates(curve->group, point, x, 0, NULL))
        assert_true(BN_add_word(x, 1));
    size_t len = EC_POINT_point2oct(curve->group, point, POINT_CONVERSION_UNCOMPRESSED, bytes,
                                    POINT_MAX_LEN, NULL);
    EC_POINT_free(point);
    return (struct span){bytes, len};
}

TEST(a_coordinate_may_pass_the_order_but_not_the_prime)
{
    FOR_EACH_CURVE (curve) {
        uint8_t bytes[POINT_MAX_LEN];
        struct point point;
        struct scalar reduced;
        const BIGNUM *order = EC_GROUP_get0_order(curve->group);
        BIGNUM *x = BN_dup(order);
        assert_true(parses(curve, encode_point_from(curve, x, bytes), &point));
        point_x_var(curve, &point, &reduced);
        assert_true(BN_sub(x, x, order) && mpn_zero_p(reduced.limb + 1, curve->limbs - 1));
        assert_int_equal(reduced.limb[0], BN_get_word(x));

        struct span encoded = encode_point_from(curve, x, bytes);
        assert_true(parses(curve, encoded, &point));
        assert_true(BN_add(x, x, EC_GROUP_get0_field(curve->group)));
        assert_true(BN_bn2binpad(x, bytes + 1, (int)curve->len) > 0);
        assert_false(parses(curve, encoded, &point));
        BN_free(x);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weighted_sums_are_right_also_where_points_coincide_or_cancel),
        cmocka_unit_test(one_point_with_two_values_of_z_doubles_or_cancels),
        cmocka_unit_test(a_row_of_multiples_is_right_unless_one_is_the_identity),
        cmocka_unit_test(every_changed_bit_of_an_encoding_is_refused),
        cmocka_unit_test(a_coordinate_may_pass_the_order_but_not_the_prime),
    };
    return RUN_TESTS(tests);
}
