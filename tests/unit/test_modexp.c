/* The kernels against OpenSSL, on random inputs and on those that fill every digit. */
#include "support/unit.h"

#include "crypto/modexp/modexp.h"
#include "crypto/random.h"

#include <openssl/bn.h>

#define LEN_MAX 512

enum pattern {
    RANDOM,
    ALL_ONES,
    SPARSE, /* the top bit and the bottom one */
    ZERO,
    PATTERN_COUNT
};

struct example {
    uint8_t bytes[3][LEN_MAX + 32];
    struct fixed_int modulus;
    struct power power;
};

static struct span fill(uint8_t *bytes, size_t len, enum pattern pattern)
{
    memset(bytes, pattern == ALL_ONES ? 0xff : 0, len);
    if (pattern == RANDOM)
        assert_true(random_bytes(bytes, len));
    if (pattern == SPARSE) {
        bytes[0] = 0x80;
        bytes[len - 1] |= 1;
    }
    return (struct span){bytes, len};
}

/* ZERO stands for the smallest modulus of the width. */
static void make(struct example *example, size_t width, unsigned patterns, size_t exponent_len)
{
    size_t len = width / 8;
    enum pattern of_modulus = patterns % PATTERN_COUNT;
    struct span n = fill(example->bytes[0], len, of_modulus);
    example->bytes[0][of_modulus == ZERO ? 7 : 0] |= 1;
    example->bytes[0][len - 1] |= 1;
    fixed_int_from_bytes(&example->modulus, width, n);
    example->power = (struct power){
        .modulus = &example->modulus,
        .base = fill(example->bytes[1], len, patterns / PATTERN_COUNT % PATTERN_COUNT),
        .exponent = fill(example->bytes[2], exponent_len,
                         patterns / PATTERN_COUNT / PATTERN_COUNT % PATTERN_COUNT),
    };
    if (patterns / PATTERN_COUNT % PATTERN_COUNT == ALL_ONES)
        example->bytes[1][len - 1]--; /* n - 1, if n is all ones */
}

static void assert_like_openssl(const struct example *example, const struct power *power)
{
    uint8_t expected[LEN_MAX];
    struct buffer actual = {0};
    BN_CTX *scratch = BN_CTX_new();
    BIGNUM *n = BN_bin2bn(example->bytes[0], (int)power->base.len, NULL);
    BIGNUM *x = BN_bin2bn(power->base.data, (int)power->base.len, NULL);
    BIGNUM *exponent = BN_bin2bn(power->exponent.data, (int)power->exponent.len, NULL);
    assert_true(BN_mod_exp(x, x, exponent, n, scratch) &&
                BN_bn2binpad(x, expected, (int)power->base.len) > 0);
    put_fixed_int(&actual, &power->result, power->base.len);
    assert_memory_equal(actual.data, expected, power->base.len);
    buffer_free(&actual);
    BN_free(n);
    BN_free(x);
    BN_free(exponent);
    BN_CTX_free(scratch);
}

static void check_comb(enum modexp_kernel kernel, const struct example *example)
{
    const uint8_t two_to_the_gap[] = {0x10, 0, 0}; /* 2^20 */
    struct buffer bytes[COMB_TEETH] = {0};
    struct span teeth[COMB_TEETH] = {example->power.base};
    struct power power = example->power;
    for (size_t tooth = 1; tooth < COMB_TEETH; tooth++) {
        struct power step = {power.modulus, teeth[tooth - 1], .exponent = SPAN_OF(two_to_the_gap)};
        modexp_raise(kernel, &step, 1);
        put_fixed_int(&bytes[tooth], &step.result, power.base.len);
        teeth[tooth] = buffer_span(&bytes[tooth]);
    }
    power.teeth = teeth;
    power.gap = 20;
    modexp_raise(kernel, &power, 1);
    assert_like_openssl(example, &power);
    for (size_t tooth = 1; tooth < COMB_TEETH; tooth++)
        buffer_free(&bytes[tooth]);
}

static void check_together(enum modexp_kernel kernel, const struct example *examples,
                           unsigned count)
{
    struct power together[MODEXP_LANES_MAX];
    for (unsigned i = 0; i < count; i++)
        together[i] = examples[i].power;
    modexp_raise(kernel, together, count);
    for (unsigned i = 0; i < count; i++)
        assert_like_openssl(&examples[i], &together[i]);
}

/* Each power has its own modulus and length of exponent. */
static void compare(size_t width, unsigned first_patterns, unsigned step, size_t exponent_len,
                    unsigned count)
{
    static struct example examples[MODEXP_LANES_MAX];
    if (modexp_first_kernel(width) == MODEXP_NONE)
        skip();
    for (unsigned i = 0; i < count; i++)
        make(&examples[i], width, first_patterns + i * step, exponent_len - i);
    for (enum modexp_kernel kernel = modexp_first_kernel(width); kernel < MODEXP_NONE; kernel++) {
        const unsigned lanes = modexp_lanes(kernel);
        for (unsigned done = 0; done < count; done += lanes)
            check_together(kernel, examples + done, count - done < lanes ? count - done : lanes);
    }
}

