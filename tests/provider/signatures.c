/* Every way to sign or verify gives, with the key file, what it gives with the original key. */
#include "host.h"

#include <stdio.h>

static const char *const hashes[] = {
    "SHA1",       "SHA224",   "sha256",   "SHA2-384", "SHA512",   "SHA512-224",
    "SHA512-256", "SHA3-224", "SHA3-256", "SHA3-384", "SHA3-512",
};

/* NULL leaves a setting at its default. */
struct settings {
    const char *hash;
    const char *padding;
    const char *mask_hash;
    const char *salt;
};

static bool set(EVP_PKEY_CTX *context, const char *name, const char *value)
{
    return value == NULL || EVP_PKEY_CTX_ctrl_str(context, name, value) > 0;
}

static void apply(EVP_PKEY_CTX *context, struct settings settings)
{
    assert_true(set(context, "rsa_padding_mode", settings.padding));
    assert_true(set(context, "rsa_mgf1_md", settings.mask_hash));
    assert_true(set(context, "rsa_pss_saltlen", settings.salt));
}

static EVP_MD_CTX *signer_new(EVP_PKEY *key, struct settings settings)
{
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    EVP_PKEY_CTX *context = NULL;
    assert_int_equal(EVP_DigestSignInit_ex(signer, &context, settings.hash, NULL, NULL, key, NULL),
                     1);
    apply(context, settings);
    return signer;
}

/* Empty on failure. */
static struct bytes finish(EVP_MD_CTX *signer)
{
    struct bytes signature = {.len = sizeof(signature.data)};
    if (EVP_DigestSignFinal(signer, signature.data, &signature.len) != 1)
        signature.len = 0;
    return signature;
}

static struct bytes sign(EVP_PKEY *key, struct settings settings)
{
    EVP_MD_CTX *signer = signer_new(key, settings);
    assert_int_equal(EVP_DigestSignUpdate(signer, MESSAGE, MESSAGE_LEN), 1);
    struct bytes signature = finish(signer);
    EVP_MD_CTX_free(signer);
    return signature;
}

static bool verifies(EVP_PKEY *key, struct settings settings, const struct bytes *signature)
{
    EVP_MD_CTX *verifier = EVP_MD_CTX_new();
    EVP_PKEY_CTX *context = NULL;
    assert_int_equal(
        EVP_DigestVerifyInit_ex(verifier, &context, settings.hash, NULL, NULL, key, NULL), 1);
    apply(context, settings);
    bool ok =
        EVP_DigestVerify(verifier, signature->data, signature->len, MESSAGE, MESSAGE_LEN) == 1;
    if (!ok)
        ERR_clear_error();
    EVP_MD_CTX_free(verifier);
    return ok;
}

static struct bytes algorithm_id(EVP_PKEY *key, struct settings settings)
{
    struct bytes id;
    OSSL_PARAM params[] = {
        OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, id.data, sizeof(id.data)),
        OSSL_PARAM_END,
    };
    EVP_MD_CTX *signer = signer_new(key, settings);
    assert_int_equal(EVP_PKEY_CTX_get_params(EVP_MD_CTX_get_pkey_ctx(signer), params), 1);
    id.len = params[0].return_size;
    EVP_MD_CTX_free(signer);
    return id;
}

static void assert_same(struct bytes made, struct bytes expected)
{
    assert_in_range(made.len, 1, sizeof(made.data));
    assert_true(same_bytes(&made, &expected));
}

static void assert_signs_alike(struct settings settings)
{
    assert_same(sign(hermes, settings), sign(original, settings));
}

static void pkcs1_with_every_hash(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(hashes); i++) {
        struct settings settings = {.hash = hashes[i]};
        assert_signs_alike(settings);
        assert_same(algorithm_id(hermes, settings), algorithm_id(original, settings));
    }
    assert_signs_alike((struct settings){.hash = "MD5-SHA1"});
    assert_signs_alike((struct settings){0});
}

