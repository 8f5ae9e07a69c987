/*
 * Tells a request for a legacy key (EVP_PKEY_get0_RSA and its kin) from other exports.
 *
 * Many callers use that key without checking for NULL, and most want only its public numbers. So
 * it must not be refused, although OpenSSL asks for it as for the private key. Only the callback
 * differs. We learn which one it is by asking for the legacy form of a public key of our own.
 */
#pragma once

#include "provider/key.h"

/* Called for each export of a key that has no private part. */
void legacy_note_export(OSSL_CALLBACK *callback);
/* False if it cannot tell, as in a host with another libcrypto. */
bool legacy_is_asking(const struct provider_key *key, OSSL_CALLBACK *callback);
