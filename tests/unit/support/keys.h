/* RSA keys, with OpenSSL's own results to compare against. */
#pragma once

#include "crypto/scheme.h"

/* The smallest size that OpenSSL generates. It keeps exhaustive tests quick. */
#define SMALL_BITS 512

struct test_key {
    EVP_PKEY *secret;
    struct buffer encoded;
    struct public_key public_key;
};

struct test_key test_key_generate(unsigned bits, unsigned primes, unsigned exponent);
/* Takes over `secret`. */
struct test_key test_key_of(EVP_PKEY *secret);
void test_key_free(struct test_key *key);

/* Appends a random value below n. */
void put_random_residue(struct buffer *out, const struct test_key *key);
/* Appends x^d, as OpenSSL computes it. */
void put_openssl_root(struct buffer *out, const struct test_key *key, struct span x);

/* A node's answer, as the service makes it. */
bool rsa_partial(const struct rsa_key *key, struct span share, struct span x, struct buffer *answer,
                 struct error *err);