/* Without a salt PSS is deterministic. */
static void pss_with_every_hash_and_mask_hash(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(hashes); i++) {
        assert_signs_alike((struct settings){hashes[i], "pss", NULL, "0"});
        assert_signs_alike((struct settings){"SHA256", "pss", hashes[i], "0"});
    }
}

/* Tries each length in turn, because verification with a number accepts only that one. */
static int salt_len_of(struct settings settings, const struct bytes *signature)
{
    char number[16];
    settings.salt = number;
    for (int len = 0; len < (int)signature->len; len++) {
        (void)snprintf(number, sizeof(number), "%d", len);
        if (verifies(original, settings, signature))
            return len;
    }
    return -1;
}

static void assert_salts_alike(struct settings settings)
{
    struct bytes first = sign(hermes, settings);
    struct bytes second = sign(hermes, settings);
    struct bytes expected = sign(original, settings);
    int len = salt_len_of(settings, &expected);
    assert_true(len > 0);
    assert_int_equal(salt_len_of(settings, &first), len);
    assert_false(same_bytes(&first, &second));
    assert_same(algorithm_id(hermes, settings), algorithm_id(original, settings));
}

static void pss_with_every_form_of_salt_length(void **state)
{
    const char *const forms[] = {NULL, "digest", "max", "auto", "-1", "-2", "-3", "17", "190"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_salts_alike((struct settings){"SHA256", "pss", NULL, forms[i]});
        assert_salts_alike((struct settings){"SHA512", "pss", "SHA1", forms[i]});
    }
    if (OPENSSL_version_major() > 3 || OPENSSL_version_minor() > 0)
        assert_salts_alike((struct settings){"SHA256", "pss", NULL, "-4"});
}

static struct bytes sign_raw(EVP_PKEY *key, struct settings settings, size_t len, size_t room)
{
    static const uint8_t digest[512] = {1, 2, 3};
    struct bytes signature = {.len = room};
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    assert_int_equal(EVP_PKEY_sign_init(context), 1);
    assert_true(set(context, "digest", settings.hash));
    apply(context, settings);
    if (EVP_PKEY_sign(context, signature.data, &signature.len, digest, len) != 1)
        signature.len = 0;
    EVP_PKEY_CTX_free(context);
    return signature;
}

static size_t key_size(void)
{
    return (size_t)EVP_PKEY_get_size(original);
}

static void assert_signs_raw_alike(struct settings settings, size_t len)
{
    assert_same(sign_raw(hermes, settings, len, key_size()),
                sign_raw(original, settings, len, key_size()));
}

static void the_caller_may_bring_the_digest(void **state)
{
    (void)state;
    assert_signs_raw_alike((struct settings){.hash = "SHA384"}, 48);
    assert_signs_raw_alike((struct settings){.hash = "MD5-SHA1"}, 36);
    assert_signs_raw_alike((struct settings){"SHA256", "pss", NULL, "0"}, 32);
    assert_signs_raw_alike((struct settings){NULL, "pss", NULL, "0"}, 20);
    assert_signs_raw_alike((struct settings){0}, 51);
}

static void assert_not_signed(struct bytes signature, const char *reason)
{
    assert_int_equal(signature.len, 0);
    assert_refused(reason);
}

static void what_cannot_be_signed_is_refused_with_the_reason(void **state)
{
    size_t size = key_size();
    struct settings sha256 = {.hash = "SHA256"};
    (void)state;
    assert_not_signed(sign(hermes, (struct settings){.hash = "MD5"}), "MD5");
    assert_not_signed(sign(hermes, (struct settings){"SHA256", "pss", "MD5", NULL}), "MD5");
    assert_not_signed(sign(hermes, (struct settings){"SHA256", "pss", NULL, "5000"}), "not 5000");
    assert_not_signed(sign(hermes, (struct settings){"SHA256", "x931", NULL, NULL}), "padding");
    assert_not_signed(sign_raw(hermes, (struct settings){.padding = "none"}, size, size),
                      "padding");
    assert_not_signed(sign_raw(hermes, sha256, 31, size), "not 31");
    assert_not_signed(sign_raw(hermes, sha256, 32, size - 1), "the buffer has");
    assert_not_signed(sign_raw(hermes, (struct settings){0}, 65, size), "limited to 64 bytes");
    assert_true(signs_like_original(hermes));
}

