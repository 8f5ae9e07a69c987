#include "hermes/crypto/rsa_private.h"

#include "hermes/crypto/hash.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdio.h>

#define MAX_PRIMES 10

/* The caller frees it with BN_clear_free. */
static BIGNUM *secret_number(const EVP_PKEY *secret, const char *name)
{
    BIGNUM *number = NULL;
    if (!EVP_PKEY_get_bn_param(secret, name, &number))
        return NULL;
    BN_set_flags(number, BN_FLG_CONSTTIME);
    return number;
}

bool rsa_private_exponent(const struct rsa_key *key, const EVP_PKEY *secret, size_t width,
                          struct wide *d)
{
    BIGNUM *number = secret_number(secret, OSSL_PKEY_PARAM_RSA_D);
    bool ok = number != NULL && !BN_is_zero(number) && BN_cmp(number, key->n) < 0 &&
              rsa_to_wide(key, number, width, d);
    BN_clear_free(number);
    return ok;
}

/* lambda(n) is the least common multiple of every p - 1. */
static bool carmichael(const EVP_PKEY *secret, BIGNUM *lambda, BN_CTX *scratch)
{
    BIGNUM *common = BN_CTX_get(scratch);
    BIGNUM *product = BN_CTX_get(scratch);
    if (product == NULL || !BN_one(lambda))
        return false;
    BN_set_flags(common, BN_FLG_CONSTTIME);
    BN_set_flags(product, BN_FLG_CONSTTIME);
    for (int i = 1; i <= MAX_PRIMES; i++) {
        char name[32];
        (void)snprintf(name, sizeof(name), OSSL_PKEY_PARAM_RSA_FACTOR "%d", i);
        BIGNUM *prime = secret_number(secret, name);
        if (prime == NULL)
            return i > 2;
        bool ok = BN_sub_word(prime, 1) && BN_gcd(common, lambda, prime, scratch) &&
                  BN_mul(product, lambda, prime, scratch) &&
                  BN_div(lambda, NULL, product, common, scratch);
        BN_clear_free(prime);
        if (!ok)
            return false;
    }
    return true;
}

bool rsa_shifted_exponent(const struct rsa_key *key, const EVP_PKEY *secret, const BIGNUM *shift,
                          size_t width, struct wide *shifted)
{
    BIGNUM *d = secret_number(secret, OSSL_PKEY_PARAM_RSA_D);
    BN_CTX *scratch = scratch_open();
    BIGNUM *lambda = scratch != NULL ? BN_CTX_get(scratch) : NULL;
    bool ok = d != NULL && lambda != NULL;
    if (ok)
        BN_set_flags(lambda, BN_FLG_CONSTTIME);
    ok = ok && carmichael(secret, lambda, scratch) && BN_mod_sub(d, d, shift, lambda, scratch) &&
         rsa_to_wide(key, d, width, shifted);
    scratch_close(scratch);
    BN_clear_free(d);
    return ok;
}

bool rsa_rejection_secret(const struct rsa_key *key, const EVP_PKEY *secret, struct id *out)
{
    uint8_t bytes[RSA_MAX_BYTES];
    const struct span padded = {bytes, key->len};
    BIGNUM *d = secret_number(secret, OSSL_PKEY_PARAM_RSA_D);
    bool ok = d != NULL && BN_bn2binpad(d, bytes, (int)key->len) >= 0 &&
              hash_parts(hash_md(HASH_SHA256), &padded, 1, out->bytes);
    wipe(bytes, sizeof(bytes));
    BN_clear_free(d);
    return ok;
}
