/* Finds the one private key in a file of any format, by its contents. */
#pragma once

#include "dealer/import/passphrase.h"

#include <openssl/types.h>

/* The key may be of any type. Without one it returns NULL, and says what the file holds. */
EVP_PKEY *find_key(struct span file, struct passphrase *passphrase, struct error *err);
