/*
 * The unused Ed25519 commitments that came on one link, by key. They end with the link, as the
 * node's nonces do, and so with a fork too. Each is handed out once.
 */
#pragma once

#include "base/table.h"
#include "crypto/ed25519/frost.h"

/* Starts as {0}. */
struct commitments {
    struct table by_key;
};

/* It drops the commitment if the key has too many or memory runs out, which costs a round trip. */
void commitments_add(struct commitments *all, const struct id *key_id,
                     const struct frost_commitment *commitment);
bool commitments_has(const struct commitments *all, const struct id *key_id);
/* The newest, since older ones are likelier to be void. The key must have one. */
struct frost_commitment commitments_take(struct commitments *all, const struct id *key_id);
void commitments_free(struct commitments *all);
