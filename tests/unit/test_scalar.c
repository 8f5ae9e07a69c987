/* Arithmetic modulo q, against GMP's mpz. */
#include "crypto/random.h"
#include "support/ec_key.h"
#include "support/unit.h"

#define SAMPLES_MAX 64
#define RANDOM_SAMPLES 24

struct samples {
    const struct curve *curve;
    mpz_t q;
    size_t count;
    mpz_t number[SAMPLES_MAX];
    struct scalar scalar[SAMPLES_MAX];
    mpz_t expected;
};

static void add_sample(struct samples *samples, const mpz_t value)
{
    size_t n = samples->count++;
    assert_true(n < SAMPLES_MAX);
    mpz_init(samples->number[n]);
    mpz_mod(samples->number[n], value, samples->q);
    /* The limbs above the curve's must never be read. */
    memset(&samples->scalar[n], 0xa5, sizeof(samples->scalar[n]));
    for (mp_size_t i = 0; i < samples->curve->limbs; i++)
        samples->scalar[n].limb[i] = mpz_getlimbn(samples->number[n], i);
}

/* Around 0, q, q / 2 and every boundary between limbs, and at random. */
static void samples_open(struct samples *samples, const struct curve *curve)
{
    uint8_t bytes[SCALAR_MAX_LEN];
    mpz_ptr value = samples->expected;
    *samples = (struct samples){.curve = curve};
    mpz_inits(samples->q, value, NULL);
    assert_true(BN_bn2binpad(EC_GROUP_get0_order(curve->group), bytes, sizeof(bytes)) > 0);
    mpz_import(samples->q, sizeof(bytes), 1, 1, 0, 0, bytes);
    for (long small = -2; small <= 2; small++) {
        mpz_set_si(value, small);
        add_sample(samples, value);
    }
    mpz_fdiv_q_2exp(value, samples->q, 1);
    add_sample(samples, value);
    mpz_add_ui(value, value, 1);
    add_sample(samples, value);
    for (mp_size_t limb = 1; limb <= curve->limbs; limb++) {
        mpz_ui_pow_ui(value, 2, 64 * (unsigned long)limb);
        add_sample(samples, value);
        mpz_sub_ui(value, value, 1);
        add_sample(samples, value);
        mpz_neg(value, value);
        add_sample(samples, value);
    }
    for (int n = 0; n < RANDOM_SAMPLES; n++) {
        assert_true(random_bytes(bytes, sizeof(bytes)));
        mpz_import(value, sizeof(bytes), 1, 1, 0, 0, bytes);
        add_sample(samples, value);
    }
}

static void samples_close(struct samples *samples)
{
    for (size_t n = 0; n < samples->count; n++)
        mpz_clear(samples->number[n]);
    mpz_clears(samples->q, samples->expected, NULL);
}

static void assert_expected(struct samples *samples, const struct scalar *x)
{
    mpz_mod(samples->expected, samples->expected, samples->q);
    for (mp_size_t i = 0; i < samples->curve->limbs; i++)
        assert_int_equal(x->limb[i], mpz_getlimbn(samples->expected, i));
}

static void on_every_curve(void (*check)(struct samples *))
{
    FOR_EACH_CURVE (curve) {
        struct samples samples;
        samples_open(&samples, curve);
        check(&samples);
        samples_close(&samples);
    }
}

static void check_operation(struct samples *samples,
                            void (*ours)(const struct curve *, struct scalar *,
                                         const struct scalar *, const struct scalar *),
                            void (*gmps)(mpz_ptr, mpz_srcptr, mpz_srcptr))
{
    for (size_t i = 0; i < samples->count; i++) {
        for (size_t j = 0; j < samples->count; j++) {
            struct scalar a = samples->scalar[i];
            struct scalar b = samples->scalar[j];
            gmps(samples->expected, samples->number[i], samples->number[j]);
            ours(samples->curve, &a, &a, &b);
            ours(samples->curve, &b, &samples->scalar[i], &b);
            assert_expected(samples, &a);
            assert_expected(samples, &b);
        }
    }
}

