/* The hashes that a request may name, and Hermes's own domain-separated hash. */
#pragma once

#include "base/id.h"

#include <openssl/types.h>

#define DIGEST_MAX 64

/* These numbers travel in requests. Only append. */
enum hash {
    HASH_NONE = 0, /* the caller's bytes, with no DigestInfo */
    HASH_SHA1 = 1,
    HASH_SHA224 = 2,
    HASH_SHA256 = 3,
    HASH_SHA384 = 4,
    HASH_SHA512 = 5,
    HASH_SHA512_224 = 6,
    HASH_SHA512_256 = 7,
    HASH_SHA3_224 = 8,
    HASH_SHA3_256 = 9,
    HASH_SHA3_384 = 10,
    HASH_SHA3_512 = 11,
    HASH_MD5_SHA1 = 12, /* TLS 1.0 and 1.1 */
    HASH_COUNT
};

/* For crypto_init. */
MUST_USE bool hash_fetch_all(void);
/* NULL for HASH_NONE and for numbers outside the list. */
const EVP_MD *hash_md(enum hash hash);
/* Takes any name that OpenSSL has for it. HASH_NONE if it is not in the list. */
enum hash hash_by_name(const char *name);

/* The digest of the parts, one after the other. */
MUST_USE bool hash_parts(const EVP_MD *md, const struct span *parts, size_t count, uint8_t *out);
/* SHA-256(domain, a zero byte, data). */
MUST_USE bool hash_in_domain(const char *domain, struct span data, struct id *out);
/* XORs MGF1(seed) of RFC 8017 into `target`. */
MUST_USE bool hash_mask(const EVP_MD *md, struct span seed, uint8_t *target, size_t len);
