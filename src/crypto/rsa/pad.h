/*
 * The signature encodings of RFC 8017. Nodes build them, so a client that may only sign cannot
 * choose the value that is raised to d. See docs/protocols.md, "Requests".
 */
#pragma once

#include "crypto/rsa/key.h"

/* Writes the value whose e-th root the request asks for: key->len bytes. */
MUST_USE bool rsa_pad(const struct rsa_key *key, const struct request *request, uint8_t *x,
                      struct error *err);
/* The PKCS#1 v1.5 request that signs these bytes. It names their hash if they are a DigestInfo. */
struct request rsa_request_of_digest_info(struct span info);

enum rsa_value {
    RSA_VALUE_ORDINARY,
    RSA_VALUE_OWN_ROOT, /* 0, 1 or n - 1 */
    RSA_VALUE_TOO_LARGE,
};

/* For a public value of key->len bytes. */
enum rsa_value rsa_classify_var(const struct rsa_key *key, struct span x);
/* The longest PSS salt that fits beside a digest of this length. */
size_t rsa_max_salt(const struct rsa_key *key, size_t digest_len);

/* A node refuses 0, 1 and n - 1: they are their own roots, so no honest combiner sends them. */
MUST_USE bool rsa_check_input_var(const struct rsa_key *key, struct span x, struct error *err);
