/* Finds the one private key in a file of any format, by its contents. */
#ifndef HERMES_DEALER_IMPORT_FIND_KEY_H
#define HERMES_DEALER_IMPORT_FIND_KEY_H

#include "dealer/import/passphrase.h"

#include <openssl/types.h>

/* The key may be of any type. Without one it returns NULL, and says what the file holds. */
EVP_PKEY *find_key(struct span file, struct passphrase *passphrase, struct error *err);

#endif
