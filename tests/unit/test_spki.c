/* Importing a public key from its numbers gives what OpenSSL's decoders give. */
#include "support/unit.h"

#include "crypto/context.h"
#include "crypto/spki.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/x509.h>

static void assert_same_encoding(const EVP_PKEY *a, const EVP_PKEY *b)
{
    uint8_t *first = NULL;
    uint8_t *second = NULL;
    int len = i2d_PUBKEY(a, &first);
    assert_true(len > 0);
    assert_int_equal(i2d_PUBKEY(b, &second), len);
    assert_memory_equal(first, second, (size_t)len);
    OPENSSL_free(first);
    OPENSSL_free(second);
}

/* Returns whether it is a key. */
static bool agrees(struct span der)
{
    const uint8_t *at = der.data;
    EVP_PKEY *expected = d2i_PUBKEY_ex(NULL, &at, (long)der.len, crypto_context(), NULL);
    EVP_PKEY *found = spki_to_openssl(der);
    bool is_key = found != NULL;
    assert_int_equal(is_key, expected != NULL);
    if (is_key)
        assert_same_encoding(found, expected);
    EVP_PKEY_free(found);
    EVP_PKEY_free(expected);
    ERR_clear_error();
    return is_key;
}

/* Frees the key. */
static void check_whole_and_damaged(EVP_PKEY *key)
{
    uint8_t *der = NULL;
    int len = i2d_PUBKEY(key, &der);
    assert_true(len > 0 && agrees((struct span){der, (size_t)len}));
    assert_false(agrees((struct span){der, (size_t)len - 1}));
    for (int i = 0; i < 40; i++) {
        der[i] ^= (uint8_t)(1 << i % 8);
        (void)agrees((struct span){der, (size_t)len});
        der[i] ^= (uint8_t)(1 << i % 8);
    }
    OPENSSL_free(der);
    EVP_PKEY_free(key);
}

TEST(rsa)
{
    check_whole_and_damaged(EVP_PKEY_Q_keygen(crypto_context(), NULL, "RSA", (size_t)1024));
}

TEST(ec_in_each_form)
{
    static const char *const forms[][3] = {
        {"P-256", OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, "uncompressed"},
        {"P-384", OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, "uncompressed"},
        {"P-521", OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, "uncompressed"},
        {"P-256", OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, "compressed"},
        {"P-256", OSSL_PKEY_PARAM_EC_ENCODING, "explicit"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        EVP_PKEY *key = EVP_PKEY_Q_keygen(crypto_context(), NULL, "EC", forms[i][0]);
        assert_true(EVP_PKEY_set_utf8_string_param(key, forms[i][1], forms[i][2]));
        check_whole_and_damaged(key);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rsa), cmocka_unit_test(ec_in_each_form)};
    return RUN_TESTS(tests);
}
