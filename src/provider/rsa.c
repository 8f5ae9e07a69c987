/* The RSA key types: from OpenSSL's signature settings to a request for the nodes. */
#include "crypto/context.h"
#include "crypto/random.h"
#include "crypto/rsa/pad.h"
#include "provider/algorithms.h"
#include "provider/async.h"

#include <openssl/evp.h>
#include <openssl/params.h>
#include <openssl/rsa.h>

/* The default from OpenSSL 3.1 on, which may be the library at run time whatever the headers. */
#ifndef RSA_PSS_SALTLEN_AUTO_DIGEST_MAX
#define RSA_PSS_SALTLEN_AUTO_DIGEST_MAX (-4)
#endif

struct rsa_settings {
    int padding;
    int salt_len; /* or one of the negative RSA_PSS_SALTLEN rules */
    char hash[HASH_NAME_SIZE];
    char mask_hash[HASH_NAME_SIZE];
};

static bool read_settings(EVP_PKEY_CTX *mirror, struct rsa_settings *settings, struct error *err)
{
    OSSL_PARAM params[] = {
        OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_PAD_MODE, &settings->padding),
        OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, &settings->salt_len),
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, settings->hash, HASH_NAME_SIZE - 1),
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_MGF1_DIGEST, settings->mask_hash,
                               HASH_NAME_SIZE - 1),
        OSSL_PARAM_END,
    };
    return EVP_PKEY_CTX_get_params(mirror, params) > 0 ||
           FAIL_OPENSSL(err, "report the signature settings");
}

/* An empty name is no hash. */
static bool find_hash(const char *name, enum hash *hash, struct error *err)
{
    *hash = hash_by_name(name);
    return *hash != HASH_NONE || name[0] == '\0' ||
           FAIL(err, ERROR_UNSUPPORTED, "the nodes do not sign with %s; use a SHA-2 or SHA-3 hash",
                name);
}

static size_t salt_len_by_rule(int rule, size_t digest_len, size_t longest)
{
    switch (rule) {
    case RSA_PSS_SALTLEN_DIGEST:
        return digest_len;
    case RSA_PSS_SALTLEN_AUTO:
    case RSA_PSS_SALTLEN_MAX:
        return longest;
    case RSA_PSS_SALTLEN_AUTO_DIGEST_MAX:
        return digest_len < longest ? digest_len : longest;
    default:
        return (size_t)rule;
    }
}

static bool draw_salt(const struct provider_key *key, int rule, size_t shortest,
                      uint8_t salt[static RSA_MAX_BYTES], struct request *request,
                      struct error *err)
{
    size_t longest = rsa_max_salt(combiner_public_key(key->combiner)->rsa, request->input.len);
    size_t len = salt_len_by_rule(rule, request->input.len, longest);
    if (len < shortest || len > longest)
        return FAIL(err, ERROR_ARGUMENT,
                    "with this key and hash the salt must have %zu to %zu bytes, not %zu", shortest,
                    longest, len);
    request->salt = (struct span){salt, len};
    return random_bytes(salt, len) || FAIL_RANDOM(err);
}

static bool sign(struct provider_key *key, size_t shortest_salt, EVP_PKEY_CTX *mirror,
                 struct span digest, struct buffer *signature, struct error *err)
{
    uint8_t salt[RSA_MAX_BYTES];
    struct rsa_settings settings = {0};
    struct request request = {.operation = OPERATION_SIGN_PKCS1, .input = digest};
    if (!read_settings(mirror, &settings, err) || !find_hash(settings.hash, &request.hash, err))
        return false;

    if (settings.padding == RSA_PKCS1_PSS_PADDING) {
        request.operation = OPERATION_SIGN_PSS;
        if (!find_hash(settings.mask_hash, &request.mask_hash, err) ||
            !draw_salt(key, settings.salt_len, shortest_salt, salt, &request, err))
            return false;
    } else if (settings.padding != RSA_PKCS1_PADDING) {
        return FAIL(err, ERROR_UNSUPPORTED, "the nodes sign only with PKCS#1 v1.5 or PSS padding");
    }
    return async_perform(key, &request, signature, err);
}

bool sign_rsa(struct provider_key *key, EVP_PKEY_CTX *mirror, struct span digest,
              struct buffer *signature, struct error *err)
{
    return sign(key, 0, mirror, digest, signature, err);
}

/* An RSA-PSS key may demand a shortest salt. */
bool sign_rsa_pss(struct provider_key *key, EVP_PKEY_CTX *mirror, struct span digest,
                  struct buffer *signature, struct error *err)
{
    int len = 0;
    bool demands = EVP_PKEY_get_int_param(key->public_half, OSSL_PKEY_PARAM_RSA_PSS_SALTLEN, &len);
    return sign(key, demands && len > 0 ? (size_t)len : 0, mirror, digest, signature, err);
}