TEST(random_powers_as_long_as_a_share)
{
    for (size_t width = 2048; width <= 4096; width += 1024)
        compare(width, RANDOM, 0, width / 8 + 32, MODEXP_LANES_MAX);
}

TEST(any_number_of_lanes_may_be_empty)
{
    for (size_t width = 2048; width <= 4096; width += 1024) {
        for (unsigned count = 1; count < MODEXP_LANES_MAX; count++)
            compare(width, RANDOM, 0, 16, count);
    }
}

TEST(every_mix_of_extreme_modulus_base_and_exponent)
{
    for (size_t width = 2048; width <= 4096; width += 1024) {
        for (unsigned patterns = 0; patterns < PATTERN_COUNT * PATTERN_COUNT * PATTERN_COUNT;
             patterns += MODEXP_LANES_MAX)
            compare(width, patterns, 1, 8 + patterns % 13, MODEXP_LANES_MAX);
    }
}

TEST(each_kernel_with_one_lane_has_a_comb)
{
    static struct example example;
    if (modexp_first_kernel(2048) == MODEXP_NONE)
        skip();
    for (size_t width = 2048; width <= 4096; width += 1024) {
        make(&example, width, RANDOM, 12);
        for (enum modexp_kernel kernel = modexp_first_kernel(width); kernel < MODEXP_NONE;
             kernel++) {
            if (modexp_lanes(kernel) == 1)
                check_comb(kernel, &example);
        }
    }
}

static void check_product(const struct example pair[static 2], size_t count)
{
    const struct power *first = &pair[0].power;
    struct power each[2] = {pair[0].power, pair[1].power};
    struct factor factors[2];
    struct fixed_int actual;
    mp_limb_t product[2 * LEN_MAX / 8];
    mp_limb_t quotient[LEN_MAX / 8 + 1];
    const mp_size_t limbs = first->modulus->limbs;
    for (size_t f = 0; f < 2; f++) {
        factors[f] = (struct factor){each[f].base, each[f].exponent};
        each[f].modulus = first->modulus;
        each[f].exponent.len = f < count ? each[f].exponent.len : 0;
        modexp_raise(MODEXP_AVX2, &each[f], 1);
    }
    mpn_mul_n(product, each[0].result.limb, each[1].result.limb, limbs);
    mpn_tdiv_qr(quotient, product, 0, product, 2 * limbs, first->modulus->limb, limbs);
    assert_true(modexp_product_var(first->modulus, factors, count, &actual));
    assert_memory_equal(actual.limb, product, (size_t)limbs * 8);
}

TEST(products_of_public_powers)
{
    static struct example pair[2];
    if (modexp_first_kernel(2048) != MODEXP_AVX512_IFMA)
        skip();
    for (size_t width = 2048; width <= 4096; width += 1024) {
        for (unsigned patterns = 0; patterns < 256; patterns++) {
            make(&pair[0], width, patterns, 1 + patterns % 7);
            make(&pair[1], width, patterns / 3, 1 + patterns % 5);
            check_product(pair, 1);
            check_product(pair, 2);
        }
    }
}

TEST(the_chosen_kernel_can_run_and_most_of_its_lanes_are_full)
{
    for (unsigned count = 1; count <= MODEXP_LANES_MAX; count++) {
        assert_int_equal(modexp_choose(2560, count), MODEXP_NONE);
        for (size_t width = 2048; width <= 4096; width += 1024) {
            enum modexp_kernel first = modexp_first_kernel(width);
            enum modexp_kernel chosen = modexp_choose(width, count);
            assert_true(chosen >= first && 2 * count > modexp_lanes(chosen));
            if (first == MODEXP_AVX512_IFMA && count == MODEXP_LANES_MAX)
                assert_int_equal(chosen, MODEXP_AVX512_IFMA_X8);
            else if (first != MODEXP_AVX2 && chosen != MODEXP_AVX512_IFMA_X8)
                assert_int_equal(chosen, first);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_powers_as_long_as_a_share),
        cmocka_unit_test(any_number_of_lanes_may_be_empty),
        cmocka_unit_test(every_mix_of_extreme_modulus_base_and_exponent),
        cmocka_unit_test(each_kernel_with_one_lane_has_a_comb),
        cmocka_unit_test(products_of_public_powers),
        cmocka_unit_test(the_chosen_kernel_can_run_and_most_of_its_lanes_are_full),
    };
    return RUN_TESTS(tests);
}
