/*
 * One request's use of a key, for service.c. Each key family first takes what it needs while the
 * keyring is locked, and then computes without the lock.
 */
#ifndef HERMES_NODE_SIGNING_SIGNER_H
#define HERMES_NODE_SIGNING_SIGNER_H

#include "crypto/rsa/partial.h"
#include "node/keyring.h"

struct usage {
    const struct use_request *use;
    millis now;
    struct unused_tickets *unused;

    struct record *records[ANSWERS_MAX];
    const struct curve *curve;
    struct buffer secrets[ANSWERS_MAX]; /* shares, or a presignature */
    struct buffer values[ANSWERS_MAX];
    uint8_t x[RSA_MAX_BYTES];
    struct buffer held;
    struct use_reply reply;
    bool must_wait;
    bool wakes_node;
};

struct usage_family {
    bool (*take)(struct usage *usage, struct node_key *key, struct error *err);
    /* It may leave powers to its caller, who does those of several requests together. */
    bool (*compute)(struct usage *usage, struct partial powers[static ANSWERS_MAX], size_t *count,
                    struct error *err);
};

extern const struct usage_family usage_rsa;
extern const struct usage_family usage_ecdsa;

#endif
