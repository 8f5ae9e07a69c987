/* With and without its table, the verifier agrees with OpenSSL. */
#include "support/ec_key.h"
#include "support/unit.h"

#include "crypto/ecdsa/verify.h"
#include "crypto/random.h"

#include <openssl/evp.h>

#define LEN 32

struct signed_digest {
    uint8_t digest[LEN];
    uint8_t r[LEN];
    uint8_t s[LEN];
};

static struct signed_digest sign(EVP_PKEY *secret, bool zero_digest)
{
    struct signed_digest made = {0};
    uint8_t der[80];
    const uint8_t *at = der;
    size_t len = sizeof(der);
    EVP_PKEY_CTX *signer = EVP_PKEY_CTX_new(secret, NULL);
    assert_true(zero_digest || random_bytes(made.digest, LEN));
    assert_true(EVP_PKEY_sign_init(signer) == 1 &&
                EVP_PKEY_sign(signer, der, &len, made.digest, LEN) == 1);
    ECDSA_SIG *pair = d2i_ECDSA_SIG(NULL, &at, (long)len);
    assert_true(BN_bn2binpad(ECDSA_SIG_get0_r(pair), made.r, LEN) > 0 &&
                BN_bn2binpad(ECDSA_SIG_get0_s(pair), made.s, LEN) > 0);
    ECDSA_SIG_free(pair);
    EVP_PKEY_CTX_free(signer);
    return made;
}

static bool passes(struct ec_verifier *verifier, const struct signed_digest *claim)
{
    struct buffer der = {0};
    enum combined verdict =
        ec_verify_var(verifier, SPAN_OF(claim->digest), SPAN_OF(claim->r), SPAN_OF(claim->s), &der);
    assert_int_equal(verdict, der.len > 0 ? COMBINED_OK : COMBINED_WRONG);
    buffer_free(&der);
    return verdict == COMBINED_OK;
}

TEST(good_signatures_pass_and_any_change_fails)
{
    struct test_key key = ec_key_generate(curve_of(CURVE_P256));
    struct ec_verifier verifier;
    assert_true(ec_verifier_init(&verifier, &key.public_key));
    for (size_t n = 0; n < 2 * sizeof(struct signed_digest); n++) {
        const struct signed_digest good = sign(key.secret, n % 16 == 0);
        struct signed_digest bad[4] = {good, good, good, good};
        ((uint8_t *)&bad[0])[n % sizeof(good)] ^= (uint8_t)(1 << n % 8);
        memset(bad[1].r, n % 2 ? 0 : 0xff, LEN);
        memset(bad[2].s, n % 2 ? 0 : 0xff, LEN);
        memset(&bad[3], 0, sizeof(good));
        assert_true(passes(&verifier, &good));
        for (size_t i = 0; i < COUNT_OF(bad); i++)
            assert_false(passes(&verifier, &bad[i]));
        if (n == 0)
            assert_null(verifier.table);
    }
    assert_non_null(verifier.table);
    ec_verifier_free(&verifier);
    test_key_free(&key);
}

#define VERIFIERS (VERIFIER_TABLES_MAX + 1)

/* A refusal counts as a use, and this one costs no arithmetic. */
static void use(struct ec_verifier *verifier, unsigned times)
{
    while (times-- > 0)
        assert_false(passes(verifier, &(struct signed_digest){0}));
}

TEST(only_busy_keys_get_tables_and_only_so_many)
{
    struct test_key key = ec_key_generate(curve_of(CURVE_P256));
    struct ec_verifier verifiers[VERIFIERS];
    struct ec_verifier *last = &verifiers[VERIFIERS - 1];
    for (size_t i = 0; i < VERIFIERS; i++)
        assert_true(ec_verifier_init(&verifiers[i], &key.public_key));
    for (size_t n = 0; n < (size_t)2 * VERIFIER_TABLE_AFTER * VERIFIERS; n++)
        use(&verifiers[n % VERIFIERS], 1);
    for (size_t i = 0; i < VERIFIERS; i++) {
        assert_null(verifiers[i].table);
        use(&verifiers[i], 2 * VERIFIER_TABLE_AFTER);
        assert_int_equal(verifiers[i].table != NULL, i < VERIFIER_TABLES_MAX);
    }
    for (size_t i = 0; i < VERIFIER_TABLES_MAX; i++)
        ec_verifier_free(&verifiers[i]);
    use(last, VERIFIER_TABLE_AFTER);
    assert_non_null(last->table);
    ec_verifier_free(last);
    test_key_free(&key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(good_signatures_pass_and_any_change_fails),
        cmocka_unit_test(only_busy_keys_get_tables_and_only_so_many),
    };
    return RUN_TESTS(tests);
}
