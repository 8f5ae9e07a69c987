/* A role's static Ed25519 key. Its public half is the pin. */
#pragma once

#include "base/id.h"

#include <openssl/types.h>

#define SIGNATURE_LEN 64
#define SEAL_OVERHEAD 8

struct identity {
    uint8_t seed[32]; /* secret */
    struct id pin;
};

MUST_USE bool identity_generate(struct identity *identity, struct error *err);
/* Computes the pin of the seed. */
MUST_USE bool identity_derive_pin(struct identity *identity);
/* The caller frees the key. */
EVP_PKEY *identity_key(const struct identity *identity);

/* Signs a hash from hash_in_domain, so the signature is never valid in a TLS handshake. */
MUST_USE bool identity_sign(const struct identity *identity, const struct id *hash,
                            uint8_t signature[static SIGNATURE_LEN]);
MUST_USE bool identity_verify(const struct id *pin, const struct id *hash,
                              const uint8_t signature[static SIGNATURE_LEN]);

/* AES key wrap (RFC 3394) of a 32-byte secret, under a key that only this identity derives. */
MUST_USE bool identity_seal(const struct identity *identity, const struct id *secret,
                            struct buffer *sealed);
MUST_USE bool identity_unseal(const struct identity *identity, struct span sealed,
                              struct id *secret);
/* That key, which the first policy keeps for later admins, and identity_unseal with it. */
MUST_USE bool identity_wrapping_key(const struct identity *identity, struct id *key);
MUST_USE bool wrapping_key_unseal(const struct id *key, struct span sealed, struct id *secret);
