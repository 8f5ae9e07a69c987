/*
 * The Ed25519 nonces that a node has committed to and not used. Each belongs to one link and one
 * key. It ends when a request names it, its link closes, its key stages an epoch or is deleted, or
 * it is the oldest of a full pool. All calls need the keyring's lock.
 */
#pragma once

#include "base/table.h"
#include "crypto/ed25519/frost.h"
#include "crypto/idle_secret.h"

#include <sys/queue.h>

/* One for each of 1,000 keys, and as many again for requests that overlap. */
#define NONCES_PER_LINK_MAX 2048
/* About 20 MiB. */
#define NONCES_MAX 65536

struct pooled_nonce;
TAILQ_HEAD(nonce_queue, pooled_nonce);

struct nonce_pools {
    struct table by_link;
    struct nonce_queue all; /* oldest first */
    size_t count;
};

/* One key's. Starts as {0} but for `pools`. */
struct key_nonces {
    struct nonce_pools *pools;
    LIST_HEAD(, pooled_nonce) list;
    uint64_t voidings;
};

void nonce_pools_init(struct nonce_pools *pools);
/* Takes over the secret, even on failure. */
MUST_USE bool nonces_add(struct key_nonces *key, uint64_t link,
                         const struct frost_commitment *commitment, struct idle_secret *secret);
/*
 * Removes the nonce whose D this is, if there is one. Appends it to `secret`, and is true, only if
 * E is the same too.
 */
MUST_USE bool nonces_take(struct key_nonces *key, uint64_t link,
                          const struct frost_commitment *commitment, struct buffer *secret);
void nonces_void(struct key_nonces *key);
void nonces_forget_link(struct nonce_pools *pools, uint64_t link);
