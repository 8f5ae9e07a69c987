/* RSA decryption gives what OpenSSL gives with the whole key. */
#include "host.h"

#include "seed.h"

#include <string.h>

#define MODULUS_LEN 256
#define PREMASTER_LEN 48
#define TLS_1_2 0x0303U
#define TEXT(name, value) OSSL_PARAM_construct_utf8_string(name, (char *)(value), 0)
#define PADDING(mode) TEXT(OSSL_ASYM_CIPHER_PARAM_PAD_MODE, mode)
#define SETTINGS(...) ((const OSSL_PARAM[]){__VA_ARGS__, OSSL_PARAM_END})

static struct bytes random_message(size_t len)
{
    struct bytes message = {.len = len};
    seed_fill(message.data, len);
    return message;
}

static struct bytes encrypt_with(EVP_PKEY *key, const OSSL_PARAM settings[],
                                 const struct bytes *message)
{
    struct bytes out = {.len = sizeof(out.data)};
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    assert_int_equal(EVP_PKEY_encrypt_init_ex(context, settings), 1);
    assert_int_equal(EVP_PKEY_encrypt(context, out.data, &out.len, message->data, message->len), 1);
    EVP_PKEY_CTX_free(context);
    return out;
}

/* out->len is the room. */
static bool decrypt_into(EVP_PKEY *key, const OSSL_PARAM settings[], const struct bytes *ciphertext,
                         struct bytes *out)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    assert_int_equal(EVP_PKEY_decrypt_init_ex(context, settings), 1);
    bool ok =
        EVP_PKEY_decrypt(context, out->data, &out->len, ciphertext->data, ciphertext->len) == 1;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static struct bytes decrypt_with(EVP_PKEY *key, const OSSL_PARAM settings[],
                                 const struct bytes *ciphertext)
{
    struct bytes out = {.len = MODULUS_LEN};
    assert_true(decrypt_into(key, settings, ciphertext, &out));
    return out;
}

static void assert_round_trip(const OSSL_PARAM settings[], size_t len)
{
    struct bytes message = random_message(len);
    struct bytes ciphertext = encrypt_with(original, settings, &message);
    struct bytes opened = decrypt_with(hermes, settings, &ciphertext);
    assert_true(same_bytes(&opened, &message));
}

static void assert_fails(const OSSL_PARAM settings[], const struct bytes *ciphertext,
                         const char *words)
{
    struct bytes out = {.len = MODULUS_LEN};
    assert_false(decrypt_into(hermes, settings, ciphertext, &out));
    assert_refused(words);
}

static void oaep_with_every_hash_mask_hash_and_label(void **state)
{
    static const char *const hashes[] = {"SHA1",       "SHA224",   "SHA256",   "SHA384", "SHA512",
                                         "SHA512-256", "SHA3-256", "SHA3-512", "SM3"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(hashes); i++) {
        size_t longest =
            MODULUS_LEN - 2 - 2 * (size_t)EVP_MD_get_size(EVP_get_digestbyname(hashes[i]));
        const OSSL_PARAM hash = TEXT(OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST, hashes[i]);
        const OSSL_PARAM mask =
            TEXT(OSSL_ASYM_CIPHER_PARAM_MGF1_DIGEST, hashes[(i + 1) % COUNT_OF(hashes)]);
        const OSSL_PARAM label =
            OSSL_PARAM_octet_string(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, "la\0bel", 6);
        assert_round_trip(SETTINGS(PADDING("oaep"), hash), longest);
        assert_round_trip(SETTINGS(PADDING("oaep"), hash, mask), 0);
        assert_round_trip(SETTINGS(PADDING("oaep"), hash, mask, label), 1 + i);
    }
    assert_round_trip(SETTINGS(PADDING("oaep")), 32);
}

static void oaep_refuses_every_changed_byte_and_another_label(void **state)
{
    (void)state;
    struct bytes message = random_message(32);
    struct bytes ciphertext = encrypt_with(hermes, SETTINGS(PADDING("oaep")), &message);
    const OSSL_PARAM label = OSSL_PARAM_octet_string(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, "x", 1);
    assert_fails(SETTINGS(PADDING("oaep"), label), &ciphertext, "not for this key");

    struct bytes block = decrypt_with(original, SETTINGS(PADDING("none")), &ciphertext);
    for (size_t i = 0; i < MODULUS_LEN; i++) {
        block.data[i] ^= 1;
        ciphertext = encrypt_with(original, SETTINGS(PADDING("none")), &block);
        assert_fails(SETTINGS(PADDING("oaep")), &ciphertext, "not for this key");
        block.data[i] ^= 1;
    }
}

/* 00 02, non-zero bytes, 00, and a message that starts with the version. */
static struct bytes pkcs1_block(size_t message_len)
{
    struct bytes block = {.len = MODULUS_LEN};
    memset(block.data, TLS_1_2 & 0xff, MODULUS_LEN);
    block.data[0] = 0;
    block.data[1] = 2;
    block.data[MODULUS_LEN - message_len - 1] = 0;
    return block;
}

enum flaw {
    FIRST_BYTE,
    BLOCK_TYPE,
    SHORT_PADDING,
    NO_SEPARATOR,
    FLAW_COUNT
};

