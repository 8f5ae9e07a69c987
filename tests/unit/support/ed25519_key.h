/* Ed25519 keys, signatures with all shares in one place, and points that must be refused. */
#pragma once

#include "crypto/ed25519/frost.h"
#include "support/shared_key.h"

#define SMALL_ORDER_POINTS 8

struct test_key ed25519_key_generate(void);

/* One signature in the making. It points into itself, so it must stay where it is. */
struct test_signing {
    struct frost_package package;
    struct frost_commitment entries[MAX_NODES];
    struct frost_nonce nonces[NODE_SLOTS];
    struct frost_answer answers[NODE_SLOTS];
};

void test_signing_commit(struct test_signing *signing, const struct shared_key *shared,
                         node_set signers, struct span message);
bool test_signing_answer(struct test_signing *signing, const struct shared_key *shared,
                         unsigned signer);
/* Whether the answers make a signature, which OpenSSL must then accept too. */
bool test_signing_combines(const struct test_signing *signing, const struct shared_key *shared);

/* Adds n times a point of order 8. */
void add_small_order_point(uint8_t point[static ED25519_LEN], unsigned n);
