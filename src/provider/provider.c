/* The entry point of hermes.so, and the list of what it offers. */
#include "crypto/context.h"
#include "provider/algorithms.h"

#include <openssl/opensslv.h>
#include <openssl/params.h>
#include <stdlib.h>

#define PROPERTIES "provider=hermes"
#define DECODER_PROPERTIES PROPERTIES ",input=der,structure=PrivateKeyInfo"
#define ENCODER_PROPERTIES PROPERTIES ",structure=SubjectPublicKeyInfo"

#define DEFINE_KEY_TYPE(type, aliases, ...) const struct key_type key_type_##type = {__VA_ARGS__};
KEY_TYPES(DEFINE_KEY_TYPE)

#define DECODER_ROW(type, aliases, name, ...)                                                      \
    {name ":" aliases, DECODER_PROPERTIES, decoder_##type, "Hermes " name " key file"},
static const OSSL_ALGORITHM decoders[] = {KEY_TYPES(DECODER_ROW){0}};

static const OSSL_ALGORITHM encoders[] = {
    {"EC", ENCODER_PROPERTIES ",output=der", encoder_der, "Public half of a Hermes EC key"},
    {"EC", ENCODER_PROPERTIES ",output=pem", encoder_pem, "Public half of a Hermes EC key"},
    {0},
};

#define KEYMGMT_ROW(type, aliases, name, ...)                                                      \
    {name ":" aliases, PROPERTIES, keymgmt_##type, "Hermes " name " key"},
static const OSSL_ALGORITHM key_managers[] = {KEY_TYPES(KEYMGMT_ROW){0}};

static const OSSL_ALGORITHM signatures[] = {
    {RSA_OPERATION_NAME, PROPERTIES, signature_rsa, "RSA signature by Hermes nodes"},
    {ECDSA_OPERATION_NAME, PROPERTIES, signature_ecdsa, "ECDSA signature by Hermes nodes"},
    {ED25519_OPERATION_NAME, PROPERTIES, signature_ed25519, "Ed25519 signature by Hermes nodes"},
    {0},
};

static const OSSL_ALGORITHM ciphers[] = {
    {RSA_OPERATION_NAME, PROPERTIES, cipher_rsa, "RSA decryption by Hermes nodes"},
    {0},
};

static const OSSL_ALGORITHM *query_operation(void *provider, int operation, int *no_cache)
{
    (void)provider;
    *no_cache = 0;
    switch (operation) {
    case OSSL_OP_DECODER:
        return decoders;
    case OSSL_OP_ENCODER:
        return encoders;
    case OSSL_OP_KEYMGMT:
        return key_managers;
    case OSSL_OP_SIGNATURE:
        return signatures;
    case OSSL_OP_ASYM_CIPHER:
        return ciphers;
    default:
        return NULL;
    }
}

static const OSSL_PARAM *gettable_params(void *provider)
{
    static const OSSL_PARAM gettable[] = {
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, NULL, 0),
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_VERSION, NULL, 0),
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_BUILDINFO, NULL, 0),
        OSSL_PARAM_int(OSSL_PROV_PARAM_STATUS, NULL),
        OSSL_PARAM_END,
    };
    (void)provider;
    return gettable;
}

static bool answer_text(OSSL_PARAM params[], const char *name, const char *text)
{
    OSSL_PARAM *param = OSSL_PARAM_locate(params, name);
    return param == NULL || OSSL_PARAM_set_utf8_ptr(param, text);
}

static int get_params(void *provider, OSSL_PARAM params[])
{
    OSSL_PARAM *status = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_STATUS);
    (void)provider;
    return answer_text(params, OSSL_PROV_PARAM_NAME, "Hermes") &&
           answer_text(params, OSSL_PROV_PARAM_VERSION, HERMES_VERSION) &&
           answer_text(params, OSSL_PROV_PARAM_BUILDINFO,
                       HERMES_VERSION " for OpenSSL " OPENSSL_VERSION_STR) &&
           (status == NULL || OSSL_PARAM_set_int(status, 1));
}

static void teardown(void *context)
{
    struct provider *provider = context;
    host_cache_free(&provider->cache);
    free(provider);
}

static const OSSL_DISPATCH provider_functions[] = {
    DISPATCH(PROVIDER_QUERY_OPERATION, query_operation),
    DISPATCH(PROVIDER_GETTABLE_PARAMS, gettable_params),
    DISPATCH(PROVIDER_GET_PARAMS, get_params),
    DISPATCH(PROVIDER_GET_REASON_STRINGS, errors_reasons),
    DISPATCH(PROVIDER_TEARDOWN, teardown),
    DISPATCH_END,
};

static bool take_core_functions(struct provider *provider, const OSSL_DISPATCH *core)
{
    OSSL_FUNC_core_get_params_fn *get_settings = NULL;
    for (; core->function_id != 0; core++) {
        switch (core->function_id) {
        case OSSL_FUNC_CORE_GET_PARAMS:
            get_settings = OSSL_FUNC_core_get_params(core);
            break;
        case OSSL_FUNC_CORE_NEW_ERROR:
            provider->new_error = OSSL_FUNC_core_new_error(core);
            break;
        case OSSL_FUNC_CORE_SET_ERROR_DEBUG:
            provider->set_error_debug = OSSL_FUNC_core_set_error_debug(core);
            break;
        case OSSL_FUNC_CORE_VSET_ERROR:
            provider->vset_error = OSSL_FUNC_core_vset_error(core);
            break;
        case OSSL_FUNC_BIO_READ_EX:
            provider->bio_read = OSSL_FUNC_BIO_read_ex(core);
            break;
        case OSSL_FUNC_BIO_WRITE_EX:
            provider->bio_write = OSSL_FUNC_BIO_write_ex(core);
            break;
        default:
            break;
        }
    }
    settings_read(provider, get_settings);
    return provider->new_error != NULL && provider->set_error_debug != NULL &&
           provider->vset_error != NULL && provider->bio_read != NULL &&
           provider->bio_write != NULL;
}

__attribute__((visibility("default"))) int OSSL_provider_init(const OSSL_CORE_HANDLE *handle,
                                                              const OSSL_DISPATCH *in,
                                                              const OSSL_DISPATCH **out,
                                                              void **provctx)
{
    struct provider *provider = malloc(sizeof(*provider));
    if (provider == NULL)
        return 0;
    *provider = (struct provider){.handle = handle};
    host_cache_init(&provider->cache, handle, in);

    bool ok = take_core_functions(provider, in);
    if (ok) {
        /* This cannot wait, because some hosts first see a key after they have entered a chroot. */
        struct host_call call;
        call_begin(&call, provider);
        ok = call_end(&call, crypto_init_in_host(&call.err));
    }
    if (!ok) {
        free(provider);
        return 0;
    }
    *out = provider_functions;
    *provctx = provider;
    return 1;
}
