/* OpenSSH's private key file, as its PROTOCOL.key describes it. */
#pragma once

#include "dealer/import/passphrase.h"

#include <openssl/types.h>

/* Both take the bytes that the file's base64 stands for. */
bool openssh_is_key_file(struct span bytes);
EVP_PKEY *openssh_read(struct span bytes, struct passphrase *passphrase, struct error *err);
