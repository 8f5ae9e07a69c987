/* Loads hermes-pkcs11.so and uses one token, as a program would. */
#pragma once

#include "base/error.h"

#include <openssl/types.h>

/* Prints what it finds. */
MUST_USE bool pkcs11_try(const char *module, const char *label, const EVP_PKEY *public_key,
                         bool may_sign, struct error *err);
