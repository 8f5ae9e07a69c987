/* A public key as X.509 has it: the DER of a SubjectPublicKeyInfo. */
#pragma once

#include "crypto/public_key.h"

/* The key in crypto_context(), or NULL. The caller frees it. */
EVP_PKEY *spki_to_openssl(struct span der);
