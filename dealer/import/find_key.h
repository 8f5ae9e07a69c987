/* Finds the one private key in a file of any format, by its contents. */
#ifndef HERMES_DEALER_IMPORT_FIND_KEY_H
#define HERMES_DEALER_IMPORT_FIND_KEY_H

#include "dealer/import/passphrase.h"

#include <openssl/types.h>

/* The key may be of any type. Otherwise NULL, with what the file holds instead. */
EVP_PKEY *key_search(struct span file, struct passphrase *passphrase, struct error *err);

#endif
