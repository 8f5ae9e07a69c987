/* The public half of a key of any family, in the form that the arithmetic needs. */
#pragma once

#include "crypto/ecdsa/curve.h"
#include "crypto/request.h"
#include "crypto/rsa/key.h"

/* These numbers are stored. Only append. */
enum key_family {
    FAMILY_RSA = 1,
    FAMILY_EC = 2,
    FAMILY_ED25519 = 3,
    FAMILY_COUNT, /* the length of a table indexed by family, whose row 0 is empty */
};
#define FAMILY_FIRST FAMILY_RSA

/* The groups in which keys can be generated. These numbers travel. Only append. */
enum group_id {
    GROUP_NONE = 0,
    GROUP_P256 = CURVE_P256,
    GROUP_P384 = CURVE_P384,
    GROUP_P521 = CURVE_P521,
    GROUP_ED25519 = 4,
    GROUP_COUNT,
};

struct public_key {
    enum key_family family;
    struct rsa_key *rsa;
    const struct curve *curve;
    uint8_t point[POINT_MAX_LEN]; /* of an EC or Ed25519 key */
};

/* Appends the encoding of an OpenSSL key's public half. */
MUST_USE bool put_public_key(struct buffer *out, const EVP_PKEY *key, struct error *err);
MUST_USE bool public_key_decode(struct public_key *key, struct span encoded, struct error *err);
void public_key_free(struct public_key *key);
/* Copies what another copy of the same key has cached. */
void public_key_inherit(struct public_key *key, const struct public_key *parent);

/* The family that has this operation. An unknown one goes to the first, which refuses it. */
enum key_family operation_family(enum operation operation);
/* The dealer's test operation: a signature, or a decryption for a client that may not sign. */
struct request public_key_trial_request(const struct public_key *key, bool may_sign);
