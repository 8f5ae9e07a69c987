/* The key derivation of OpenSSH's private key files, which OpenSSL lacks. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

MUST_USE bool bcrypt_pbkdf(const char *passphrase, struct span salt, uint32_t rounds, uint8_t *out,
                           size_t len, struct error *err);
