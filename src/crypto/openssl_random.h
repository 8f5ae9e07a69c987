/* Makes OpenSSL take each random byte from the kernel, in place of a generator with a state. */
#pragma once

#include "base/error.h"

#include <openssl/types.h>

/*
 * For a library context that has drawn nothing yet. Returns the provider that it loaded, or NULL.
 * Unload that before freeing the context.
 */
OSSL_PROVIDER *openssl_random_attach(OSSL_LIB_CTX *library);

/*
 * An engine that openssl.cnf makes the default generator would serve every library context. This
 * disables it for the whole process, so the provider must not call it.
 */
MUST_USE bool openssl_random_exclude_engines(void);
