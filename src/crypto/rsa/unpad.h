/*
 * Removing encryption padding. Nothing about the block shows in the time taken or the memory
 * touched, beyond what is returned: whether it was valid, and the length of the message.
 */
#pragma once

#include "base/id.h"

#include <openssl/types.h>

#define TLS_PREMASTER_LEN 48

struct oaep_settings {
    const EVP_MD *hash;
    const EVP_MD *mask_hash;
    struct span label;
};

/* Each appends the message. `block` is as long as the modulus, and is overwritten. */
MUST_USE bool rsa_unpad_oaep(struct buffer *block, const struct oaep_settings *settings,
                             struct buffer *message);
/* PKCS#1 v1.5 that reports bad padding. It is a padding oracle unless the caller hides that. */
MUST_USE bool rsa_unpad_pkcs1(struct buffer *block, struct buffer *message);
/*
 * PKCS#1 v1.5 with implicit rejection: for bad padding it gives a message derived from the secret
 * and the ciphertext (padded to the modulus), the same one as OpenSSL 3.2 and later.
 */
MUST_USE bool rsa_unpad_pkcs1_implicit(struct buffer *block, const struct id *rejection_secret,
                                       struct span ciphertext, struct buffer *message);
/* A TLS premaster secret, or random bytes for bad padding or version. 0 means no alternative. */
MUST_USE bool rsa_unpad_tls(struct buffer *block, unsigned version, unsigned alternative_version,
                            struct buffer *message);
