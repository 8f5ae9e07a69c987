/* An EC private key from K shares. */
#include "crypto/ecdsa/multiple.h"
#include "crypto/ecdsa/sharing.h"
#include "crypto/private_key.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>

static bool fits_public_key(const struct public_key *key, const struct scalar *secret)
{
    struct buffer point = {0};
    put_multiple(&point, key->curve, secret);
    bool fits = !point.failed && span_equal_var(buffer_span(&point),
                                                (struct span){key->point, key->curve->point_len});
    buffer_free(&point);
    return fits;
}

static EVP_PKEY *assemble(const struct curve *curve, const struct scalar *secret, struct span spki)
{
    OSSL_PARAM_BLD *numbers = OSSL_PARAM_BLD_new();
    BIGNUM *number = BN_secure_new();
    bool ok = numbers != NULL && number != NULL && scalar_to_bignum(curve, secret, number) &&
              OSSL_PARAM_BLD_push_BN_pad(numbers, OSSL_PKEY_PARAM_PRIV_KEY, number, curve->len);
    EVP_PKEY *key = ok ? private_key_assemble(spki, numbers) : NULL;
    OSSL_PARAM_BLD_free(numbers);
    BN_clear_free(number);
    return key;
}

EVP_PKEY *ec_rebuild(const struct sharing *sharing, node_set set,
                     const struct span shares[static NODE_SLOTS], struct span spki)
{
    const struct curve *curve = sharing->key->curve;
    struct scalar secret;
    bool ok =
        scalar_interpolate(curve, &secret, set, shares) && fits_public_key(sharing->key, &secret);
    EVP_PKEY *key = ok ? assemble(curve, &secret, spki) : NULL;
    wipe(&secret, sizeof(secret));
    return key;
}