static struct bytes flawed_ciphertext(enum flaw flaw)
{
    static const struct {
        size_t at;
        uint8_t value;
    } changes[] = {{0, 1}, {1, 1}, {9, 0}, {MODULUS_LEN - PREMASTER_LEN - 1, 1}};
    struct bytes block = pkcs1_block(PREMASTER_LEN);
    block.data[changes[flaw].at] = changes[flaw].value;
    return encrypt_with(original, SETTINGS(PADDING("none")), &block);
}

static void pkcs1_of_every_extreme_length(void **state)
{
    (void)state;
    for (size_t len = 0; len < 3; len++) {
        assert_round_trip(NULL, len);
        assert_round_trip(NULL, MODULUS_LEN - 11 - len);
    }
}

static void bad_pkcs1_gives_a_steady_substitute_unless_the_host_opts_out(void **state)
{
    unsigned off = 0;
    (void)state;
    for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
        struct bytes ciphertext = flawed_ciphertext(flaw);
        struct bytes first = decrypt_with(hermes, NULL, &ciphertext);
        struct bytes second = decrypt_with(hermes, NULL, &ciphertext);
        assert_true(same_bytes(&first, &second));
        assert_memory_not_equal(first.data, pkcs1_block(0).data + 2, 8);
        assert_fails(SETTINGS(OSSL_PARAM_uint("implicit-rejection", &off)), &ciphertext,
                     "not for this key");
    }
}

/* Older versions have no substitute to compare with. */
#if OPENSSL_VERSION_PREREQ(3, 2)
static void the_substitute_is_the_one_that_openssl_gives(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 100; i++) {
        struct bytes ciphertext =
            i < FLAW_COUNT ? flawed_ciphertext(i) : random_message(MODULUS_LEN - 1 - i % 2);
        struct bytes made = decrypt_with(hermes, NULL, &ciphertext);
        struct bytes expected = decrypt_with(original, NULL, &ciphertext);
        assert_true(same_bytes(&made, &expected));
    }
}
#endif

/* True if the secret is the one that was sent. Otherwise it must be fresh each time. */
static bool takes_premaster(const struct bytes *ciphertext, unsigned version)
{
    int padding = RSA_PKCS1_WITH_TLS_PADDING;
    const OSSL_PARAM *settings =
        SETTINGS(OSSL_PARAM_int(OSSL_ASYM_CIPHER_PARAM_PAD_MODE, &padding),
                 OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_CLIENT_VERSION, &version));
    struct bytes secrets[2] = {{.len = PREMASTER_LEN}, {.len = PREMASTER_LEN}};
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        assert_true(decrypt_into(hermes, settings, ciphertext, &secrets[i]));
        assert_int_equal(secrets[i].len, PREMASTER_LEN);
    }
    bool taken = memcmp(secrets[0].data, pkcs1_block(0).data + 2, PREMASTER_LEN) == 0;
    assert_int_equal(same_bytes(&secrets[0], &secrets[1]), taken);
    return taken;
}

static void a_bad_premaster_secret_becomes_random_bytes(void **state)
{
    (void)state;
    for (size_t len = PREMASTER_LEN - 1; len <= PREMASTER_LEN + 1; len++) {
        struct bytes block = pkcs1_block(len);
        struct bytes ciphertext = encrypt_with(original, SETTINGS(PADDING("none")), &block);
        assert_int_equal(takes_premaster(&ciphertext, TLS_1_2), len == PREMASTER_LEN);
        assert_false(takes_premaster(&ciphertext, TLS_1_2 - 1));
    }
    for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
        struct bytes ciphertext = flawed_ciphertext(flaw);
        assert_false(takes_premaster(&ciphertext, TLS_1_2));
    }
}

static void raw_values_at_the_edges(void **state)
{
    (void)state;
    struct bytes value = {.len = MODULUS_LEN};
    for (uint8_t small = 0; small < 3; small++) {
        value.data[MODULUS_LEN - 1] = small;
        struct bytes made = decrypt_with(hermes, SETTINGS(PADDING("none")), &value);
        struct bytes again = encrypt_with(original, SETTINGS(PADDING("none")), &made);
        assert_true(same_bytes(&again, &value));
    }
    BIGNUM *minus_one = NULL;
    assert_true(EVP_PKEY_get_bn_param(original, OSSL_PKEY_PARAM_RSA_N, &minus_one) &&
                BN_sub_word(minus_one, 1) && BN_bn2binpad(minus_one, value.data, MODULUS_LEN) > 0);
    BN_free(minus_one);
    struct bytes root = decrypt_with(hermes, SETTINGS(PADDING("none")), &value);
    assert_true(same_bytes(&root, &value));
    memset(value.data, 0xff, MODULUS_LEN);
    assert_fails(NULL, &value, "not below the modulus");
    value.len++;
    assert_fails(NULL, &value, "257 bytes");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(oaep_with_every_hash_mask_hash_and_label),
        HOST_TEST(oaep_refuses_every_changed_byte_and_another_label),
        HOST_TEST(pkcs1_of_every_extreme_length),
        HOST_TEST(bad_pkcs1_gives_a_steady_substitute_unless_the_host_opts_out),
#if OPENSSL_VERSION_PREREQ(3, 2)
        HOST_TEST(the_substitute_is_the_one_that_openssl_gives),
#endif
        HOST_TEST(a_bad_premaster_secret_becomes_random_bytes),
        HOST_TEST(raw_values_at_the_edges),
    };
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
