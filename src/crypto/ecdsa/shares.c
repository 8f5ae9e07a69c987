/* From an OpenSSL EC key to shares, and back. */
#include "crypto/ecdsa/multiple.h"
#include "crypto/feldman/sharing.h"
#include "crypto/private_key.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>

static bool deal(const struct sharing *sharing, const EVP_PKEY *secret, struct dealt *out,
                 struct error *err)
{
    const struct group *group = group_of_key(sharing->key);
    struct group_scalar x = {0};
    bool has_x = private_number(secret, OSSL_PKEY_PARAM_PRIV_KEY, x.bytes, group->scalar_len) &&
                 group->ops->is_scalar(group, x.bytes);
    bool ok = feldman_deal(sharing, has_x ? &x : NULL, out, err);
    wipe(&x, sizeof(x));
    return ok;
}

static EVP_PKEY *assemble(const struct curve *curve, const struct group_scalar *x, struct span spki)
{
    struct scalar secret;
    OSSL_PARAM_BLD *numbers = OSSL_PARAM_BLD_new();
    BIGNUM *number = BN_secure_new();
    limbs_load(secret.limb, x->bytes, curve->len);
    bool ok = numbers != NULL && number != NULL && scalar_to_bignum(curve, &secret, number) &&
              OSSL_PARAM_BLD_push_BN_pad(numbers, OSSL_PKEY_PARAM_PRIV_KEY, number, curve->len);
    EVP_PKEY *key = ok ? private_key_assemble(spki, numbers) : NULL;
    OSSL_PARAM_BLD_free(numbers);
    BN_clear_free(number);
    wipe(&secret, sizeof(secret));
    return key;
}

static EVP_PKEY *rebuild(const struct sharing *sharing, node_set set,
                         const struct span shares[static NODE_SLOTS], struct span spki)
{
    struct group_scalar x;
    EVP_PKEY *key = feldman_interpolate(sharing, set, shares, &x)
                        ? assemble(sharing->key->curve, &x, spki)
                        : NULL;
    wipe(&x, sizeof(x));
    return key;
}

const struct share_ops share_ops_ecdsa = {.deal = deal, .rebuild = rebuild, FELDMAN_SHARE_OPS};
