#include "support/keys.h"

#include "crypto/rsa/pad.h"
#include "crypto/rsa/partial.h"
#include "seed.h"
#include "support/unit.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

struct test_key test_key_generate(unsigned bits, unsigned primes, unsigned exponent)
{
    const OSSL_PARAM params[] = {
        OSSL_PARAM_uint(OSSL_PKEY_PARAM_RSA_BITS, &bits),
        OSSL_PARAM_uint(OSSL_PKEY_PARAM_RSA_PRIMES, &primes),
        OSSL_PARAM_uint(OSSL_PKEY_PARAM_RSA_E, &exponent),
        OSSL_PARAM_END,
    };
    EVP_PKEY *secret = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, "RSA", NULL);
    assert_int_equal(EVP_PKEY_keygen_init(context), 1);
    assert_int_equal(EVP_PKEY_CTX_set_params(context, params), 1);
    seed_openssl(true);
    assert_int_equal(EVP_PKEY_generate(context, &secret), 1);
    seed_openssl(false);
    assert_int_equal(EVP_PKEY_get_bits(secret), bits);
    EVP_PKEY_CTX_free(context);
    return test_key_of(secret);
}

struct test_key test_key_of(EVP_PKEY *secret)
{
    struct error err;
    struct test_key key = {.secret = secret};
    assert_ok(put_public_key(&key.encoded, secret, &err), &err);
    assert_ok(public_key_decode(&key.public_key, buffer_span(&key.encoded), &err), &err);
    return key;
}

void test_key_free(struct test_key *key)
{
    EVP_PKEY_free(key->secret);
    buffer_free(&key->encoded);
    public_key_free(&key->public_key);
}

void put_random_residue(struct buffer *out, const struct test_key *key)
{
    BIGNUM *value = BN_new();
    seed_openssl(true);
    assert_true(BN_rand_range(value, key->public_key.rsa->n));
    seed_openssl(false);
    assert_true(put_residue(out, key->public_key.rsa, value));
    BN_free(value);
}

void put_openssl_root(struct buffer *out, const struct test_key *key, struct span x)
{
    size_t len = x.len;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key->secret, NULL);
    assert_int_equal(EVP_PKEY_decrypt_init(context), 1);
    assert_int_equal(EVP_PKEY_CTX_set_rsa_padding(context, RSA_NO_PADDING), 1);
    assert_int_equal(EVP_PKEY_decrypt(context, buffer_extend(out, x.len), &len, x.data, x.len), 1);
    assert_int_equal(len, x.len);
    EVP_PKEY_CTX_free(context);
}

bool rsa_partial(const struct rsa_key *key, struct span share, struct span x, struct buffer *answer,
                 struct error *err)
{
    if (!rsa_check_input_var(key, x, err))
        return false;
    rsa_raise_all(&(struct partial){key, share, x, answer, false}, 1);
    return !answer->failed || FAIL_MEMORY(err);
}
