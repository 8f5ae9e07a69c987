/* Encryption with libsodium, for the daemon and the dealer. hermes.so links none of it. */
#pragma once

#include "crypto/identity.h"

#define BOX_OVERHEAD 48
#define AEAD_OVERHEAD 40

/* The functions here call it. It makes libsodium take its randomness from random_bytes. */
MUST_USE bool sodium_ready(void);

/* X25519 keys. Any 32 random bytes are a secret one. */
MUST_USE bool box_public_key(const struct id *secret, struct id *public_key);
MUST_USE bool box_public_key_of_pin(const struct id *pin, struct id *public_key);
MUST_USE bool box_secret_of_identity(const struct identity *identity, struct id *secret);

/* Sealed boxes. Each of the following appends its result, and nothing on failure. */
MUST_USE bool box_seal(const struct id *public_key, struct span plain, struct buffer *out);
MUST_USE bool box_open(const struct id *secret, struct span sealed, struct buffer *out);

/* XChaCha20-Poly1305, with a random nonce in front. `context` is authenticated but not stored. */
MUST_USE bool aead_seal(const struct id *key, struct span context, struct span plain,
                        struct buffer *out);
MUST_USE bool aead_open(const struct id *key, struct span context, struct span sealed,
                        struct buffer *out);
