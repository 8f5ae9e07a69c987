/* Takes a private number out of an OpenSSL key, at a width that does not depend on its value. */
#ifndef HERMES_CRYPTO_PRIVATE_NUMBER_H
#define HERMES_CRYPTO_PRIVATE_NUMBER_H

#include "base/error.h"

#include <openssl/types.h>
#include <stddef.h>
#include <stdint.h>

/* Writes `len` big-endian bytes. False if the key has no such number, or a longer one. */
MUST_USE bool private_number(const EVP_PKEY *key, const char *name, uint8_t *out, size_t len);

#endif
