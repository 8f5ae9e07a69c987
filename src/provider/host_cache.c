#include "provider/host_cache.h"

#include "provider/algorithms.h"

#include <openssl/evp.h>
#include <openssl/provider.h>
#include <stdlib.h>
#include <string.h>

#define TYPE_NAME(type, aliases, name, ...) name,
static const char *const type_names[] = {KEY_TYPES(TYPE_NAME)};

void host_cache_init(struct host_cache *cache, const OSSL_CORE_HANDLE *handle,
                     const OSSL_DISPATCH *core)
{
    OSSL_FUNC_core_get_libctx_fn *get_library = NULL;
    bool is_our_libcrypto = false;
    for (; core->function_id != 0; core++) {
        if (core->function_id == OSSL_FUNC_CORE_GET_LIBCTX)
            get_library = OSSL_FUNC_core_get_libctx(core);
        /* The core passes this function as it is, so its address tells the libraries apart. */
        if (core->function_id == OSSL_FUNC_CRYPTO_SECURE_ALLOCATED)
            is_our_libcrypto = OSSL_FUNC_CRYPTO_secure_allocated(core) == CRYPTO_secure_allocated;
    }
    if (!is_our_libcrypto || get_library == NULL)
        return;
    /* The core hands on the NULL by which a host names the default context. */
    OSSL_LIB_CTX *library = (OSSL_LIB_CTX *)get_library(handle);
    cache->library = library != NULL ? library : OSSL_LIB_CTX_get0_global_default();
}

void host_cache_free(struct host_cache *cache)
{
    for (size_t i = 0; i < HOST_QUERIES_MAX; i++)
        free(atomic_load(&cache->queries[i]));
}

void host_cache_fill(OSSL_LIB_CTX *library, const char *type_name)
{
    struct host_call call;
    call_begin(&call, NULL);
    EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(library, type_name, NULL));
    (void)call_end(&call, true);
}

static bool fetches_ours(const struct provider *provider, const char *type_name, const char *query)
{
    EVP_KEYMGMT *found = EVP_KEYMGMT_fetch(provider->cache.library, type_name, query);
    bool ours = found != NULL &&
                OSSL_PROVIDER_get0_provider_ctx(EVP_KEYMGMT_get0_provider(found)) == provider;
    EVP_KEYMGMT_free(found);
    return ours;
}

/* A leading space leaves the query's meaning alone, but gives it its own place in the cache. */
static bool query_prefers_ours(const struct provider *provider, const char *type_name,
                               const char *query)
{
    size_t size = strlen(query) + 2;
    char *respelt = malloc(size);
    if (respelt == NULL)
        return true;
    respelt[0] = ' ';
    memcpy(respelt + 1, query, size - 1);
    bool ours = fetches_ours(provider, type_name, respelt);
    free(respelt);
    return ours;
}

static bool is_wrong(const struct provider *provider, const char *query)
{
    for (size_t i = 0; i < COUNT_OF(type_names); i++) {
        if (fetches_ours(provider, type_names[i], query) &&
            !query_prefers_ours(provider, type_names[i], query))
            return true;
    }
    return false;
}

/* Otherwise two queries that take turns would each undo the other's repair. */
static void remember(struct host_cache *cache, const char *query)
{
    char *copy = strdup(query);
    for (size_t i = 0; copy != NULL && i < HOST_QUERIES_MAX; i++) {
        char *present = NULL;
        if (atomic_compare_exchange_strong(&cache->queries[i], &present, copy))
            return; // NOLINT(clang-analyzer-unix.Malloc): the cache owns the copy
        if (strcmp(present, query) == 0)
            break;
    }
    free(copy);
}

static void fill_every_type(const struct host_cache *cache, const char *query)
{
    for (size_t i = 0; query != NULL && i < COUNT_OF(type_names); i++)
        EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(cache->library, type_names[i], query));
}

/* OpenSSL empties the cache when it activates a provider, and "null" is one that offers nothing. */
static void empty(const struct host_cache *cache)
{
    OSSL_PROVIDER *nothing = OSSL_PROVIDER_try_load(cache->library, "null", 1);
    if (nothing != NULL)
        (void)OSSL_PROVIDER_unload(nothing);
}

void host_cache_repair(struct provider *provider, const char *query)
{
    struct host_cache *cache = &provider->cache;
    struct host_call call;
    if (cache->library == NULL)
        return;
    if (query == NULL)
        query = "";
    call_begin(&call, NULL);
    if (is_wrong(provider, query)) {
        remember(cache, query);
        empty(cache);
        fill_every_type(cache, query);
        fill_every_type(cache, "");
        for (size_t i = 0; i < HOST_QUERIES_MAX; i++)
            fill_every_type(cache, atomic_load(&cache->queries[i]));
    }
    (void)call_end(&call, true);
}
