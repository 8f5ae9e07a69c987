/* An Ed25519 key file signs whole messages as the key would, and leaves ordinary keys alone. */
#include "host.h"

#include <openssl/provider.h>

#define MESSAGE_MAX ((size_t)30 * 1024)
#define SIGNATURE_LEN 64

static uint8_t message[MESSAGE_MAX + 1] = {1, 2, 3};

static EVP_MD_CTX *signer_of(EVP_PKEY *key)
{
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    assert_int_equal(EVP_DigestSignInit_ex(signer, NULL, NULL, NULL, NULL, key, NULL), 1);
    return signer;
}

static bool verifies(EVP_PKEY *key, const struct bytes *made, size_t len)
{
    EVP_MD_CTX *verifier = EVP_MD_CTX_new();
    bool ok = EVP_DigestVerifyInit_ex(verifier, NULL, NULL, NULL, NULL, key, NULL) == 1 &&
              EVP_DigestVerify(verifier, made->data, made->len, message, len) == 1;
    EVP_MD_CTX_free(verifier);
    return ok;
}

static void assert_signs_and_free(EVP_MD_CTX *signer, size_t len)
{
    struct bytes made = {0};
    assert_int_equal(EVP_DigestSign(signer, NULL, &made.len, message, len), 1);
    assert_int_equal(made.len, SIGNATURE_LEN);
    assert_int_equal(EVP_DigestSign(signer, made.data, &made.len, len > 0 ? message : NULL, len),
                     1);
    assert_true(verifies(original, &made, len));
    assert_true(verifies(hermes, &made, len));
    assert_false(verifies(hermes, &made, len + 1));
    assert_false(verifies(other, &made, len));
    ERR_clear_error();
    EVP_MD_CTX_free(signer);
}

static void signs_messages_of_any_length_up_to_the_cap(void **state)
{
    static const size_t lengths[] = {0, 1, 32, 64, 146, 16384, MESSAGE_MAX};
    struct bytes made = {.len = sizeof(made.data)};
    (void)state;
    for (size_t n = 0; n < COUNT_OF(lengths); n++)
        assert_signs_and_free(signer_of(hermes), lengths[n]);
    EVP_MD_CTX *signer = signer_of(hermes);
    assert_true(EVP_DigestSign(signer, made.data, &made.len, message, MESSAGE_MAX + 1) <= 0);
    assert_refused("30 KiB");
    EVP_MD_CTX_free(signer);
}

static void a_context_can_be_copied_and_begun_again(void **state)
{
    EVP_MD_CTX *signer = signer_of(hermes);
    EVP_MD_CTX *copy = EVP_MD_CTX_new();
    (void)state;
    assert_int_equal(EVP_MD_CTX_copy_ex(copy, signer), 1);
    assert_int_equal(EVP_DigestSignInit_ex(signer, NULL, NULL, NULL, NULL, NULL, NULL), 1);
    assert_signs_and_free(signer, 5);
    assert_signs_and_free(copy, 6);
}

static void a_digest_a_stream_and_a_short_buffer_are_refused(void **state)
{
    struct bytes made = {.len = SIGNATURE_LEN - 1};
    EVP_MD_CTX *signer = signer_of(hermes);
    EVP_PKEY_CTX *raw = EVP_PKEY_CTX_new_from_pkey(NULL, hermes, NULL);
    (void)state;
    assert_true(EVP_DigestSign(signer, made.data, &made.len, message, 1) <= 0);
    assert_refused("the buffer has 63");
    assert_int_equal(EVP_DigestSignInit_ex(signer, NULL, NULL, NULL, NULL, hermes, NULL), 1);
    assert_true(EVP_DigestSignUpdate(signer, message, 1) <= 0);
    assert_refused("in one call");
    assert_true(EVP_DigestSignFinal(signer, made.data, &made.len) <= 0);
    assert_refused("in one call");
    assert_int_equal(EVP_MD_CTX_reset(signer), 1);
    assert_true(EVP_DigestSignInit_ex(signer, NULL, "SHA256", NULL, NULL, hermes, NULL) <= 0);
    assert_refused("name no hash");
    assert_true(EVP_PKEY_sign_init(raw) <= 0);
    assert_refused("-rawin");
    EVP_PKEY_CTX_free(raw);
    EVP_MD_CTX_free(signer);
}

