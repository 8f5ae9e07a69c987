/* An EC key file signs whatever the whole key would, and leaves ordinary EC keys alone. */
#include "host.h"

#include <openssl/provider.h>

#define DIGEST_LEN_MAX 200

static EVP_PKEY_CTX *raw_signer(void)
{
    EVP_PKEY_CTX *signer = EVP_PKEY_CTX_new_from_pkey(NULL, hermes, NULL);
    assert_int_equal(EVP_PKEY_sign_init(signer), 1);
    return signer;
}

static bool raw_verifies(EVP_PKEY *key, const struct bytes *signature, const uint8_t *digest,
                         size_t len)
{
    EVP_PKEY_CTX *verifier = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    bool ok = EVP_PKEY_verify_init(verifier) == 1 &&
              EVP_PKEY_verify(verifier, signature->data, signature->len, digest, len) == 1;
    EVP_PKEY_CTX_free(verifier);
    ERR_clear_error();
    return ok;
}

static void assert_signs_raw(const uint8_t *digest, size_t len)
{
    struct bytes signature;
    EVP_PKEY_CTX *signer = raw_signer();
    assert_int_equal(EVP_PKEY_sign(signer, NULL, &signature.len, digest, len), 1);
    assert_int_equal(signature.len, EVP_PKEY_get_size(original));
    assert_int_equal(EVP_PKEY_sign(signer, signature.data, &signature.len, digest, len), 1);
    assert_true(raw_verifies(original, &signature, digest, len));
    assert_true(raw_verifies(hermes, &signature, digest, len));
    assert_false(raw_verifies(original, &signature, MESSAGE, MESSAGE_LEN));
    EVP_PKEY_CTX_free(signer);
}

/* The lengths lie around those of the three curves. All ones exceed the order; zeros make m = 0. */
static void signs_raw_digests_of_any_length(void **state)
{
    static const size_t lengths[] = {0, 1, 20, 31, 32, 33, 47, 48, 49, 65, 66, 67, DIGEST_LEN_MAX};
    uint8_t digests[3][DIGEST_LEN_MAX] = {0};
    (void)state;
    for (size_t i = 0; i < DIGEST_LEN_MAX; i++) {
        digests[1][i] = 0xff;
        digests[2][i] = (uint8_t)(151 * i + 7);
    }
    for (size_t n = 0; n < COUNT_OF(lengths); n++) {
        for (size_t kind = 0; kind < COUNT_OF(digests); kind++)
            assert_signs_raw(digests[kind], lengths[n]);
    }
}

static void signs_with_every_hash(void **state)
{
    static const char *const hashes[] = {NULL,     "SHA1",       "SHA224",   "SHA256",  "SHA384",
                                         "SHA512", "SHA512-224", "SHA3-256", "SHA3-512"};
    (void)state;
    for (size_t n = 0; n < COUNT_OF(hashes); n++) {
        struct bytes made = {.len = sizeof(made.data)};
        EVP_MD_CTX *context = EVP_MD_CTX_new();
        assert_int_equal(EVP_DigestSignInit_ex(context, NULL, hashes[n], NULL, NULL, hermes, NULL),
                         1);
        assert_int_equal(EVP_DigestSignUpdate(context, MESSAGE, 5), 1);
        assert_int_equal(EVP_DigestSignUpdate(context, MESSAGE + 5, MESSAGE_LEN - 5), 1);
        assert_int_equal(EVP_DigestSignFinal(context, made.data, &made.len), 1);
        assert_int_equal(EVP_MD_CTX_reset(context), 1);
        assert_int_equal(
            EVP_DigestVerifyInit_ex(context, NULL, hashes[n], NULL, NULL, original, NULL), 1);
        assert_int_equal(EVP_DigestVerify(context, made.data, made.len, MESSAGE, MESSAGE_LEN), 1);
        EVP_MD_CTX_free(context);
    }
}

static void a_digest_must_fit_its_hash_and_a_signature_its_buffer(void **state)
{
    struct bytes made = {.len = 8};
    EVP_PKEY_CTX *signer = raw_signer();
    (void)state;
    assert_true(EVP_PKEY_sign(signer, made.data, &made.len, MESSAGE, MESSAGE_LEN) <= 0);
    assert_refused("the buffer has");
    made.len = sizeof(made.data);
    assert_int_equal(EVP_PKEY_CTX_set_signature_md(signer, EVP_sha256()), 1);
    assert_true(EVP_PKEY_sign(signer, made.data, &made.len, MESSAGE, MESSAGE_LEN) <= 0);
    assert_refused("its hash gives 32");
    EVP_PKEY_CTX_free(signer);
}

static void assert_ordinary_keys_agree_on_a_secret(void)
{
    struct bytes secret = {.len = sizeof(secret.data)};
    EVP_PKEY *own = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    EVP_PKEY *peer = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    assert_non_null(own);
    assert_false(is_hermes(own));
    EVP_PKEY_CTX *deriver = EVP_PKEY_CTX_new_from_pkey(NULL, own, NULL);
    assert_int_equal(EVP_PKEY_derive_init(deriver), 1);
    assert_int_equal(EVP_PKEY_derive_set_peer(deriver, peer), 1);
    assert_int_equal(EVP_PKEY_derive(deriver, secret.data, &secret.len), 1);
    EVP_PKEY_CTX_free(deriver);
    EVP_PKEY_free(own);
    EVP_PKEY_free(peer);
}

/* Must come first, while OpenSSL's cache has no ordinary key. Loading a provider empties it. */
static void ordinary_ec_keys_work_after_signing(void **state)
{
    struct bytes signature;
    EVP_PKEY *key = load_key(key_file_path, NULL);
    (void)state;
    assert_true(sign_message(key, &signature));
    assert_ordinary_keys_agree_on_a_secret();

    OSSL_PROVIDER *latecomer = OSSL_PROVIDER_load(NULL, "base");
    assert_non_null(latecomer);
    assert_true(sign_message(key, &signature));
    assert_ordinary_keys_agree_on_a_secret();
    EVP_PKEY_free(key);
    assert_int_equal(OSSL_PROVIDER_unload(latecomer), 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_ec_keys_work_after_signing),
        HOST_TEST(signs_raw_digests_of_any_length),
        HOST_TEST(signs_with_every_hash),
        HOST_TEST(a_digest_must_fit_its_hash_and_a_signature_its_buffer),
    };
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
