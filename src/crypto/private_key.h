/* Making an OpenSSL private key from its numbers. */
#pragma once

#include "base/buffer.h"

#include <openssl/types.h>

/* From both halves, with OpenSSL's name of the type. NULL on failure. */
EVP_PKEY *private_key_import(const char *type, OSSL_PARAM *params);

/*
 * The public key of this SubjectPublicKeyInfo, with its type and any RSA-PSS restrictions, and the
 * private numbers. Those must be secure BIGNUMs, so that their copies are wiped. NULL on failure.
 */
EVP_PKEY *private_key_assemble(struct span spki, OSSL_PARAM_BLD *numbers);
