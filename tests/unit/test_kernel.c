/* The AVX2 kernels against OpenSSL, on random inputs and on those that fill every digit. */
#include "support/unit.h"

#include "hermes/crypto/kernel.h"
#include "hermes/crypto/race.h"
#include "hermes/crypto/random.h"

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
    struct wide modulus;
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
    wide_from_bytes(&example->modulus, width, n);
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
    put_wide(&actual, &power->result, power->base.len);
    assert_memory_equal(actual.data, expected, power->base.len);
    buffer_free(&actual);
    BN_free(n);
    BN_free(x);
    BN_free(exponent);
    BN_CTX_free(scratch);
}

static void compare(size_t width, unsigned first_patterns, unsigned step, size_t exponent_len,
                    unsigned count)
{
    static struct example examples[KERNEL_LANES];
    struct power together[KERNEL_LANES];
    if (!kernel_supports(width))
        skip();
    for (unsigned i = 0; i < count; i++) {
        make(&examples[i], width, first_patterns + i * step, exponent_len - i);
        together[i] = examples[i].power;
        kernel_single(&examples[i].power);
        assert_like_openssl(&examples[i], &examples[i].power);
    }
    kernel_lanes(together, count);
    for (unsigned i = 0; i < count; i++)
        assert_like_openssl(&examples[i], &together[i]);
}

TEST(random_powers_as_long_as_a_share)
{
    for (size_t width = 2048; width <= 4096; width += 1024) {
        for (unsigned count = 1; count <= KERNEL_LANES; count++)
            compare(width, RANDOM, 0, width / 8 + 32, count);
    }
}

TEST(every_mix_of_extreme_modulus_base_and_exponent)
{
    for (size_t width = 2048; width <= 4096; width += 1024) {
        for (unsigned patterns = 0; patterns < PATTERN_COUNT * PATTERN_COUNT * PATTERN_COUNT;
             patterns += KERNEL_LANES)
            compare(width, patterns, 1, 4 + patterns % 13, KERNEL_LANES);
    }
}

TEST(the_fastest_runner_is_chosen_and_other_widths_stay_with_openssl)
{
    static const uint64_t times[RUNNER_COUNT] = {1200000000, 1000000000, 2500000000};
    assert_int_equal(race_choose(2560, KERNEL_LANES), RUNNER_OPENSSL);
    if (!kernel_supports(3072))
        skip();
    for (int heat = 0; heat < 20; heat++) {
        enum runner runner = race_choose(3072, KERNEL_LANES);
        race_note(3072, runner, race_clock() - 100 * times[runner]);
    }
    assert_int_equal(race_choose(3072, 1), RUNNER_SINGLE);
    assert_int_equal(race_choose(3072, 2), RUNNER_SINGLE);
    assert_int_equal(race_choose(3072, 3), RUNNER_LANES);
    race_note(3072, RUNNER_OPENSSL, race_clock() - times[RUNNER_OPENSSL]);
    assert_int_equal(race_choose(3072, KERNEL_LANES), RUNNER_OPENSSL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_powers_as_long_as_a_share),
        cmocka_unit_test(every_mix_of_extreme_modulus_base_and_exponent),
        cmocka_unit_test(the_fastest_runner_is_chosen_and_other_widths_stay_with_openssl),
    };
    return RUN_TESTS(tests);
}
