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
    return key != NULL ? key_retain(key) : NULL;
}

static void *duplicate(const void *original, int selection)
{
    struct provider_key *key = (struct provider_key *)original;
    if ((selection & key->parts & PRIVATE_PART) != 0)
        return key_retain(key);

    struct provider_key *copy = key_new(key->provider, key->type);
    if (copy != NULL && key->public_half != NULL && EVP_PKEY_up_ref(key->public_half)) {
        copy->public_half = key->public_half;
        copy->parts = key->parts & selection;
    }
    return copy;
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

static const OSSL_PARAM *gettable(const struct key_type *type)
{
    EVP_KEYMGMT *ordinary = EVP_KEYMGMT_fetch(crypto_context(), type->name, NULL);
    const OSSL_PARAM *list = ordinary != NULL ? EVP_KEYMGMT_gettable_params(ordinary) : NULL;
    EVP_KEYMGMT_free(ordinary);
    return list;
}

/*
 * To start an operation, OpenSSL fetches this keymgmt from this provider and caches it. If that is
 * the only cached one of its name, every later fetch gets it too, whatever the properties say, and
 * the host can no longer generate ordinary keys. So put the ordinary one in the cache first.
 */
static void cache_ordinary_keymgmt(const struct key_type *type)
{
    struct host_call call;
    call_begin(&call, NULL);
    EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(NULL, type->name, NULL));
    (void)call_end(&call, true);
}

static const char *operation_name(const struct key_type *type, int operation)
{
    cache_ordinary_keymgmt(type);
    return operation == OSSL_OP_SIGNATURE || operation == OSSL_OP_ASYM_CIPHER ? type->operation_name
                                                                              : NULL;
}

/* OpenSSL calls these four without a key, so each type needs its own. */
#define DEFINE_KEYMGMT(type, ...)                                                                  \
    static void *new_##type(void *provider)                                                        \
    {                                                                                              \
        return key_new(provider, &key_type_##type);                                                \
    }                                                                                              \
    static const OSSL_PARAM *gettable_##type(void *provider)                                       \
    {                                                                                              \
        (void)provider;                                                                            \
        return gettable(&key_type_##type);                                                         \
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
        DISPATCH(KEYMGMT_IMPORT, import),                                                          \
        DISPATCH(KEYMGMT_IMPORT_TYPES, transferable_##type),                                       \
        DISPATCH(KEYMGMT_EXPORT, export_parts),                                                    \
        DISPATCH(KEYMGMT_EXPORT_TYPES, transferable_##type),                                       \
        DISPATCH(KEYMGMT_QUERY_OPERATION_NAME, operation_name_##type),                             \
        DISPATCH_END,                                                                              \
    };
KEY_TYPES(DEFINE_KEYMGMT)
