#include "crypto/public_key.h"
#include "crypto/random.h"
#include "crypto/rsa/commit.h"
#include "support/unit.h"

enum {
    ZERO,
    ONE,
    ALL_ONES,
    RANDOM,
    EXPONENTS
};

/* Any odd modulus will do. A top byte of 0xff makes the products carry, and 1 makes them not. */
static struct rsa_key *key_with_top_byte(size_t len, uint8_t top)
{
    uint8_t n[RSA_MAX_BYTES];
    assert_true(random_bytes(n, len));
    n[0] = top;
    n[len - 1] |= 1;
    struct rsa_key *key = rsa_key_new((struct span){n, len}, BYTES("\x01\x00\x01"));
    assert_non_null(key);
    return key;
}

static void put_openssl_power(struct buffer *out, const struct rsa_key *key,
                              const struct fixed_int *exponent)
{
    struct buffer bytes = {0};
    put_fixed_int(&bytes, exponent, (size_t)exponent->limbs * 8);
    BIGNUM *number = BN_bin2bn(bytes.data, (int)bytes.len, NULL);
    BIGNUM *power = BN_new();
    BN_CTX *scratch = BN_CTX_new();
    assert_true(BN_mod_exp(power, key->g, number, key->n, scratch));
    assert_true(put_residue(out, key, power));
    BN_CTX_free(scratch);
    BN_free(power);
    BN_free(number);
    buffer_free(&bytes);
}

static void check_powers(size_t len, uint8_t top, size_t bits)
{
    struct rsa_key *key = key_with_top_byte(len, top);
    size_t width = (bits + 63) / 64 * 64;
    struct fixed_int exponents[EXPONENTS];
    for (size_t i = 0; i < EXPONENTS; i++)
        fixed_int_init(&exponents[i], width);
    fixed_int_add_power_of_two(&exponents[ONE], 0);
    for (size_t bit = 0; bit < bits; bit++)
        fixed_int_add_power_of_two(&exponents[ALL_ONES], bit);
    assert_true(fixed_int_random(&exponents[RANDOM], width, bits));

    struct buffer actual = {0};
    struct buffer expected = {0};
    assert_true(put_commitments(&actual, key, exponents, EXPONENTS, bits));
    for (size_t i = 0; i < EXPONENTS; i++)
        put_openssl_power(&expected, key, &exponents[i]);
    assert_span_equal(buffer_span(&actual), buffer_span(&expected));
    buffer_free(&actual);
    buffer_free(&expected);
    rsa_key_free(key);
}

TEST(powers_equal_openssls_for_every_length_of_exponent)
{
    for (size_t bits = 1; bits <= 200; bits++)
        check_powers(64, 0xff, bits);
}

TEST(powers_equal_openssls_however_full_the_top_limb_is)
{
    for (size_t len = 256; len <= 257; len++) {
        check_powers(len, 0x01, 2048 + 146);
        check_powers(len, 0xff, 2048 + 256);
    }
    check_powers(RSA_MAX_BYTES, 0xff, 100);
}

TEST(powers_equal_openssls_at_the_widths_of_the_kernels)
{
    for (size_t bits = 2048; bits <= 4096; bits += 1024) {
        check_powers(bits / 8, 0xff, bits + 256);
        check_powers(bits / 8 - 7, 0x01, 13);
    }
}

TEST(teeth_pass_only_to_the_same_key)
{
    uint8_t n[64];
    struct fixed_int exponent;
    struct buffer powers[2] = {0};
    memset(n, 0xc5, sizeof(n));
    struct rsa_key *first = rsa_key_new(SPAN_OF(n), BYTES("\1\0\1"));
    struct rsa_key *same = rsa_key_new(SPAN_OF(n), BYTES("\1\0\1"));
    struct rsa_key *other = rsa_key_new(SPAN_OF(n), BYTES("\3"));
    const struct public_key parent = {FAMILY_RSA, .rsa = first};
    assert_true(fixed_int_random(&exponent, 768, 768) &&
                put_commitments(&powers[0], first, &exponent, 1, 768));
    public_key_inherit(&(struct public_key){FAMILY_RSA, .rsa = same}, &parent);
    public_key_inherit(&(struct public_key){FAMILY_RSA, .rsa = other}, &parent);
    assert_true(same->teeth->known && !other->teeth->known);
    assert_true(put_commitments(&powers[1], same, &exponent, 1, 768));
    assert_span_equal(buffer_span(&powers[0]), buffer_span(&powers[1]));
    buffer_free(&powers[0]);
    buffer_free(&powers[1]);
    rsa_key_free(first);
    rsa_key_free(same);
    rsa_key_free(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(powers_equal_openssls_for_every_length_of_exponent),
        cmocka_unit_test(powers_equal_openssls_however_full_the_top_limb_is),
        cmocka_unit_test(powers_equal_openssls_at_the_widths_of_the_kernels),
        cmocka_unit_test(teeth_pass_only_to_the_same_key),
    };
    return RUN_TESTS(tests);
}
