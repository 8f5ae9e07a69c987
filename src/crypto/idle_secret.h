/*
 * A secret that is idle, encrypted in ordinary memory so that it takes none of the scarce secret
 * kind. The key is the process's own, and lives in the heap of the thread that first seals.
 */
#ifndef HERMES_CRYPTO_IDLE_SECRET_H
#define HERMES_CRYPTO_IDLE_SECRET_H

#include "base/buffer.h"
#include "base/error.h"

/* Starts as {0}. Free `ciphertext` when done. */
struct idle_secret {
    uint64_t nonce;
    struct buffer ciphertext;
};

MUST_USE bool idle_secret_set(struct idle_secret *sealed, struct span secret);
/* Appends the secret. */
void put_idle_secret(struct buffer *out, const struct idle_secret *sealed);

#endif
