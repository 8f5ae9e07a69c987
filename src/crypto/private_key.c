#include "crypto/private_key.h"

#include "crypto/context.h"

#include <openssl/param_build.h>
#include <openssl/x509.h>

EVP_PKEY *private_key_import(const char *type, OSSL_PARAM *params)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(crypto_context(), type, NULL);
    if (importer != NULL && EVP_PKEY_fromdata_init(importer) == 1)
        (void)EVP_PKEY_fromdata(importer, &key, EVP_PKEY_KEYPAIR, params);
    EVP_PKEY_CTX_free(importer);
    return key;
}

EVP_PKEY *private_key_assemble(struct span spki, OSSL_PARAM_BLD *numbers)
{
    OSSL_PARAM *public_half = NULL;
    OSSL_PARAM *private_half = OSSL_PARAM_BLD_to_param(numbers);
    EVP_PKEY *public_key = d2i_PUBKEY_ex(NULL, &spki.data, (long)spki.len, crypto_context(), NULL);
    bool ok = private_half != NULL && public_key != NULL &&
              EVP_PKEY_todata(public_key, EVP_PKEY_PUBLIC_KEY, &public_half) == 1;
    OSSL_PARAM *both = ok ? OSSL_PARAM_merge(public_half, private_half) : NULL;
    EVP_PKEY *key =
        both != NULL ? private_key_import(EVP_PKEY_get0_type_name(public_key), both) : NULL;
    OSSL_PARAM_free(both);
    OSSL_PARAM_free(private_half);
    OSSL_PARAM_free(public_half);
    EVP_PKEY_free(public_key);
    return key;
}