static void check_operations(struct samples *samples)
{
    check_operation(samples, scalar_add, mpz_add);
    check_operation(samples, scalar_subtract, mpz_sub);
    check_operation(samples, scalar_multiply, mpz_mul);
}

TEST(sums_differences_and_products_are_right_even_in_place)
{
    on_every_curve(check_operations);
}

static void check_dot(struct samples *samples, size_t first, size_t stride,
                      const int64_t weights[static MAX_NODES])
{
    struct scalar values[MAX_NODES];
    mpz_set_ui(samples->expected, 0);
    for (size_t i = 0; i < MAX_NODES; i++) {
        size_t n = (first + i * stride) % samples->count;
        values[i] = samples->scalar[n];
        (weights[i] < 0 ? mpz_submul_ui : mpz_addmul_ui)(samples->expected, samples->number[n],
                                                         (unsigned long)llabs(weights[i]));
    }
    scalar_dot(samples->curve, &values[0], values, weights, MAX_NODES);
    assert_expected(samples, &values[0]);
}

static void check_dots(struct samples *samples)
{
    const int64_t limit = ((int64_t)1 << 30) / MAX_NODES;
    int64_t weights[3][MAX_NODES];
    assert_true(random_bytes(weights, sizeof(weights)));
    for (size_t i = 0; i < MAX_NODES; i++) {
        weights[0][i] %= limit;
        weights[1][i] = limit - 1;
        weights[2][i] = 1 - limit;
    }
    for (size_t first = 0; first < samples->count; first++) {
        for (size_t row = 0; row < COUNT_OF(weights); row++) {
            check_dot(samples, first, 0, weights[row]);
            check_dot(samples, first, 1, weights[row]);
        }
    }
}

TEST(weighted_sums_are_right_up_to_the_largest_weights)
{
    on_every_curve(check_dots);
}

static void check_polynomials(struct samples *samples)
{
    for (unsigned count = 1; count <= EC_THRESHOLD_MAX; count++) {
        FOR_EACH_NODE (index, ALL_NODES) {
            struct scalar value;
            mpz_set_ui(samples->expected, 0);
            for (unsigned m = count; m-- > 0;) {
                mpz_mul_ui(samples->expected, samples->expected, index);
                mpz_add(samples->expected, samples->expected, samples->number[index + m]);
            }
            scalar_evaluate(samples->curve, &value, &samples->scalar[index], count, index);
            assert_expected(samples, &value);
        }
    }
}

TEST(polynomials_are_right_at_every_index)
{
    on_every_curve(check_polynomials);
}

static void check_inverses(struct samples *samples)
{
    struct scalar x;
    for (size_t n = 0; n < samples->count; n++) {
        bool is_zero = mpz_sgn(samples->number[n]) == 0;
        assert_int_equal(scalar_is_zero(samples->curve, &samples->scalar[n]), is_zero);
        scalar_invert_var(samples->curve, &x, &samples->scalar[n]);
        assert_int_equal(scalar_is_zero(samples->curve, &x), is_zero);
        scalar_multiply(samples->curve, &x, &x, &samples->scalar[n]);
        mpz_set_ui(samples->expected, !is_zero);
        assert_expected(samples, &x);
    }
    x = scalar_lagrange_var(samples->curve, node_bit(3) | node_bit(10), 10, 0); /* -3/7 */
    mpz_set_ui(samples->expected, 7);
    assert_true(mpz_invert(samples->expected, samples->expected, samples->q));
    mpz_mul_si(samples->expected, samples->expected, -3);
    assert_expected(samples, &x);
}

TEST(inverses_and_fractions_are_right)
{
    on_every_curve(check_inverses);
}

