/* The public half of a key of any family, in the form that the arithmetic needs. */
#ifndef HERMES_CRYPTO_PUBLIC_KEY_H
#define HERMES_CRYPTO_PUBLIC_KEY_H

#include "hermes/crypto/rsa.h"

/* These numbers are stored. Only append. */
enum key_family {
    FAMILY_RSA = 1,
};

struct public_key {
    enum key_family family;
    struct rsa_key *rsa;
};

/* Appends the encoding of an OpenSSL key's public half. */
MUST_USE bool put_public_key(struct buffer *out, const EVP_PKEY *key, struct error *err);
MUST_USE bool public_key_decode(struct public_key *key, struct span encoded, struct error *err);
void public_key_free(struct public_key *key);

#endif
