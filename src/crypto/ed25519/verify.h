/* Verifying an Ed25519 signature with OpenSSL. */
#pragma once

#include "crypto/request.h"

/* `key` is in crypto_context(). NULL stands for one that there was no memory to make. */
MUST_USE enum combined ed25519_verify(EVP_PKEY *key, struct span message, struct span signature);
