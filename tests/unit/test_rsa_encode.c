#include "crypto/random.h"
#include "crypto/rsa/pad.h"
#include "support/keys.h"
#include "support/unit.h"

#include <openssl/evp.h>
#include <openssl/rsa.h>

/* Every length modulo 8, and sizes at which the longer digests just fit or just do not. */
static const unsigned sizes[] = {512,  521,  522,  744,  745,  1023, 1024,
                                 1025, 1026, 1027, 1028, 1029, 1030, 2048};
static uint8_t noise[RSA_MAX_BYTES];

static struct span noise_of(size_t len)
{
    assert_true(random_bytes(noise, sizeof(noise)));
    return (struct span){noise, len};
}

static struct span digest_for(enum hash hash)
{
    return noise_of(hash == HASH_NONE ? 40 : (size_t)EVP_MD_get_size(hash_md(hash)));
}

static EVP_PKEY_CTX *openssl_context(const struct test_key *key, const struct request *request,
                                     int (*init)(EVP_PKEY_CTX *))
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key->secret, NULL);
    assert_int_equal(init(context), 1);
    if (request->hash != HASH_NONE)
        assert_int_equal(EVP_PKEY_CTX_set_signature_md(context, hash_md(request->hash)), 1);
    if (request->operation == OPERATION_SIGN_PSS) {
        assert_int_equal(EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING), 1);
        assert_int_equal(EVP_PKEY_CTX_set_rsa_mgf1_md(context, hash_md(request->mask_hash)), 1);
        assert_int_equal(EVP_PKEY_CTX_set_rsa_pss_saltlen(context, (int)request->salt.len), 1);
    }
    return context;
}

/* Both refuse, or OpenSSL verifies our signature and, without a salt, makes the same one. */
static bool agrees_with_openssl(const struct test_key *key, const struct request *request)
{
    struct error err;
    uint8_t x[RSA_MAX_BYTES];
    uint8_t theirs[RSA_MAX_BYTES];
    size_t len = sizeof(theirs);
    struct span digest = request->input;
    EVP_PKEY_CTX *context = openssl_context(key, request, EVP_PKEY_sign_init);
    bool signs = EVP_PKEY_sign(context, theirs, &len, digest.data, digest.len) == 1;
    EVP_PKEY_CTX_free(context);
    assert_int_equal(rsa_pad(key->public_key.rsa, request, x, &err), signs);
    if (!signs)
        return false;

    struct buffer ours = {0};
    put_openssl_root(&ours, key, (struct span){x, len});
    if (request->salt.len == 0)
        assert_memory_equal(ours.data, theirs, len);
    context = openssl_context(key, request, EVP_PKEY_verify_init);
    assert_int_equal(EVP_PKEY_verify(context, ours.data, ours.len, digest.data, digest.len), 1);
    EVP_PKEY_CTX_free(context);
    buffer_free(&ours);
    return true;
}

static void check_pss(const struct test_key *key, enum hash hash, enum hash mask_hash)
{
    struct request request = {OPERATION_SIGN_PSS, hash, mask_hash, NO_BYTES, digest_for(hash)};
    size_t longest = rsa_max_salt(key->public_key.rsa, request.input.len);
    bool fits = agrees_with_openssl(key, &request);
    assert_true(fits || key->public_key.rsa->bits < 522);
    request.salt = noise_of(request.input.len);
    assert_int_equal(agrees_with_openssl(key, &request), request.salt.len <= longest);
    request.salt = noise_of(longest);
    assert_int_equal(agrees_with_openssl(key, &request), fits);
    request.salt = noise_of(longest + 1);
    assert_false(agrees_with_openssl(key, &request));
}

TEST(every_hash_and_size_encodes_as_in_openssl)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct test_key key = test_key_generate(sizes[i], 2, 65537);
        for (enum hash hash = HASH_NONE; hash < HASH_COUNT; hash++) {
            struct request request = {OPERATION_SIGN_PKCS1, hash, HASH_NONE, NO_BYTES,
                                      digest_for(hash)};
            assert_true(agrees_with_openssl(&key, &request) || sizes[i] < 745);
        }
        for (enum hash hash = HASH_SHA1; hash < HASH_COUNT; hash++) {
            check_pss(&key, hash, hash);
            check_pss(&key, hash, hash == HASH_SHA1 ? HASH_SHA512 : HASH_SHA1);
        }
        test_key_free(&key);
    }
}

TEST(a_signing_client_cannot_choose_a_raw_value)
{
    const struct {
        struct request request;
        enum error_code code;
        const char *words;
    } cases[] = {
        {{OPERATION_SIGN_PKCS1, HASH_NONE, HASH_NONE, NO_BYTES, {noise, 65}},
         ERROR_ARGUMENT,
         "limited to 64"},
        {{OPERATION_SIGN_PKCS1, HASH_SHA256, HASH_NONE, NO_BYTES, {noise, 33}},
         ERROR_ARGUMENT,
         "not 33"},
        {{OPERATION_SIGN_PKCS1, HASH_COUNT, HASH_NONE, NO_BYTES, {noise, 32}},
         ERROR_UNSUPPORTED,
         "hash"},
        {{OPERATION_SIGN_PSS, HASH_NONE, HASH_SHA256, NO_BYTES, {noise, 32}},
         ERROR_UNSUPPORTED,
         "hash"},
        {{OPERATION_SIGN_PSS, HASH_SHA256, HASH_NONE, NO_BYTES, {noise, 32}},
         ERROR_UNSUPPORTED,
         "MGF1"},
        {{OPERATION_DECRYPT, HASH_NONE, HASH_NONE, NO_BYTES, {noise, 127}},
         ERROR_ARGUMENT,
         "modulus"},
        {{(enum operation)0, HASH_NONE, HASH_NONE, NO_BYTES, {noise, 128}},
         ERROR_UNSUPPORTED,
         "operation"},
    };
    struct error err;
    uint8_t x[128];
    struct test_key key = test_key_generate(1024, 2, 65537);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(rsa_pad(key.public_key.rsa, &cases[i].request, x, &err), &err, cases[i].code,
                       cases[i].words);
    struct request raw = {.operation = OPERATION_DECRYPT, .input = noise_of(sizeof(x))};
    assert_ok(rsa_pad(key.public_key.rsa, &raw, x, &err), &err);
    assert_memory_equal(x, noise, sizeof(x));
    test_key_free(&key);
}

TEST(hashes_are_found_by_any_of_their_names)
{
    for (enum hash hash = HASH_SHA1; hash < HASH_COUNT; hash++)
        assert_int_equal(hash_by_name(EVP_MD_get0_name(hash_md(hash))), hash);
    assert_int_equal(hash_by_name("sha256"), HASH_SHA256);
    assert_int_equal(hash_by_name("SHA-384"), HASH_SHA384);
    assert_int_equal(hash_by_name("MD5"), HASH_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_hash_and_size_encodes_as_in_openssl),
        cmocka_unit_test(a_signing_client_cannot_choose_a_raw_value),
        cmocka_unit_test(hashes_are_found_by_any_of_their_names),
    };
    return RUN_TESTS(tests);
}
