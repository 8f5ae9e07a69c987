/* The numbers of a key as OpenSSH writes them: draft-miller-ssh-agent, "Adding keys". */
#pragma once

#include "base/reader.h"

#include <openssl/types.h>

/* From a public key. Refuses a type that Hermes cannot split, and says why. */
MUST_USE bool openssh_check_type(struct span public_key, struct error *err);
/* Whether the private key repeats this public key. */
bool openssh_is_pair(struct span public_key, struct span private_key);
/* Reads a type's name and its private key. NULL if that is damaged. */
EVP_PKEY *openssh_get_key(struct reader *in);