static bool parses(const struct curve *curve, const struct buffer *bytes)
{
    struct reader in = reader_of(buffer_span(bytes));
    struct scalar x;
    get_scalar(&in, curve, &x);
    return reader_done(&in);
}

static void check_encodings(struct samples *samples)
{
    const struct curve *curve = samples->curve;
    struct buffer bytes = {0};
    for (size_t n = 0; n < samples->count; n++) {
        buffer_free(&bytes);
        put_scalar(&bytes, curve, &samples->scalar[n]);
        assert_int_equal(bytes.len, curve->len);
        mpz_import(samples->expected, bytes.len, 1, 1, 0, 0, bytes.data);
        assert_int_equal(mpz_cmp(samples->expected, samples->number[n]), 0);
        struct scalar x = scalar_at(curve, &bytes, 0);
        assert_expected(samples, &x);
    }
    write_order(curve, &bytes, 0);
    assert_false(parses(curve, &bytes));
    memset(bytes.data, 0xff, bytes.len);
    assert_false(parses(curve, &bytes));
    memset(bytes.data, 0, bytes.len);
    assert_true(parses(curve, &bytes));
    buffer_truncate(&bytes, curve->len - 1);
    assert_false(parses(curve, &bytes));
    buffer_free(&bytes);
}

TEST(only_full_width_values_below_q_parse)
{
    on_every_curve(check_encodings);
}

static void check_digests(struct samples *samples)
{
    const struct curve *curve = samples->curve;
    uint8_t digests[2][2 * SCALAR_MAX_LEN];
    struct scalar x;
    assert_true(random_bytes(digests[0], sizeof(digests[0])));
    memset(digests[1], 0xff, sizeof(digests[1]));
    for (size_t n = 0; n < COUNT_OF(digests); n++) {
        for (size_t len = 0; len <= sizeof(digests[n]); len++) {
            mpz_import(samples->expected, len, 1, 1, 0, 0, digests[n]);
            if (8 * len > curve->bits)
                mpz_fdiv_q_2exp(samples->expected, samples->expected, 8 * len - curve->bits);
            scalar_of_digest(curve, &x, (struct span){digests[n], len});
            assert_expected(samples, &x);
        }
        mpz_import(samples->expected, curve->len, 1, 1, 0, 0, digests[n]);
        scalar_reduce(curve, &x, digests[n]);
        assert_expected(samples, &x);
    }
}

TEST(digests_of_every_length_are_cut_and_reduced)
{
    on_every_curve(check_digests);
}

/* 1,000 fair coins leave this range with a probability below 2^-70. */
TEST(draws_are_fresh_and_fill_every_bit)
{
    FOR_EACH_CURVE (curve) {
        struct scalar_source source = {0};
        struct scalar first = {0};
        struct scalar x = {0};
        unsigned ones[64 * SCALAR_MAX_LIMBS] = {0};
        scalar_draw(&source, curve, &first);
        for (int n = 0; n < 1000; n++) {
            scalar_draw(&source, curve, &x);
            assert_true(mpn_cmp(x.limb, curve->order.limb, curve->limbs) < 0);
            assert_true(mpn_cmp(x.limb, first.limb, curve->limbs) != 0);
            for (size_t bit = 0; bit < curve->bits; bit++)
                ones[bit] += x.limb[bit / 64] >> (bit % 64) & 1;
        }
        for (size_t bit = 0; bit < curve->bits; bit++)
            assert_in_range(ones[bit], 340, 660);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_differences_and_products_are_right_even_in_place),
        cmocka_unit_test(weighted_sums_are_right_up_to_the_largest_weights),
        cmocka_unit_test(polynomials_are_right_at_every_index),
        cmocka_unit_test(inverses_and_fractions_are_right),
        cmocka_unit_test(only_full_width_values_below_q_parse),
        cmocka_unit_test(digests_of_every_length_are_cut_and_reduced),
        cmocka_unit_test(draws_are_fresh_and_fill_every_bit),
    };
    return RUN_TESTS(tests);
}
