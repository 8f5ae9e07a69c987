/* What differs between types of key. Each type is one row of the table in public_key.c. */
#pragma once

#include "base/reader.h"
#include "crypto/scheme.h"

/* hermes.so links all of this, so the arithmetic on shares belongs in struct share_ops. */
struct key_family_ops {
    const char *openssl_names[2];
    int min_bits, max_bits; /* of a key that the dealer imports */
    uint32_t operations;    /* a bit for each enum operation */

    /* The encoding that follows the family's number. */
    bool (*encode)(struct buffer *out, const EVP_PKEY *key, struct error *err);
    bool (*decode)(struct public_key *key, struct reader *in, struct error *err);
    /* The form that TLS wants. NULL if that is the form in which the key was imported. */
    EVP_PKEY *(*to_openssl)(const struct public_key *key);
    /* NULL if a key caches nothing. */
    void (*inherit)(struct public_key *key, const struct public_key *parent);
    /* NULL unless the key is shared in a group of prime order. */
    enum group_id (*group)(const struct public_key *key);

    /* A family with `group` also takes NULL, for a key that is still to be generated. */
    const struct scheme *(*choose)(const struct public_key *key, unsigned nodes, unsigned threshold,
                                   struct error *err);
    /* The work of one commitment, as a multiple of that for RSA-2048. NULL counts as 1. */
    size_t (*commitment_cost)(const struct public_key *key);
    struct request (*trial_request)(const struct public_key *key, bool may_sign);
};

extern const struct key_family_ops key_family_rsa;
extern const struct key_family_ops key_family_ec;
extern const struct key_family_ops key_family_ed25519;

const struct key_family_ops *key_family_of(enum key_family family);

/* For `encode`: one of the key's numbers, in `len` bytes, or as a blob if `len` is 0. */
MUST_USE bool put_key_number(struct buffer *out, const EVP_PKEY *key, const char *name, size_t len,
                             struct error *err);
