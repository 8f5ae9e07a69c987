/* Answers OpenSSL's questions about a key, mostly by passing them to its public half. */
#include "crypto/context.h"
#include "provider/algorithms.h"

#include <openssl/evp.h>
#include <openssl/params.h>
#include <string.h>

#define PRIVATE_PART OSSL_KEYMGMT_SELECT_PRIVATE_KEY

static void release(void *key)
{
    key_release(key);
}

static void *load(const void *reference, size_t len)
{
    struct provider_key *key = key_of_reference(reference, len);
    if (key == NULL)
        return NULL;
    if (key->provider->cache.library != NULL)
        host_cache_fill(key->provider->cache.library, key->type->name);
    return key_retain(key);
}

static void *duplicate(const void *original, int selection)
{
    return key_copy((struct provider_key *)original, selection);
}

static int has(const void *context, int selection)
{
    const struct provider_key *key = context;
    return key != NULL && (selection & OSSL_KEYMGMT_SELECT_ALL & ~key->parts) == 0;
}

static int match(const void *first, const void *second, int selection)
{
    const EVP_PKEY *a = ((const struct provider_key *)first)->public_half;
    const EVP_PKEY *b = ((const struct provider_key *)second)->public_half;
    if (a == NULL || b == NULL)
        return 0;
    if ((selection & OSSL_KEYMGMT_SELECT_KEYPAIR) != 0)
        return EVP_PKEY_eq(a, b) == 1;
    return EVP_PKEY_parameters_eq(a, b) == 1;
}

/* Asks no node: the shares are checked by every signature, and by 'hermes-dealer check'. */
static int validate(const void *context, int selection, int depth)
{
    const struct provider_key *key = context;
    if (!has(key, selection) || key->public_half == NULL)
        return 0;
    if ((selection & OSSL_KEYMGMT_SELECT_KEYPAIR) == 0)
        return 1;
    EVP_PKEY_CTX *check = EVP_PKEY_CTX_new_from_pkey(crypto_context(), key->public_half, NULL);
    int ok = check != NULL &&
             (depth == OSSL_KEYMGMT_VALIDATE_QUICK_CHECK ? EVP_PKEY_public_check_quick(check)
                                                         : EVP_PKEY_public_check(check)) == 1;
    EVP_PKEY_CTX_free(check);
    return ok;
}

/* In a longer list the secret is merely left unset, as for any public key. */
static bool asks_only_for_secret(const struct provider_key *key, const OSSL_PARAM params[])
{
    return params != NULL && params[0].key != NULL && params[1].key == NULL &&
           strcmp(params[0].key, key->type->private_param) == 0;
}

static int get_params(void *context, OSSL_PARAM params[])
{
    const struct provider_key *key = context;
    if (key->combiner != NULL && asks_only_for_secret(key, params))
        return key_refuse_private(key);
    return key->public_half != NULL && EVP_PKEY_get_params(key->public_half, params);
}

static EVP_PKEY_CTX *importer_new(const struct key_type *type)
{
    EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(crypto_context(), type->name, NULL);
    if (importer != NULL && EVP_PKEY_fromdata_init(importer) == 1)
        return importer;
    EVP_PKEY_CTX_free(importer);
    return NULL;
}

/* OpenSSL compares a certificate with a key by importing one into the other's provider. */
static int import(void *context, int selection, const OSSL_PARAM params[])
{
    struct provider_key *key = context;
    if (key->combiner != NULL)
        return REFUSE(key->provider, ERROR_UNSUPPORTED, "a Hermes key cannot be changed");
    if ((selection & PRIVATE_PART) != 0 &&
        OSSL_PARAM_locate_const(params, key->type->private_param) != NULL)
        return REFUSE(key->provider, ERROR_UNSUPPORTED,
                      "an ordinary private key was given to the Hermes provider; set "
                      "'default_properties = ?provider!=hermes' in openssl.cnf");

    int parts = selection & ~PRIVATE_PART;
    EVP_PKEY *imported = NULL;
    EVP_PKEY_CTX *importer = importer_new(key->type);
    int ok = importer != NULL &&
             EVP_PKEY_fromdata(importer, &imported, parts, (OSSL_PARAM *)params) == 1;
    EVP_PKEY_CTX_free(importer);
    if (ok) {
        EVP_PKEY_free(key->public_half);
        key->public_half = imported;
        key->parts = parts | OSSL_KEYMGMT_SELECT_ALL_PARAMETERS;
    }
    return ok;
}

static int export_parts(void *key, int selection, OSSL_CALLBACK *callback, void *argument)
{
    return key_export(key, selection, callback, argument);
}

