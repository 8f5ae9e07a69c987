/*
 * A secret that is not in use, kept encrypted in ordinary memory because secret memory is scarce.
 * The process has one key for this, in the secret heap of the first thread that needs it.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Starts as {0}. Free `ciphertext` when done. */
struct idle_secret {
    uint64_t nonce;
    struct buffer ciphertext;
};

MUST_USE bool idle_secret_set(struct idle_secret *idle, struct span secret);
/* Appends the secret. */
void put_idle_secret(struct buffer *out, const struct idle_secret *idle);

#define IDLE_KEY_LEN 32

/*
 * For rows that are read one at a time, under a key of their own that dies with them. It encrypts
 * or decrypts row `number`. Like the above it has no tag. `out` may be the input.
 */
void idle_row_cipher(const uint8_t own_key[static IDLE_KEY_LEN], uint64_t number, struct span in,
                     uint8_t *out);
