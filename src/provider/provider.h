/* One activation of hermes.so, and how it reports to the program that hosts it. */
#pragma once

#include "hermes/combiner.h"
#include "provider/host_cache.h"

#include <openssl/core_dispatch.h>

/* The host's libcrypto need not be the one that we link, so its objects go through these calls. */
struct provider {
    const OSSL_CORE_HANDLE *handle;
    OSSL_FUNC_core_new_error_fn *new_error;
    OSSL_FUNC_core_set_error_debug_fn *set_error_debug;
    OSSL_FUNC_core_vset_error_fn *vset_error;
    OSSL_FUNC_BIO_read_ex_fn *bio_read;
    OSSL_FUNC_BIO_write_ex_fn *bio_write;
    struct host_cache cache;
    struct combiner_options options;
    /* OpenSSL hides a provider's failure to start, so this is reported when a key is loaded. */
    struct error bad_setting;
};

/* Sets `options` and `bad_setting`. */
void settings_read(struct provider *provider, OSSL_FUNC_core_get_params_fn *get_params);

/* A row of an OSSL_DISPATCH table. */
/* clang-format off */
#define DISPATCH(name, function) {OSSL_FUNC_##name, (void (*)(void))(function)}
#define DISPATCH_END {0, NULL}
/* clang-format on */

/*
 * Brackets work done for the host. Servers drop a connection if they find an error queued after a
 * success, so call_end removes whatever the work queued, restores errno, and only then reports
 * `err` if the work failed. It returns `ok` as OpenSSL's 1 or 0. Work that cannot fail needs no
 * provider.
 */
struct host_call {
    const struct provider *provider;
    int host_errno;
    struct error err;
};

void call_begin(struct host_call *call, const struct provider *provider);
int call_end_at(struct host_call *call, bool ok, const char *file, int line, const char *function);
#define call_end(call, ok) call_end_at(call, ok, __FILE__, __LINE__, __func__)

/* Queues an error outside a call. It is 0, for `return REFUSE(provider, code, ...);`. */
#define REFUSE(provider, ...)                                                                      \
    (errors_raise_at(provider, __FILE__, __LINE__, __func__, __VA_ARGS__), 0)
void errors_raise_at(const struct provider *provider, const char *file, int line,
                     const char *function, enum error_code code, const char *format, ...)
    PRINTF_LIKE(6, 7);

/* A string for each error code. */
const OSSL_ITEM *errors_reasons(void *provider);