/* This list and the next are constants of the default provider, which stays loaded. */
static const OSSL_PARAM *transferable(const struct key_type *type, int selection)
{
    EVP_PKEY_CTX *importer = importer_new(type);
    const OSSL_PARAM *list =
        importer != NULL ? EVP_PKEY_fromdata_settable(importer, selection & ~PRIVATE_PART) : NULL;
    EVP_PKEY_CTX_free(importer);
    return list;
}

typedef const OSSL_PARAM *param_lister(const EVP_KEYMGMT *keymgmt);

static const OSSL_PARAM *ordinary_list(const struct key_type *type, param_lister *list_of)
{
    EVP_KEYMGMT *ordinary = EVP_KEYMGMT_fetch(crypto_context(), type->name, NULL);
    const OSSL_PARAM *list = ordinary != NULL ? list_of(ordinary) : NULL;
    EVP_KEYMGMT_free(ordinary);
    return list;
}

/* The default provider skips what it does not know, and would let the public key be replaced. */
static bool can_set(const struct provider_key *key, const char *name)
{
    const OSSL_PARAM *settable = ordinary_list(key->type, EVP_KEYMGMT_settable_params);
    return OSSL_PARAM_locate_const(settable, name) != NULL &&
           (key->combiner == NULL || strcmp(name, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY) != 0);
}

/* Such as the form in which an EC key's point and curve are written. */
static int set_params(void *context, const OSSL_PARAM params[])
{
    const struct provider_key *key = context;
    if (params == NULL || params[0].key == NULL)
        return 1;
    for (const OSSL_PARAM *param = params; param->key != NULL; param++) {
        if (key->public_half == NULL || !can_set(key, param->key))
            return REFUSE(key->provider, ERROR_UNSUPPORTED, "'%s' cannot be set on a Hermes key",
                          param->key);
    }
    return EVP_PKEY_set_params(key->public_half, (OSSL_PARAM *)params);
}

static const char *operation_name(const struct key_type *type, int operation)
{
    /* OpenSSL does not say which library context asks, and most hosts have only the default one. */
    host_cache_fill(NULL, type->name);
    return operation == OSSL_OP_SIGNATURE || operation == OSSL_OP_ASYM_CIPHER ? type->operation_name
                                                                              : NULL;
}

/* OpenSSL calls these five without a key, so each type needs its own. */
#define DEFINE_KEYMGMT(type, ...)                                                                  \
    static void *new_##type(void *provider)                                                        \
    {                                                                                              \
        return key_new(provider, &key_type_##type);                                                \
    }                                                                                              \
    static const OSSL_PARAM *gettable_##type(void *provider)                                       \
    {                                                                                              \
        (void)provider;                                                                            \
        return ordinary_list(&key_type_##type, EVP_KEYMGMT_gettable_params);                       \
    }                                                                                              \
    static const OSSL_PARAM *settable_##type(void *provider)                                       \
    {                                                                                              \
        (void)provider;                                                                            \
        return ordinary_list(&key_type_##type, EVP_KEYMGMT_settable_params);                       \
    }                                                                                              \
    static const OSSL_PARAM *transferable_##type(int selection)                                    \
    {                                                                                              \
        return transferable(&key_type_##type, selection);                                          \
    }                                                                                              \
    static const char *operation_name_##type(int operation)                                        \
    {                                                                                              \
        return operation_name(&key_type_##type, operation);                                        \
    }                                                                                              \
    const OSSL_DISPATCH keymgmt_##type[] = {                                                       \
        DISPATCH(KEYMGMT_NEW, new_##type),                                                         \
        DISPATCH(KEYMGMT_FREE, release),                                                           \
        DISPATCH(KEYMGMT_LOAD, load),                                                              \
        DISPATCH(KEYMGMT_DUP, duplicate),                                                          \
        DISPATCH(KEYMGMT_HAS, has),                                                                \
        DISPATCH(KEYMGMT_MATCH, match),                                                            \
        DISPATCH(KEYMGMT_VALIDATE, validate),                                                      \
        DISPATCH(KEYMGMT_GET_PARAMS, get_params),                                                  \
        DISPATCH(KEYMGMT_GETTABLE_PARAMS, gettable_##type),                                        \
        DISPATCH(KEYMGMT_SET_PARAMS, set_params),                                                  \
        DISPATCH(KEYMGMT_SETTABLE_PARAMS, settable_##type),                                        \
        DISPATCH(KEYMGMT_IMPORT, import),                                                          \
        DISPATCH(KEYMGMT_IMPORT_TYPES, transferable_##type),                                       \
        DISPATCH(KEYMGMT_EXPORT, export_parts),                                                    \
        DISPATCH(KEYMGMT_EXPORT_TYPES, transferable_##type),                                       \
        DISPATCH(KEYMGMT_QUERY_OPERATION_NAME, operation_name_##type),                             \
        DISPATCH_END,                                                                              \
    };
KEY_TYPES(DEFINE_KEYMGMT)
