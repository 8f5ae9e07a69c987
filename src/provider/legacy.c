/* The functions that make a legacy key are deprecated, and an OpenSSL may be built without them. */
#undef OPENSSL_NO_DEPRECATED
#define OPENSSL_SUPPRESS_DEPRECATED

#include "provider/legacy.h"

#include <openssl/evp.h>

static _Thread_local OSSL_CALLBACK *last_callback;

void legacy_note_export(OSSL_CALLBACK *callback)
{
    last_callback = callback;
}

static EVP_PKEY *public_copy_in_hermes(const struct provider_key *key)
{
    EVP_PKEY *copy = NULL;
    OSSL_PARAM *params = NULL;
    EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(key->provider->cache.library,
                                                        key->type->name, "provider=hermes");
    if (importer != NULL && EVP_PKEY_fromdata_init(importer) == 1 &&
        EVP_PKEY_todata(key->public_half, EVP_PKEY_PUBLIC_KEY, &params) == 1)
        (void)EVP_PKEY_fromdata(importer, &copy, EVP_PKEY_PUBLIC_KEY, params);
    OSSL_PARAM_free(params);
    EVP_PKEY_CTX_free(importer);
    return copy;
}

static bool has_legacy_form(const EVP_PKEY *key)
{
#ifndef OPENSSL_NO_DEPRECATED_3_0
    return EVP_PKEY_is_a(key, "EC") ? EVP_PKEY_get0_EC_KEY(key) != NULL
                                    : EVP_PKEY_get0_RSA(key) != NULL;
#else
    (void)key;
    return false;
#endif
}

bool legacy_is_asking(const struct provider_key *key, OSSL_CALLBACK *callback)
{
    struct host_call call;
    if (key->provider->cache.library == NULL)
        return false;
    call_begin(&call, NULL);
    EVP_PKEY *probe = public_copy_in_hermes(key);
    last_callback = NULL;
    bool is_asking = probe != NULL && has_legacy_form(probe) && last_callback == callback;
    EVP_PKEY_free(probe);
    (void)call_end(&call, true);
    return is_asking;
}
