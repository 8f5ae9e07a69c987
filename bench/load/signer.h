/* Signing a SHA-256 digest through OpenSSL, with an ordinary key or a key file. RSA uses PSS.
 * Ed25519 takes the digest as its message. */
#ifndef BENCH_SIGNER_H
#define BENCH_SIGNER_H

#include <openssl/evp.h>
#include <stdbool.h>
#include <stdint.h>

struct signer {
    EVP_PKEY_CTX *context;
    EVP_MD_CTX *message_context; /* instead, for Ed25519 */
    uint64_t digest[4];
    unsigned char signature[1024];
    size_t len;
};

EVP_PKEY *key_load(const char *path);
struct signer *signer_new(EVP_PKEY *key);
/* Each call signs another digest. */
bool signer_sign(void *signer);
/* Whether the last signature verifies under this key. */
bool signer_was_right(const struct signer *signer, EVP_PKEY *key);
void signer_free(struct signer *signer);

#endif
