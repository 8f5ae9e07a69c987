#include "crypto/ed25519/verify.h"

#include "crypto/context.h"

#include <openssl/evp.h>

enum combined ed25519_verify(EVP_PKEY *key, struct span message, struct span signature)
{
    enum combined verdict = COMBINED_NO_MEMORY;
    EVP_MD_CTX *state = key != NULL ? EVP_MD_CTX_new() : NULL;
    if (state != NULL &&
        EVP_DigestVerifyInit_ex(state, NULL, NULL, crypto_context(), NULL, key, NULL) == 1) {
        int is_right =
            EVP_DigestVerify(state, signature.data, signature.len, message.data, message.len);
        verdict = is_right == 1 ? COMBINED_OK : COMBINED_WRONG;
    }
    EVP_MD_CTX_free(state);
    return verdict;
}
