/* A host that asks for an RSA or EC_KEY structure gets the public numbers, and never NULL. */
#undef OPENSSL_NO_DEPRECATED
#define OPENSSL_SUPPRESS_DEPRECATED

#include "host.h"

#include <openssl/ec.h>
#include <openssl/pem.h>

static const uint8_t digest[32] = {1};

static bool signs_by_itself(EVP_PKEY *key)
{
    struct bytes made;
    unsigned len = 0;
    if (EVP_PKEY_is_a(key, "EC"))
        return ECDSA_sign(0, digest, sizeof(digest), made.data, &len,
                          (EC_KEY *)EVP_PKEY_get0_EC_KEY(key)) == 1;
    return RSA_sign(NID_sha256, digest, sizeof(digest), made.data, &len,
                    (RSA *)EVP_PKEY_get0_RSA(key)) == 1;
}

static bool writes_by_itself(const EVP_PKEY *key, BIO *out)
{
    if (EVP_PKEY_is_a(key, "EC"))
        return PEM_write_bio_ECPrivateKey(out, EVP_PKEY_get0_EC_KEY(key), NULL, NULL, 0, NULL,
                                          NULL) == 1;
    return PEM_write_bio_RSAPrivateKey(out, EVP_PKEY_get0_RSA(key), NULL, NULL, 0, NULL, NULL) == 1;
}

static void has_only_the_public_numbers(void **state)
{
    (void)state;
    if (EVP_PKEY_is_a(original, "EC")) {
        const EC_KEY *got = EVP_PKEY_get0_EC_KEY(hermes);
        const EC_POINT *point = EC_KEY_get0_public_key(EVP_PKEY_get0_EC_KEY(original));
        assert_non_null(got);
        assert_int_equal(
            EC_POINT_cmp(EC_KEY_get0_group(got), EC_KEY_get0_public_key(got), point, NULL), 0);
        assert_null(EC_KEY_get0_private_key(got));
    } else {
        const RSA *got = EVP_PKEY_get0_RSA(hermes);
        assert_non_null(got);
        assert_int_equal(BN_cmp(RSA_get0_n(got), RSA_get0_n(EVP_PKEY_get0_RSA(original))), 0);
        assert_null(RSA_get0_d(got));
    }
}

static void cannot_sign_and_leaves_the_key_working(void **state)
{
    struct bytes made;
    (void)state;
    assert_true(signs_by_itself(original));
    assert_false(signs_by_itself(hermes));
    assert_string_equal(ERR_reason_error_string(ERR_peek_error()), "missing private key");
    ERR_clear_error();
    assert_true(sign_message(hermes, &made));
    assert_true(is_signature_of(original, &made));
}

static void other_exports_are_still_refused(void **state)
{
    OSSL_PARAM *params = NULL;
    BIO *out = BIO_new(BIO_s_mem());
    has_only_the_public_numbers(state);
    assert_int_equal(EVP_PKEY_todata(hermes, EVP_PKEY_KEYPAIR, &params), 0);
    assert_refused("cannot be exported");
    assert_int_equal(PEM_write_bio_PrivateKey(out, hermes, NULL, NULL, 0, NULL, NULL), 0);
    assert_refused("cannot be exported");
    assert_int_equal(PEM_write_bio_PrivateKey_traditional(out, hermes, NULL, NULL, 0, NULL, NULL),
                     0);
    assert_false(writes_by_itself(hermes, out));
    ERR_clear_error();
    assert_int_equal(BIO_pending(out), 0);
    assert_true(writes_by_itself(original, out));
    BIO_free(out);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(has_only_the_public_numbers),
        HOST_TEST(cannot_sign_and_leaves_the_key_working),
        HOST_TEST(other_exports_are_still_refused),
    };
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
