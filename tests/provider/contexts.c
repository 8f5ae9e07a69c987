/* A host with library contexts and property queries of its own keeps its ordinary keys. */
#include "host.h"

#include <openssl/provider.h>
#include <stdlib.h>

#define QUERY "?provider=default"
#define SECOND_QUERY "?fips=no"

static OSSL_LIB_CTX *library;
static EVP_PKEY *key;

/* Nothing here may touch an ordinary key, which would hide the fault in OpenSSL's cache. */
static int open_library(void **state)
{
    (void)state;
    if (host_loader() == NULL) {
        library = OSSL_LIB_CTX_new();
        if (OSSL_LIB_CTX_load_config(library, getenv("OPENSSL_CONF")) != 1)
            return -1;
    }
    key = load_key(key_file_path, library);
    return is_hermes(key) ? 0 : -1;
}

static int close_library(void **state)
{
    (void)state;
    EVP_PKEY_free(key);
    OSSL_LIB_CTX_free(library);
    return ERR_peek_error() == 0 ? 0 : -1;
}

static void sign_with(const char *query)
{
    struct bytes made = {.len = sizeof(made.data)};
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    assert_int_equal(
        EVP_DigestSignInit_ex(signer, NULL, usual_hash(key), library, query, key, NULL), 1);
    assert_int_equal(EVP_DigestSign(signer, made.data, &made.len, MESSAGE, MESSAGE_LEN), 1);
    EVP_MD_CTX_free(signer);
}

static void assert_generates(const char *type, const char *query)
{
    size_t bits = 512;
    const OSSL_PARAM size[] = {OSSL_PARAM_size_t(OSSL_PKEY_PARAM_RSA_BITS, &bits), OSSL_PARAM_END};
    EVP_PKEY *generated = NULL;
    EVP_PKEY_CTX *generator = EVP_PKEY_CTX_new_from_name(library, type, query);
    assert_int_equal(EVP_PKEY_keygen_init(generator), 1);
    if (EVP_PKEY_CTX_is_a(generator, "EC"))
        assert_int_equal(EVP_PKEY_CTX_set_group_name(generator, "P-256"), 1);
    else
        assert_int_equal(EVP_PKEY_CTX_set_params(generator, size), 1);
    assert_int_equal(EVP_PKEY_generate(generator, &generated), 1);
    assert_false(is_hermes(generated));
    EVP_PKEY_free(generated);
    EVP_PKEY_CTX_free(generator);
}

static void assert_generates_every_type(const char *query)
{
    static const char *const types[] = {"RSA", "RSA-PSS", "EC", "ED25519", "X25519"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        assert_generates(types[i], query);
}

static void generates_after_signing(void **state)
{
    (void)state;
    sign_with(NULL);
    assert_generates_every_type(NULL);
    sign_with(NULL);
}

static void generates_after_signing_with_queries(void **state)
{
    (void)state;
    sign_with(QUERY);
    sign_with(SECOND_QUERY);
    sign_with(NULL);
    assert_generates_every_type(QUERY);
    assert_generates_every_type(SECOND_QUERY);
    assert_generates_every_type(NULL);
    assert_false(OSSL_PROVIDER_available(library, "null"));
}

/* Loading a provider empties OpenSSL's cache. */
static void generates_after_loading_another_provider(void **state)
{
    (void)state;
    sign_with(NULL);
    OSSL_PROVIDER *base = OSSL_PROVIDER_load(library, "base");
    assert_non_null(base);
    sign_with(NULL);
    assert_generates_every_type(NULL);
    assert_int_equal(OSSL_PROVIDER_unload(base), 1);
}

static void generates_after_beginning_to_decrypt(void **state)
{
    (void)state;
    OSSL_PROVIDER *base = OSSL_PROVIDER_load(library, "base");
    EVP_PKEY_CTX *cipher = EVP_PKEY_CTX_new_from_pkey(library, key, NULL);
    assert_int_equal(EVP_PKEY_decrypt_init(cipher) == 1, EVP_PKEY_is_a(key, "RSA"));
    ERR_clear_error();
    EVP_PKEY_CTX_free(cipher);
    assert_generates_every_type(NULL);
    assert_int_equal(OSSL_PROVIDER_unload(base), 1);
}

static void a_query_for_hermes_still_gets_it(void **state)
{
    (void)state;
    sign_with("?provider=hermes");
    EVP_KEYMGMT *found = EVP_KEYMGMT_fetch(library, "EC", "?provider=hermes");
    assert_string_equal(OSSL_PROVIDER_get0_name(EVP_KEYMGMT_get0_provider(found)), "hermes");
    EVP_KEYMGMT_free(found);
    assert_generates_every_type(NULL);
}

#define CONTEXT_TEST(test) cmocka_unit_test_setup_teardown(test, open_library, close_library)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(generates_after_signing),
        CONTEXT_TEST(generates_after_signing_with_queries),
        CONTEXT_TEST(generates_after_loading_another_provider),
        CONTEXT_TEST(generates_after_beginning_to_decrypt),
        CONTEXT_TEST(a_query_for_hermes_still_gets_it),
    };
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
