/*
 * Factoring n with a multiple of lambda(n), as in the Handbook of Applied Cryptography, 8.2.2.
 * Write the multiple as 2^s t. The squares of a^t reach 1 modulo each prime, and mostly not at the
 * same step, so a gcd separates the primes.
 *
 * Powers, gcds, divisions and inverses take OpenSSL's constant-time paths. The number of steps
 * shows the primes' count and lengths, and the powers of two in the multiple and in each p - 1.
 */
#include "crypto/rsa/rebuild.h"

#include "crypto/context.h"
#include "crypto/private_key.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

/* As many as OpenSSL can use. */
#define PRIMES_MAX 5
/* Each base separates two primes with a chance of a half at least. */
#define BASES_MAX 128

static const struct {
    const char *prime, *exponent, *coefficient;
} names[PRIMES_MAX] = {
    {OSSL_PKEY_PARAM_RSA_FACTOR1, OSSL_PKEY_PARAM_RSA_EXPONENT1, NULL},
    {OSSL_PKEY_PARAM_RSA_FACTOR2, OSSL_PKEY_PARAM_RSA_EXPONENT2, OSSL_PKEY_PARAM_RSA_COEFFICIENT1},
    {OSSL_PKEY_PARAM_RSA_FACTOR3, OSSL_PKEY_PARAM_RSA_EXPONENT3, OSSL_PKEY_PARAM_RSA_COEFFICIENT2},
    {OSSL_PKEY_PARAM_RSA_FACTOR4, OSSL_PKEY_PARAM_RSA_EXPONENT4, OSSL_PKEY_PARAM_RSA_COEFFICIENT3},
    {OSSL_PKEY_PARAM_RSA_FACTOR5, OSSL_PKEY_PARAM_RSA_EXPONENT5, OSSL_PKEY_PARAM_RSA_COEFFICIENT4},
};

struct factoring {
    const struct rsa_key *key;
    BN_CTX *scratch;
    BIGNUM *multiple;
    BIGNUM *odd_part;
    int twos;
    unsigned count;
    BIGNUM *factors[PRIMES_MAX]; /* their product is n */
    BIGNUM *temporary[3];
};

/* Once this gives NULL, so does every later call. */
static BIGNUM *secret_number(BN_CTX *scratch)
{
    BIGNUM *number = BN_CTX_get(scratch);
    if (number != NULL)
        BN_set_flags(number, BN_FLG_CONSTTIME);
    return number;
}

static bool take_numbers(struct factoring *work)
{
    work->multiple = secret_number(work->scratch);
    work->odd_part = secret_number(work->scratch);
    for (size_t i = 0; i < PRIMES_MAX; i++)
        work->factors[i] = secret_number(work->scratch);
    for (size_t i = 0; i < COUNT_OF(work->temporary); i++)
        work->temporary[i] = secret_number(work->scratch);
    work->count = 1;
    return secret_number(work->scratch) != NULL && BN_copy(work->factors[0], work->key->n) != NULL;
}

/* The multiple is e sum - scale. */
static bool set_multiple(struct factoring *work, const struct fixed_int *sum, uint64_t scale,
                         uint64_t second_scale)
{
    BIGNUM *multiple = work->multiple;
    BIGNUM *whole_scale = work->temporary[0];
    struct buffer bytes = {0};
    put_fixed_int(&bytes, sum, (size_t)sum->limbs * 8);
    bool ok = !bytes.failed && BN_bin2bn(bytes.data, (int)bytes.len, multiple) != NULL &&
              BN_mul(multiple, multiple, work->key->e, work->scratch) &&
              BN_set_word(whole_scale, scale) && BN_mul_word(whole_scale, second_scale) &&
              BN_sub(multiple, multiple, whole_scale) && !BN_is_zero(multiple) &&
              !BN_is_negative(multiple);
    buffer_free(&bytes);
    while (ok && !BN_is_bit_set(multiple, work->twos))
        work->twos++;
    return ok && BN_rshift(work->odd_part, multiple, work->twos);
}

/* A factor f is finished once f - 1 divides the multiple, which is all that RSA needs of it. */
static bool is_factored(struct factoring *work)
{
    BIGNUM *order = work->temporary[0];
    BIGNUM *rest = work->temporary[1];
    for (unsigned i = 0; i < work->count; i++) {
        if (!BN_sub(order, work->factors[i], BN_value_one()) ||
            !BN_mod(rest, work->multiple, order, work->scratch) || !BN_is_zero(rest))
            return false;
    }
    return work->count >= 2;
}

/* Splits each factor of which only a part divides power - 1. */
static bool split_factors(struct factoring *work, const BIGNUM *power)
{
    BIGNUM *less_one = work->temporary[0];
    BIGNUM *divisor = work->temporary[1];
    bool ok = BN_sub(less_one, power, BN_value_one());
    for (unsigned i = work->count; ok && i-- > 0;) {
        BIGNUM *factor = work->factors[i];
        ok = BN_gcd(divisor, less_one, factor, work->scratch);
        if (!ok || BN_is_one(divisor) || BN_cmp(divisor, factor) == 0)
            continue;
        ok = work->count < PRIMES_MAX &&
             BN_div(work->factors[work->count++], NULL, factor, divisor, work->scratch) &&
             BN_copy(factor, divisor) != NULL;
    }
    return ok;
}

