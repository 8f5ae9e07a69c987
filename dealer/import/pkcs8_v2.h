/*
 * An Ed25519 key with its public half, as in RFC 8410, section 10.3. Rust's and Java's libraries
 * write this form, and OpenSSL 3.0 cannot read it.
 */
#pragma once

#include "base/buffer.h"

#include <openssl/types.h>

/* NULL for anything else. The halves are not yet checked against each other. */
EVP_PKEY *pkcs8_v2_read_ed25519(struct span der);
