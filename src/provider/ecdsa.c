/* The EC key type: from OpenSSL's signature settings to a request for the nodes. */
#include "crypto/context.h"
#include "provider/algorithms.h"
#include "provider/async.h"

#include <openssl/evp.h>

bool sign_ec(struct provider_key *key, EVP_PKEY_CTX *mirror, struct span digest,
             struct buffer *signature, struct error *err)
{
    size_t digest_len = 0;
    unsigned nonce_type = 0;
    OSSL_PARAM settings[] = {
        OSSL_PARAM_size_t(OSSL_SIGNATURE_PARAM_DIGEST_SIZE, &digest_len),
        OSSL_PARAM_uint(PARAM_NONCE_TYPE, &nonce_type),
        OSSL_PARAM_END,
    };
    if (EVP_PKEY_CTX_get_params(mirror, settings) <= 0)
        return FAIL_OPENSSL(err, "report the signature settings");
    if (nonce_type != 0)
        return FAIL(err, ERROR_UNSUPPORTED,
                    "a deterministic nonce needs the whole key; use a random one");
    if (digest_len != 0 && digest.len != digest_len)
        return FAIL(err, ERROR_ARGUMENT, "the digest has %zu bytes, and its hash gives %zu",
                    digest.len, digest_len);
    const struct request request = {.operation = OPERATION_SIGN_ECDSA, .input = digest};
    return async_perform(key, &request, signature, err);
}
