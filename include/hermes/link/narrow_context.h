/* The library context in which links make their TLS handshakes. */
#ifndef HERMES_LINK_NARROW_CONTEXT_H
#define HERMES_LINK_NARROW_CONTEXT_H

#include <openssl/types.h>

/*
 * It has the algorithms of crypto_context(), but no key type other than Ed25519 and X25519. It
 * lasts as long as the process. NULL if OpenSSL could not make it.
 */
OSSL_LIB_CTX *narrow_context(void);

#endif
