/* Reading X.509 certificates, in DER or in PEM however untidy. */
#pragma once

#include "config/key_entry.h"

#include <openssl/x509.h>

/* The first in the file. */
X509 *certificate_load(const char *path, struct error *err);
bool certificate_is_for(const X509 *certificate, const EVP_PKEY *key);
/*
 * All in the file, each once, with the key's own moved to the front. NULL if that one is missing
 * or any is damaged. Free them with certificates_free.
 */
STACK_OF(X509) *
    certificates_load(const char *path, const struct key_entry *key, struct error *err);
void certificates_free(STACK_OF(X509) * certificates);
