/* A key file loads in every usual way, and shows the original's public half and nothing more. */
#include "host.h"

#include <openssl/pem.h>
#include <openssl/x509.h>

#define NO_EXPORT "exists only as shares"

struct der {
    uint8_t *data;
    long len;
};

static const char *by_type(const char *rsa, const char *on_a_curve)
{
    return EVP_PKEY_is_a(original, "RSA") ? rsa : on_a_curve;
}

static struct der key_file_der(void)
{
    struct der der = {0};
    BIO *file = BIO_new_file(key_file_path, "r");
    assert_int_equal(PEM_bytes_read_bio(&der.data, &der.len, NULL, "PRIVATE KEY", file, NULL, NULL),
                     1);
    BIO_free(file);
    return der;
}

static EVP_PKEY *decode(const uint8_t *data, long len)
{
    return d2i_AutoPrivateKey(NULL, &data, len);
}

static void assert_works_and_free(EVP_PKEY *key)
{
    assert_true(is_hermes(key));
    assert_true(signs_like_original(key));
    EVP_PKEY_free(key);
}

static void loads_from_der_and_from_parsed_pkcs8(void **state)
{
    struct der der = key_file_der();
    const uint8_t *cursor = der.data;
    PKCS8_PRIV_KEY_INFO *info = d2i_PKCS8_PRIV_KEY_INFO(NULL, &cursor, der.len);
    (void)state;
    assert_works_and_free(decode(der.data, der.len));
    assert_works_and_free(EVP_PKCS82PKEY(info));
    PKCS8_PRIV_KEY_INFO_free(info);
    OPENSSL_free(der.data);
}

static void assert_does_not_load(const uint8_t *data, long len)
{
    assert_null(decode(data, len));
    assert_int_not_equal(ERR_peek_error(), 0);
    ERR_clear_error();
}

/* Every byte of the PKCS#8 header after the version, then a sample of the rest. */
static void no_damaged_key_file_loads(void **state)
{
    struct der der = key_file_der();
    (void)state;
    for (long i = 7; i < der.len; i += i < 48 ? 1 : 13) {
        assert_does_not_load(der.data, i);
        der.data[i] ^= 2;
        assert_does_not_load(der.data, der.len);
        der.data[i] ^= 2;
    }
    assert_works_and_free(decode(der.data, der.len));
    OPENSSL_free(der.data);
}

/* This is the call that nginx makes, and whose errors it logs. */
static void a_damaged_key_file_says_so(void **state)
{
    struct der der = key_file_der();
    BIO *pem = BIO_new(BIO_s_mem());
    (void)state;
    der.data[der.len / 2] ^= 1;
    assert_true(PEM_write_bio(pem, "PRIVATE KEY", "", der.data, der.len) > 0);
    assert_null(PEM_read_bio_PrivateKey(pem, NULL, NULL, NULL));
    assert_refused("restore it from a good copy");
    BIO_free(pem);
    OPENSSL_free(der.data);
}

static struct bytes spki_of(const EVP_PKEY *key)
{
    struct bytes spki;
    uint8_t *cursor = spki.data;
    assert_in_range(i2d_PUBKEY(key, NULL), 1, sizeof(spki.data));
    spki.len = (size_t)i2d_PUBKEY(key, &cursor);
    return spki;
}

static void describes_itself_like_the_original(void **state)
{
    struct bytes spki = spki_of(hermes);
    struct bytes expected = spki_of(original);
    (void)state;
    assert_true(same_bytes(&spki, &expected));
    assert_int_equal(EVP_PKEY_get_base_id(hermes), EVP_PKEY_get_base_id(original));
    assert_int_equal(EVP_PKEY_get_bits(hermes), EVP_PKEY_get_bits(original));
    assert_int_equal(EVP_PKEY_get_size(hermes), EVP_PKEY_get_size(original));
    assert_int_equal(EVP_PKEY_get_security_bits(hermes), EVP_PKEY_get_security_bits(original));
    assert_non_null(OSSL_PARAM_locate_const(
        EVP_PKEY_gettable_params(hermes), by_type(OSSL_PKEY_PARAM_RSA_N, OSSL_PKEY_PARAM_PUB_KEY)));

    EVP_PKEY_CTX *check = EVP_PKEY_CTX_new_from_pkey(NULL, hermes, NULL);
    assert_int_equal(EVP_PKEY_check(check), 1);
    EVP_PKEY_CTX_free(check);
}

static void assert_equality(EVP_PKEY *key, int expected)
{
    struct bytes spki = spki_of(key);
    const uint8_t *cursor = spki.data;
    EVP_PKEY *certified = d2i_PUBKEY(NULL, &cursor, (long)spki.len);
    assert_int_equal(EVP_PKEY_eq(certified, hermes), expected);
    assert_int_equal(EVP_PKEY_eq(hermes, certified), expected);
    assert_int_equal(EVP_PKEY_eq(key, hermes), expected);
    assert_int_equal(EVP_PKEY_eq(hermes, key), expected);
    EVP_PKEY_free(certified);
}

static void matches_only_its_own_public_key(void **state)
{
    EVP_PKEY *again = load_key(key_file_path, NULL);
    (void)state;
    assert_equality(original, 1);
    assert_equality(again, 1);
    assert_equality(other, 0);
    EVP_PKEY_free(again);
}

static void a_copy_outlives_its_source(void **state)
{
    EVP_PKEY *copy = EVP_PKEY_dup(hermes);
    (void)state;
    EVP_PKEY_free(hermes);
    hermes = NULL;
    assert_works_and_free(copy);
}

