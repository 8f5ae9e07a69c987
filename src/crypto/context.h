/* Hermes's own OpenSSL library context, which no openssl.cnf and no host program can change. */
#pragma once

#include "base/error.h"

#include <openssl/types.h>

/*
 * Call before anything else in this library, and before any chroot. It may be called again.
 * The context is never freed: OpenSSL 3.0 crashes a thread that outlives a context it has used.
 */
MUST_USE bool crypto_init(struct error *err);
/* The same for the provider: it changes nothing that the rest of the process uses. */
MUST_USE bool crypto_init_in_host(struct error *err);
OSSL_LIB_CTX *crypto_context(void);

#define FAIL_OPENSSL(err, what) FAIL(err, ERROR_INTERNAL, "OpenSSL failed to %s", what)
