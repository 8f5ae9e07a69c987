/* The calls that concern engines are all deprecated. */
#undef OPENSSL_NO_DEPRECATED
#define OPENSSL_SUPPRESS_DEPRECATED

#include "crypto/openssl_random.h"

#include "crypto/random.h"

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/provider.h>
#include <openssl/rand.h>

#define NAME "hermes-kernel"
#define STRENGTH 256
#define REQUEST_MAX ((size_t)1 << 20)

/* An instance holds nothing, but OpenSSL takes NULL for a failure. */
static void *new_instance(void *provider, void *parent, const OSSL_DISPATCH *parent_functions)
{
    static char instance;
    (void)provider;
    (void)parent;
    (void)parent_functions;
    return &instance;
}

static void do_nothing(void *instance)
{
    (void)instance;
}

static int succeed(void *instance)
{
    (void)instance;
    return 1;
}

static int instantiate(void *instance, unsigned strength, int prediction_resistance,
                       const unsigned char *label, size_t label_len, const OSSL_PARAM params[])
{
    (void)instance;
    (void)prediction_resistance;
    (void)label;
    (void)label_len;
    (void)params;
    return strength <= STRENGTH;
}

static int generate(void *instance, unsigned char *out, size_t len, unsigned strength,
                    int prediction_resistance, const unsigned char *extra, size_t extra_len)
{
    (void)instance;
    (void)prediction_resistance;
    (void)extra;
    (void)extra_len;
    return strength <= STRENGTH && random_from_kernel(out, len);
}

static int get_params(void *instance, OSSL_PARAM params[])
{
    OSSL_PARAM *state = OSSL_PARAM_locate(params, OSSL_RAND_PARAM_STATE);
    OSSL_PARAM *strength = OSSL_PARAM_locate(params, OSSL_RAND_PARAM_STRENGTH);
    OSSL_PARAM *most = OSSL_PARAM_locate(params, OSSL_RAND_PARAM_MAX_REQUEST);
    (void)instance;
    return (state == NULL || OSSL_PARAM_set_int(state, EVP_RAND_STATE_READY)) &&
           (strength == NULL || OSSL_PARAM_set_uint(strength, STRENGTH)) &&
           (most == NULL || OSSL_PARAM_set_size_t(most, REQUEST_MAX));
}

static const OSSL_ALGORITHM *query_operation(void *provider, int operation, int *no_cache)
{
    static const OSSL_DISPATCH functions[] = {
        {OSSL_FUNC_RAND_NEWCTX, (void (*)(void))new_instance},
        {OSSL_FUNC_RAND_FREECTX, (void (*)(void))do_nothing},
        {OSSL_FUNC_RAND_INSTANTIATE, (void (*)(void))instantiate},
        {OSSL_FUNC_RAND_UNINSTANTIATE, (void (*)(void))succeed},
        {OSSL_FUNC_RAND_GENERATE, (void (*)(void))generate},
        {OSSL_FUNC_RAND_ENABLE_LOCKING, (void (*)(void))succeed},
        {OSSL_FUNC_RAND_LOCK, (void (*)(void))succeed},
        {OSSL_FUNC_RAND_UNLOCK, (void (*)(void))do_nothing},
        {OSSL_FUNC_RAND_GET_CTX_PARAMS, (void (*)(void))get_params},
        {0, NULL},
    };
    static const OSSL_ALGORITHM generators[] = {
        {NAME, "provider=" NAME, functions, "The getrandom system call"},
        {NULL, NULL, NULL, NULL},
    };
    (void)provider;
    *no_cache = 0;
    return operation == OSSL_OP_RAND ? generators : NULL;
}

static int start_provider(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *in,
                          const OSSL_DISPATCH **out, void **provider)
{
    static const OSSL_DISPATCH functions[] = {
        {OSSL_FUNC_PROVIDER_QUERY_OPERATION, (void (*)(void))query_operation},
        {0, NULL},
    };
    (void)core;
    (void)in;
    *out = functions;
    *provider = NULL;
    return 1;
}

OSSL_PROVIDER *openssl_random_attach(OSSL_LIB_CTX *library)
{
    bool ok = OSSL_PROVIDER_add_builtin(library, NAME, start_provider) &&
              RAND_set_seed_source_type(library, NAME, NULL) &&
              RAND_set_DRBG_type(library, NAME, NULL, NULL, NULL);
    return ok ? OSSL_PROVIDER_load(library, NAME) : NULL;
}

/* OpenSSL looks for a default engine only while no method has been chosen. */
bool openssl_random_exclude_engines(void)
{
#if defined(OPENSSL_NO_ENGINE) || defined(OPENSSL_NO_DEPRECATED_3_0)
    return true;
#else
    return RAND_set_rand_method(RAND_OpenSSL()) == 1;
#endif
}
