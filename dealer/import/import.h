/* Reading the private key that an operator wants to split. */
#pragma once

#include "base/error.h"

#include <openssl/types.h>

/*
 * The path "-" is standard input, and `passin` may be NULL. The key is checked, and of a type and
 * size that Hermes takes.
 */
EVP_PKEY *import_key(const char *path, const char *passin, struct error *err);
