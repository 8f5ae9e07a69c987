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