static void a_signer_can_be_measured_copied_and_started_again(void **state)
{
    struct settings settings = {.hash = "SHA384"};
    struct bytes expected = sign(original, settings);
    EVP_MD_CTX *signer = signer_new(hermes, settings);
    EVP_MD_CTX *copy = EVP_MD_CTX_new();
    size_t size = 0;
    (void)state;
    assert_int_equal(EVP_DigestSignUpdate(signer, MESSAGE, 5), 1);
    assert_int_equal(EVP_DigestSignFinal(signer, NULL, &size), 1);
    assert_int_equal(size, expected.len);
    assert_int_equal(EVP_MD_CTX_copy_ex(copy, signer), 1);

    assert_int_equal(EVP_DigestSignInit(signer, NULL, NULL, NULL, NULL), 1);
    assert_int_equal(EVP_DigestSignUpdate(signer, MESSAGE, MESSAGE_LEN), 1);
    assert_same(finish(signer), expected);
    EVP_MD_CTX_free(signer);

    assert_int_equal(EVP_DigestSignUpdate(copy, MESSAGE + 5, MESSAGE_LEN - 5), 1);
    assert_same(finish(copy), expected);
    EVP_MD_CTX_free(copy);
}

static void the_hash_of_a_message_cannot_change(void **state)
{
    EVP_MD_CTX *signer = signer_new(hermes, (struct settings){.hash = "SHA256"});
    EVP_PKEY_CTX *context = EVP_MD_CTX_get_pkey_ctx(signer);
    (void)state;
    assert_true(EVP_PKEY_CTX_set_signature_md(context, EVP_sha256()) > 0);
    assert_true(EVP_PKEY_CTX_set_signature_md(context, EVP_sha3_256()) <= 0);
    assert_refused("cannot change");
    EVP_MD_CTX_free(signer);
}

static void the_key_file_verifies_messages(void **state)
{
    const struct settings cases[] = {{.hash = "MD5"}, {"SHA384", "pss", "SHA1", "digest"}};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes right = sign(original, cases[i]);
        struct bytes wrong = sign(other, cases[i]);
        assert_true(verifies(hermes, cases[i], &right));
        assert_int_equal(ERR_peek_error(), 0);
        assert_false(verifies(hermes, cases[i], &wrong));
    }
}

static void the_key_file_recovers_and_verifies_digests(void **state)
{
    struct bytes signature = sign_raw(original, (struct settings){0}, 32, key_size());
    struct bytes digest = {.len = sizeof(digest.data)};
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, hermes, NULL);
    (void)state;
    assert_int_equal(EVP_PKEY_verify_recover_init(context), 1);
    assert_int_equal(
        EVP_PKEY_verify_recover(context, digest.data, &digest.len, signature.data, signature.len),
        1);
    assert_int_equal(digest.len, 32);

    assert_int_equal(EVP_PKEY_verify_init(context), 1);
    assert_int_equal(EVP_PKEY_verify(context, signature.data, signature.len, digest.data, 32), 1);
    digest.data[0] ^= 1;
    assert_int_equal(EVP_PKEY_verify(context, signature.data, signature.len, digest.data, 32), 0);
    ERR_clear_error();
    EVP_PKEY_CTX_free(context);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(pkcs1_with_every_hash),
        HOST_TEST(pss_with_every_hash_and_mask_hash),
        HOST_TEST(pss_with_every_form_of_salt_length),
        HOST_TEST(the_caller_may_bring_the_digest),
        HOST_TEST(what_cannot_be_signed_is_refused_with_the_reason),
        HOST_TEST(a_signer_can_be_measured_copied_and_started_again),
        HOST_TEST(the_hash_of_a_message_cannot_change),
        HOST_TEST(the_key_file_verifies_messages),
        HOST_TEST(the_key_file_recovers_and_verifies_digests),
    };
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