static bool begins_with(OSSL_PARAM setting)
{
    const OSSL_PARAM params[] = {setting, OSSL_PARAM_END};
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    bool ok = EVP_DigestSignInit_ex(signer, NULL, NULL, NULL, NULL, hermes, params) == 1;
    EVP_MD_CTX_free(signer);
    return ok;
}

/* Ignoring one of these would give a signature of another kind than the caller asked for. */
static void other_instances_are_refused(void **state)
{
    (void)state;
    assert_true(begins_with(OSSL_PARAM_construct_utf8_string("instance", "ED25519", 0)));
    assert_true(begins_with(OSSL_PARAM_construct_octet_string("context-string", message, 0)));
    assert_false(begins_with(OSSL_PARAM_construct_utf8_string("instance", "Ed25519ph", 0)));
    assert_refused("only the instance Ed25519");
    assert_false(begins_with(OSSL_PARAM_construct_utf8_string("instance", "Ed25519ctx", 0)));
    assert_refused("only the instance Ed25519");
    assert_false(begins_with(OSSL_PARAM_construct_octet_string("context-string", message, 1)));
    assert_refused("no context string");
}

static void shows_the_raw_public_key_and_no_hash(void **state)
{
    struct bytes raw = {.len = sizeof(raw.data)};
    struct bytes expected = raw;
    char hash[16] = "";
    (void)state;
    assert_int_equal(EVP_PKEY_get_default_digest_name(hermes, hash, sizeof(hash)), 2);
    assert_string_equal(hash, "UNDEF");
    assert_int_equal(EVP_PKEY_get_raw_public_key(hermes, raw.data, &raw.len), 1);
    assert_int_equal(EVP_PKEY_get_raw_public_key(original, expected.data, &expected.len), 1);
    assert_true(same_bytes(&raw, &expected));
    assert_int_equal(EVP_PKEY_get_raw_private_key(hermes, raw.data, &raw.len), 0);
    assert_refused("exists only as shares");
}

#ifdef EVP_PKEY_OP_SIGNMSG
static void signs_through_the_message_interface(void **state)
{
    struct bytes made = {.len = sizeof(made.data)};
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, hermes, NULL);
    (void)state;
    assert_int_equal(EVP_PKEY_sign_message_init(context, NULL, NULL), 1);
    assert_int_equal(EVP_PKEY_sign(context, made.data, &made.len, message, 9), 1);
    assert_true(verifies(original, &made, 9));
    assert_int_equal(EVP_PKEY_verify_message_init(context, NULL, NULL), 1);
    assert_int_equal(EVP_PKEY_verify(context, made.data, made.len, message, 9), 1);
    assert_int_equal(EVP_PKEY_verify(context, made.data, made.len, message, 8), 0);
    ERR_clear_error();
    EVP_PKEY_CTX_free(context);
}
#endif

static void assert_ordinary_keys_sign(void)
{
    EVP_PKEY *keys[] = {EVP_PKEY_Q_keygen(NULL, NULL, "ED25519"),
                        EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, message, 32)};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct bytes made;
        assert_non_null(keys[i]);
        assert_false(is_hermes(keys[i]));
        assert_true(sign_message(keys[i], &made) && is_signature_of(keys[i], &made));
        EVP_PKEY_free(keys[i]);
    }
}

/* Must come first, while OpenSSL's cache has no ordinary key. Loading a provider empties it. */
static void ordinary_ed25519_keys_work_after_signing(void **state)
{
    struct bytes signature;
    EVP_PKEY *key = load_key(key_file_path, NULL);
    (void)state;
    assert_true(sign_message(key, &signature));
    assert_ordinary_keys_sign();

    OSSL_PROVIDER *latecomer = OSSL_PROVIDER_load(NULL, "base");
    assert_non_null(latecomer);
    assert_true(sign_message(key, &signature));
    assert_ordinary_keys_sign();
    EVP_PKEY_free(key);
    assert_int_equal(OSSL_PROVIDER_unload(latecomer), 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_ed25519_keys_work_after_signing),
        HOST_TEST(signs_messages_of_any_length_up_to_the_cap),
        HOST_TEST(a_context_can_be_copied_and_begun_again),
        HOST_TEST(a_digest_a_stream_and_a_short_buffer_are_refused),
        HOST_TEST(other_instances_are_refused),
        HOST_TEST(shows_the_raw_public_key_and_no_hash),
#ifdef EVP_PKEY_OP_SIGNMSG
        HOST_TEST(signs_through_the_message_interface),
#endif
    };
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
