/*
 * Keeps the host's ordinary keys with its ordinary provider.
 *
 * To start an operation, OpenSSL fetches our keymgmt from this provider, and caches it under the
 * key type's name and the operation's property query. Unless another was cached there first, every
 * later fetch with that query gets ours, whatever the properties say, and the host cannot generate
 * or import ordinary keys. Each library context has such a cache.
 */
#pragma once

#include <openssl/core_dispatch.h>

#define HOST_QUERIES_MAX 8

struct host_cache {
    OSSL_LIB_CTX *library; /* that activated us; NULL if it belongs to another libcrypto */
    _Atomic(char *) queries[HOST_QUERIES_MAX]; /* those that needed a repair */
};

struct provider;

void host_cache_init(struct host_cache *cache, const OSSL_CORE_HANDLE *handle,
                     const OSSL_DISPATCH *core);
void host_cache_free(struct host_cache *cache);

/* Before an operation: caches the ordinary keymgmt for the empty query. */
void host_cache_fill(OSSL_LIB_CTX *library, const char *type_name);
/* Once it has begun, which is when we learn its query: takes ours out if it came first. */
void host_cache_repair(struct provider *provider, const char *query);
