/* The library context in which links make their TLS handshakes. */
#pragma once

#include <openssl/types.h>

/*
 * Before OpenSSL 3.2 it has the algorithms of crypto_context(), but no key type other than Ed25519
 * and X25519; later it is crypto_context(). It lasts as long as the process. NULL on failure.
 */
OSSL_LIB_CTX *narrow_context(void);
