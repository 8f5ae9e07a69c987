/* A private key from its shares, as `restore` makes it. */
#include "crypto/context.h"
#include "support/ec_key.h"
#include "support/unit.h"

#include <openssl/core_names.h>
#include <openssl/rsa.h>
#include <openssl/x509.h>

static struct buffer spki_of(const EVP_PKEY *key)
{
    struct buffer spki = {0};
    uint8_t *out = buffer_extend(&spki, (size_t)i2d_PUBKEY(key, NULL));
    assert_int_equal(i2d_PUBKEY(key, &out), spki.len);
    return spki;
}

static bool has_number(const EVP_PKEY *key, const char *name)
{
    uint8_t bytes[RSA_MAX_BYTES];
    return private_number(key, name, bytes, sizeof(bytes));
}

/* OpenSSL's own check covers the primes, the exponents and the coefficients. */
static bool rebuilds(const struct shared_key *shared, node_set set)
{
    const EVP_PKEY *original = shared->key->secret;
    struct sharing sharing = shared_key_sharing(shared);
    struct span shares[NODE_SLOTS] = {0};
    struct buffer spki = spki_of(original);
    FOR_EACH_NODE (i, set)
        shares[i] = buffer_span(&shared->shares[i]);
    EVP_PKEY *key =
        share_ops_of(shared->scheme)->rebuild(&sharing, set, shares, buffer_span(&spki));
    if (key != NULL) {
        struct buffer again = spki_of(key);
        EVP_PKEY_CTX *checker = EVP_PKEY_CTX_new_from_pkey(crypto_context(), key, NULL);
        assert_int_equal(EVP_PKEY_pairwise_check(checker), 1);
        assert_span_equal(buffer_span(&again), buffer_span(&spki));
        assert_int_equal(has_number(key, OSSL_PKEY_PARAM_RSA_FACTOR3),
                         has_number(original, OSSL_PKEY_PARAM_RSA_FACTOR3));
        EVP_PKEY_CTX_free(checker);
        buffer_free(&again);
    }
    bool ok = key != NULL;
    EVP_PKEY_free(key);
    buffer_free(&spki);
    return ok;
}

static void check_sharing(struct shared_key shared, node_set set)
{
    unsigned first = set_next(set, 0);
    assert_true(rebuilds(&shared, set));
    shared_key_reshare(&shared, shared.members);
    assert_true(rebuilds(&shared, set));
    assert_false(rebuilds(&shared, set & ~node_bit(first)));
    add_to(&shared.shares[first], 1, 0);
    assert_false(rebuilds(&shared, set));
    shared_key_free(&shared);
}

static void check_rsa(struct test_key key)
{
    check_sharing(shared_key_deal(&scheme_t_rsa, &key, 0x1f, 3), 0x16);
    check_sharing(shared_key_deal(&scheme_d_rsa, &key, 0x0b, 3), 0x0b);
    test_key_free(&key);
}

TEST(rsa_keys_of_two_to_four_primes_are_factored)
{
    for (unsigned round = 0; round < 8; round++)
        check_rsa(test_key_generate(SMALL_BITS + 8 * round, 2, RSA_F4));
    check_rsa(test_key_generate(1024, 3, RSA_F4));
    check_rsa(test_key_generate(4096, 4, RSA_F4));
}

TEST(the_largest_clusters_and_a_small_exponent_work)
{
    struct test_key key = test_key_generate(SMALL_BITS, 2, RSA_F4);
    check_sharing(shared_key_deal(&scheme_t_rsa, &key, ALL_NODES, 15), 0xfffe);
    check_sharing(shared_key_deal(&scheme_t_rsa, &key, ALL_NODES, 8), 0xb2d4);
    test_key_free(&key);
    key = test_key_generate(SMALL_BITS, 2, 3);
    check_sharing(shared_key_deal(&scheme_d_rsa, &key, ALL_NODES, 16), ALL_NODES);
    test_key_free(&key);
}

TEST(an_rsa_pss_key_keeps_its_type_and_restrictions)
{
    static const char *const digests[] = {NULL, "SHA1", "SHA384"};
    for (size_t i = 0; i < COUNT_OF(digests); i++) {
        EVP_PKEY *secret = NULL;
        EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_from_name(crypto_context(), "RSA-PSS", NULL);
        assert_int_equal(EVP_PKEY_keygen_init(maker), 1);
        assert_int_equal(EVP_PKEY_CTX_set_rsa_keygen_bits(maker, 1024), 1);
        if (digests[i] != NULL)
            assert_int_equal(EVP_PKEY_CTX_set_rsa_pss_keygen_md_name(maker, digests[i], NULL), 1);
        assert_int_equal(EVP_PKEY_generate(maker, &secret), 1);
        EVP_PKEY_CTX_free(maker);
        check_rsa(test_key_of(secret));
    }
}

TEST(split_and_generated_ec_keys_are_interpolated)
{
    FOR_EACH_CURVE (curve) {
        struct test_key key = ec_key_generate(curve);
        check_sharing(shared_key_deal(&scheme_ecdsa, &key, ALL_NODES, 8), 0xb2d4);
        test_key_free(&key);
        check_sharing(key_generate_shared(
                          &(struct feldman_plan){group_of((enum group_id)curve->id), 2, 7}, &key),
                      5);
        test_key_free(&key);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rsa_keys_of_two_to_four_primes_are_factored),
        cmocka_unit_test(the_largest_clusters_and_a_small_exponent_work),
        cmocka_unit_test(an_rsa_pss_key_keeps_its_type_and_restrictions),
        cmocka_unit_test(split_and_generated_ec_keys_are_interpolated),
    };
    return RUN_TESTS(tests);
}