/* False if the base shows that the multiple is none. */
static bool try_base(struct factoring *work)
{
    const struct rsa_key *key = work->key;
    BIGNUM *power = work->temporary[2];
    struct fixed_int base;
    struct buffer bytes = {0};
    bool ok = fixed_int_random_mod(&base, &key->modulus);
    if (ok)
        put_fixed_int(&bytes, &base, key->len);
    ok = ok && !bytes.failed && BN_bin2bn(bytes.data, (int)bytes.len, power) != NULL &&
         BN_mod_exp_mont_consttime(power, power, work->odd_part, key->n, work->scratch,
                                   key->montgomery);
    buffer_free(&bytes);
    fixed_int_wipe(&base);
    for (int step = 0; ok && step < work->twos && !BN_is_one(power); step++)
        ok = split_factors(work, power) && BN_mod_sqr(power, power, key->n, work->scratch);
    return ok && BN_is_one(power);
}

static bool factor(struct factoring *work)
{
    for (unsigned tried = 0; tried < BASES_MAX && try_base(work); tried++) {
        if (is_factored(work))
            return true;
    }
    return false;
}

/* d = 1/e modulo the least common multiple of every p - 1. */
static bool find_exponent(struct factoring *work, BIGNUM *d)
{
    BIGNUM *lambda = work->temporary[0];
    BIGNUM *order = work->temporary[1];
    BIGNUM *common = work->temporary[2];
    bool ok = BN_one(lambda);
    for (unsigned i = 0; ok && i < work->count; i++)
        ok = BN_sub(order, work->factors[i], BN_value_one()) &&
             BN_gcd(common, lambda, order, work->scratch) &&
             BN_div(d, NULL, order, common, work->scratch) &&
             BN_mul(lambda, lambda, d, work->scratch);
    return ok && BN_mod_inverse(d, work->key->e, lambda, work->scratch) != NULL;
}

/* RFC 8017, 3.2: the second prime is inverted modulo the first, and after that it is the reverse.
 */
static bool push_prime(struct factoring *work, unsigned i, const BIGNUM *d, BIGNUM *product,
                       OSSL_PARAM_BLD *numbers)
{
    const BIGNUM *prime = work->factors[i];
    BIGNUM *order = work->temporary[0];
    BIGNUM *exponent = secret_number(work->scratch);
    BIGNUM *coefficient = secret_number(work->scratch);
    bool ok = coefficient != NULL && BN_sub(order, prime, BN_value_one()) &&
              BN_mod(exponent, d, order, work->scratch) &&
              OSSL_PARAM_BLD_push_BN(numbers, names[i].prime, prime) &&
              OSSL_PARAM_BLD_push_BN(numbers, names[i].exponent, exponent);
    if (ok && i > 0)
        ok = BN_mod_inverse(coefficient, i == 1 ? prime : product, i == 1 ? product : prime,
                            work->scratch) != NULL &&
             OSSL_PARAM_BLD_push_BN(numbers, names[i].coefficient, coefficient);
    return ok && BN_mul(product, product, prime, work->scratch);
}

/* (g^d)^e = g. */
static bool fits_public_key(struct factoring *work, const BIGNUM *d)
{
    const struct rsa_key *key = work->key;
    BIGNUM *root = work->temporary[0];
    return BN_mod_exp_mont_consttime(root, key->g, d, key->n, work->scratch, key->montgomery) &&
           rsa_check_root_var(key, root, key->g, work->scratch) == COMBINED_OK;
}

static EVP_PKEY *assemble(struct factoring *work, struct span spki)
{
    OSSL_PARAM_BLD *numbers = OSSL_PARAM_BLD_new();
    BIGNUM *d = secret_number(work->scratch);
    BIGNUM *product = secret_number(work->scratch);
    bool ok = numbers != NULL && product != NULL && BN_one(product) && find_exponent(work, d) &&
              fits_public_key(work, d) && OSSL_PARAM_BLD_push_BN(numbers, OSSL_PKEY_PARAM_RSA_D, d);
    for (unsigned i = 0; ok && i < work->count; i++)
        ok = push_prime(work, i, d, product, numbers);
    EVP_PKEY *secret = ok ? private_key_assemble(spki, numbers) : NULL;
    OSSL_PARAM_BLD_free(numbers);
    return secret;
}

EVP_PKEY *rsa_rebuild(const struct rsa_key *key, const struct fixed_int *sum, uint64_t scale,
                      uint64_t second_scale, struct span spki)
{
    struct factoring work = {.key = key, .scratch = BN_CTX_secure_new_ex(crypto_context())};
    if (work.scratch == NULL)
        return NULL;
    BN_CTX_start(work.scratch);
    bool ok = take_numbers(&work) && set_multiple(&work, sum, scale, second_scale) && factor(&work);
    EVP_PKEY *secret = ok ? assemble(&work, spki) : NULL;
    scratch_close(work.scratch);
    return secret;
}
