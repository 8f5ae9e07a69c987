/* Small RSA keys. */
#include "world/actors.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#define PRIME_BYTES 16
#define EXPONENT 65537

static void draw_prime(mpz_t prime)
{
    uint8_t bytes[PRIME_BYTES];
    do {
        rng_fill(bytes, sizeof(bytes));
        bytes[0] = (bytes[0] | 0xc0) & 0xfe;
        mpz_import(prime, sizeof(bytes), 1, 1, 0, 0, bytes);
        mpz_nextprime(prime, prime);
    } while (mpz_fdiv_ui(prime, EXPONENT) == 1);
}

enum {
    N,
    E,
    D,
    P,
    Q,
    DP,
    DQ,
    Q_INVERSE,
    NUMBER_COUNT
};

static void draw_numbers(mpz_t x[static NUMBER_COUNT])
{
    draw_prime(x[P]);
    draw_prime(x[Q]);
    mpz_mul(x[N], x[P], x[Q]);
    mpz_set_ui(x[E], EXPONENT);
    mpz_sub_ui(x[DP], x[P], 1);
    mpz_sub_ui(x[DQ], x[Q], 1);
    mpz_lcm(x[D], x[DP], x[DQ]);
    (void)mpz_invert(x[D], x[E], x[D]);
    mpz_mod(x[DP], x[D], x[DP]);
    mpz_mod(x[DQ], x[D], x[DQ]);
    (void)mpz_invert(x[Q_INVERSE], x[Q], x[P]);
}

/* OpenSSL's own generator follows no seed, and makes nothing this small. */
static EVP_PKEY *generate(void)
{
    static const char *const names[NUMBER_COUNT] = {
        OSSL_PKEY_PARAM_RSA_N,         OSSL_PKEY_PARAM_RSA_E,
        OSSL_PKEY_PARAM_RSA_D,         OSSL_PKEY_PARAM_RSA_FACTOR1,
        OSSL_PKEY_PARAM_RSA_FACTOR2,   OSSL_PKEY_PARAM_RSA_EXPONENT1,
        OSSL_PKEY_PARAM_RSA_EXPONENT2, OSSL_PKEY_PARAM_RSA_COEFFICIENT1};
    mpz_t numbers[NUMBER_COUNT];
    uint8_t native[NUMBER_COUNT][2 * PRIME_BYTES] = {0};
    OSSL_PARAM params[NUMBER_COUNT + 1] = {[NUMBER_COUNT] = OSSL_PARAM_END};
    for (size_t i = 0; i < NUMBER_COUNT; i++)
        mpz_init(numbers[i]);
    draw_numbers(numbers);
    for (size_t i = 0; i < NUMBER_COUNT; i++) {
        mpz_export(native[i], NULL, 1, sizeof(native[i]), 0, 0, numbers[i]);
        params[i] = OSSL_PARAM_construct_BN(names[i], native[i], sizeof(native[i]));
        mpz_clear(numbers[i]);
    }
    return sim_key_from_params("RSA", params);
}

const struct sim_family sim_family_rsa = {.generate = generate, .operation = OPERATION_SIGN_PKCS1};
