/* Opens the encrypted containers that private keys come in, including those with old ciphers. */
#pragma once

#include "dealer/import/passphrase.h"

#include <openssl/types.h>

/* Set the first three fields and leave the rest zero. */
struct decryptor {
    struct passphrase *passphrase;
    /* Gets the DER of each private key inside. */
    bool (*take)(void *context, struct span der, struct error *err);
    void *context;

    OSSL_LIB_CTX *library;
    OSSL_LIB_CTX *previous_default;
    OSSL_PROVIDER *providers[3];
};

/* Between these two calls, this thread's default library context has the legacy ciphers. */
MUST_USE bool decryptor_open(struct decryptor *decryptor, struct error *err);
void decryptor_close(struct decryptor *decryptor);

/* True for an encrypted PKCS#8 key and for a PKCS#12 file. */
bool decrypt_is_container(struct span der);
MUST_USE bool decrypt_container(struct decryptor *decryptor, struct span der, struct error *err);
/* A PEM block with a DEK-Info header. */
MUST_USE bool decrypt_traditional(struct decryptor *decryptor, const char *dek_info,
                                  struct span der, struct error *err);
