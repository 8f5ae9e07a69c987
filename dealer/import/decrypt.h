/* Opens the encrypted containers that private keys come in, whatever their cipher's age. */
#ifndef HERMES_DEALER_IMPORT_DECRYPT_H
#define HERMES_DEALER_IMPORT_DECRYPT_H

#include "dealer/import/passphrase.h"

#include <openssl/types.h>

/* Set the first three fields and leave the rest zero. */
struct unwrapper {
    struct passphrase *passphrase;
    /* Gets the DER of each private key inside. */
    bool (*take)(void *context, struct span der, struct error *err);
    void *context;

    OSSL_LIB_CTX *library;
    OSSL_LIB_CTX *previous_default;
    OSSL_PROVIDER *providers[3];
};

/* Between these two calls, this thread's default library context has the legacy ciphers. */
MUST_USE bool unwrapper_open(struct unwrapper *unwrapper, struct error *err);
void unwrapper_close(struct unwrapper *unwrapper);

/* True for an encrypted PKCS#8 key and for a PKCS#12 file. */
bool unwrap_is_container(struct span der);
MUST_USE bool unwrap_container(struct unwrapper *unwrapper, struct span der, struct error *err);
/* A PEM block with a DEK-Info header. */
MUST_USE bool unwrap_traditional(struct unwrapper *unwrapper, const char *dek_info, struct span der,
                                 struct error *err);

#endif
