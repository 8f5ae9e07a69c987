#include "crypto/rsa/import.h"

#include "crypto/hash.h"
#include "crypto/share_ops.h"

#include <openssl/core_names.h>
#include <stdio.h>

#define MAX_PRIMES 10

static bool read_private(const struct rsa_key *key, const EVP_PKEY *secret, const char *name,
                         size_t width, struct fixed_int *out)
{
    uint8_t bytes[RSA_MAX_BYTES];
    bool ok = private_number(secret, name, bytes, key->len);
    fixed_int_from_bytes(out, width, (struct span){bytes, key->len});
    wipe(bytes, sizeof(bytes));
    return ok;
}

bool rsa_private_exponent(const struct rsa_key *key, const EVP_PKEY *secret, size_t width,
                          struct fixed_int *d)
{
    struct fixed_int zero;
    struct fixed_int n;
    fixed_int_init(&zero, width);
    return read_private(key, secret, OSSL_PKEY_PARAM_RSA_D, width, d) &&
           rsa_to_fixed_int(key, key->n, width, &n) && fixed_int_less(&zero, d) &&
           fixed_int_less(d, &n);
}

/* lambda(n) is the least common multiple of every p - 1. The number of primes is not hidden. */
static bool carmichael(const struct rsa_key *key, const EVP_PKEY *secret, size_t width,
                       struct fixed_int *lambda)
{
    struct fixed_int prime;
    int count = 0;
    for (; count < MAX_PRIMES; count++) {
        char name[32];
        (void)snprintf(name, sizeof(name), OSSL_PKEY_PARAM_RSA_FACTOR "%d", count + 1);
        if (!read_private(key, secret, name, width, &prime))
            break;
        prime.limb[0] &= ~(mp_limb_t)1;
        if (count == 0)
            *lambda = prime;
        else
            fixed_int_lcm(lambda, &prime);
    }
    fixed_int_wipe(&prime);
    return count >= 2;
}

/* d + lambda - (shift mod lambda) is positive, and congruent to the result. */
bool rsa_shifted_exponent(const struct rsa_key *key, const EVP_PKEY *secret,
                          const struct fixed_int *shift, size_t width, struct fixed_int *shifted)
{
    size_t working_width = (size_t)shift->limbs * 64;
    struct fixed_int lambda;
    struct fixed_int reduced = *shift;
    bool ok = read_private(key, secret, OSSL_PKEY_PARAM_RSA_D, working_width, shifted) &&
              carmichael(key, secret, working_width, &lambda);
    if (ok) {
        fixed_int_remainder(&reduced, &lambda);
        fixed_int_add(shifted, &lambda);
        fixed_int_subtract(shifted, &reduced);
        fixed_int_remainder(shifted, &lambda);
        shifted->limbs = (mp_size_t)(width / 64);
    }
    fixed_int_wipe(&lambda);
    fixed_int_wipe(&reduced);
    return ok;
}

bool rsa_rejection_secret(const struct rsa_key *key, const EVP_PKEY *secret, struct id *out)
{
    uint8_t bytes[RSA_MAX_BYTES];
    const struct span padded = {bytes, key->len};
    bool ok = private_number(secret, OSSL_PKEY_PARAM_RSA_D, bytes, key->len) &&
              hash_parts(hash_md(HASH_SHA256), &padded, 1, out->bytes);
    wipe(bytes, sizeof(bytes));
    return ok;
}