static void assert_written_alike(const EVP_PKEY *a, const EVP_PKEY *b, bool alike)
{
    struct bytes first = spki_of(a);
    struct bytes second = spki_of(b);
    assert_int_equal(same_bytes(&first, &second), alike);
}

static void assert_setting_works(const char *name, const char *value)
{
    EVP_PKEY *copy = EVP_PKEY_dup(hermes);
    EVP_PKEY *expected = EVP_PKEY_dup(original);
    assert_non_null(OSSL_PARAM_locate_const(EVP_PKEY_settable_params(copy), name));
    assert_int_equal(EVP_PKEY_set_utf8_string_param(copy, name, "nonsense"), 0);
    ERR_clear_error();
    assert_int_equal(EVP_PKEY_set_utf8_string_param(copy, name, value), 1);
    assert_int_equal(EVP_PKEY_set_utf8_string_param(expected, name, value), 1);
    assert_written_alike(copy, expected, true);
    assert_written_alike(copy, hermes, false);
    assert_written_alike(hermes, original, true);
    assert_int_equal(EVP_PKEY_eq(copy, original), 1);
    assert_works_and_free(EVP_PKEY_dup(copy));
    assert_works_and_free(copy);
    EVP_PKEY_free(expected);
}

static void a_setting_changes_only_that_copy_or_is_refused(void **state)
{
    const char *form = OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT;
    (void)state;
    if (EVP_PKEY_is_a(original, "EC")) {
        assert_setting_works(form, "compressed");
        assert_setting_works(form, "hybrid");
        assert_setting_works(OSSL_PKEY_PARAM_EC_ENCODING, "explicit");
    } else {
        assert_int_equal(EVP_PKEY_set_utf8_string_param(hermes, form, "compressed"), 0);
        assert_refused("'point-format' cannot be set");
    }
}

static void the_key_itself_cannot_be_changed(void **state)
{
    struct bytes point = {.len = 1};
    (void)state;
    if (EVP_PKEY_is_a(other, "EC"))
        assert_int_equal(EVP_PKEY_get_octet_string_param(other, OSSL_PKEY_PARAM_PUB_KEY, point.data,
                                                         sizeof(point.data), &point.len),
                         1);
    assert_int_equal(EVP_PKEY_set1_encoded_public_key(hermes, point.data, point.len), 0);
    assert_refused("cannot be set");
    assert_int_equal(EVP_PKEY_set_bn_param(hermes, by_type("e", "priv"), BN_value_one()), 0);
    assert_refused("cannot be set");
    assert_written_alike(hermes, original, true);
    assert_true(signs_like_original(hermes));
}

static void asking_for_the_private_key_is_refused_with_the_reason(void **state)
{
    OSSL_PARAM *params = NULL;
    BIGNUM *d = NULL;
    BIO *out = BIO_new(BIO_s_mem());
    (void)state;
    assert_int_equal(EVP_PKEY_todata(hermes, EVP_PKEY_KEYPAIR, &params), 0);
    assert_refused(NO_EXPORT);
    assert_int_equal(
        EVP_PKEY_get_bn_param(hermes, by_type(OSSL_PKEY_PARAM_RSA_D, OSSL_PKEY_PARAM_PRIV_KEY), &d),
        0);
    assert_refused(NO_EXPORT);
    assert_int_equal(PEM_write_bio_PrivateKey(out, hermes, NULL, NULL, 0, NULL, NULL), 0);
    assert_refused(NO_EXPORT);
    assert_int_equal(BIO_pending(out), 0);

    assert_int_equal(PEM_write_bio_PrivateKey(out, original, NULL, NULL, 0, NULL, NULL), 1);
    BIO_free(out);
}

static EVP_PKEY *import_into_hermes(int selection)
{
    OSSL_PARAM *params = NULL;
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *importer =
        EVP_PKEY_CTX_new_from_name(NULL, EVP_PKEY_get0_type_name(original), "provider=hermes");
    assert_int_equal(EVP_PKEY_todata(original, selection, &params), 1);
    assert_non_null(EVP_PKEY_fromdata_settable(importer, selection));
    assert_int_equal(EVP_PKEY_fromdata_init(importer), 1);
    (void)EVP_PKEY_fromdata(importer, &key, selection, params);
    EVP_PKEY_CTX_free(importer);
    OSSL_PARAM_free(params);
    return key;
}

static void imports_only_public_keys_and_these_cannot_sign(void **state)
{
    struct bytes signature;
    EVP_PKEY *key = import_into_hermes(EVP_PKEY_PUBLIC_KEY);
    (void)state;
    assert_true(is_hermes(key));
    assert_int_equal(EVP_PKEY_eq(key, hermes), 1);
    assert_false(sign_message(key, &signature));
    assert_refused("a public key cannot sign");
    EVP_PKEY_free(key);

    assert_null(import_into_hermes(EVP_PKEY_KEYPAIR));
    assert_refused("default_properties");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(loads_from_der_and_from_parsed_pkcs8),
        HOST_TEST(no_damaged_key_file_loads),
        HOST_TEST(a_damaged_key_file_says_so),
        HOST_TEST(describes_itself_like_the_original),
        HOST_TEST(matches_only_its_own_public_key),
        HOST_TEST(a_copy_outlives_its_source),
        HOST_TEST(a_setting_changes_only_that_copy_or_is_refused),
        HOST_TEST(the_key_itself_cannot_be_changed),
        HOST_TEST(asking_for_the_private_key_is_refused_with_the_reason),
        HOST_TEST(imports_only_public_keys_and_these_cannot_sign),
    };
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
