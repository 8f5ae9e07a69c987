/*
 * Signing and verifying digests. Each operation is mirrored by one on the key's public half in the
 * default provider. The mirror parses the settings, enforces the key's restrictions, writes the
 * AlgorithmIdentifier and verifies, all exactly as for an ordinary key and with the same errors.
 * Only the signature itself comes from the nodes.
 */
#include "provider/signature.h"

#include "crypto/context.h"
#include "provider/algorithms.h"

#include <openssl/evp.h>
#include <openssl/params.h>
#include <stdlib.h>
#include <string.h>

static void signature_empty(void *context)
{
    struct signature *signature = context;
    EVP_MD_CTX_free(signature->message);
    EVP_PKEY_CTX_free(signature->mirror);
    key_release(signature->key);
    signature->message = NULL;
    signature->mirror = NULL;
    signature->key = NULL;
}

static struct signature *signature_allocate(const struct provider *provider)
{
    struct signature *signature = calloc(1, sizeof(*signature));
    if (signature == NULL)
        return NULL;
    signature->provider = provider;
    job_resource_track(&signature->resource, signature_empty, signature);
    return signature;
}

void *signature_new(void *provider, const char *query)
{
    host_cache_repair(provider, query);
    return signature_allocate(provider);
}

void signature_free(void *context)
{
    struct signature *signature = context;
    if (signature == NULL)
        return;
    job_resource_untrack(&signature->resource);
    signature_empty(signature);
    free(signature);
}

void *signature_duplicate(void *context)
{
    const struct signature *original = context;
    struct signature *copy = signature_allocate(original->provider);
    if (copy == NULL || original->key == NULL)
        return copy;
    copy->key = key_retain(original->key);
    copy->mirror = original->mirror != NULL ? EVP_PKEY_CTX_dup(original->mirror) : NULL;
    bool ok = (copy->mirror != NULL) == (original->mirror != NULL);
    if (ok && original->message != NULL) {
        copy->message = EVP_MD_CTX_new();
        ok = copy->message != NULL && EVP_MD_CTX_copy_ex(copy->message, original->message);
    }
    if (ok)
        return copy;
    signature_free(copy);
    return NULL;
}

/* Such a change would make a signature that names one hash and was computed with another. */
static bool changes_running_hash(const struct signature *signature, const OSSL_PARAM params[])
{
    const OSSL_PARAM *digest = OSSL_PARAM_locate_const(params, OSSL_SIGNATURE_PARAM_DIGEST);
    const char *name = NULL;
    return signature->message != NULL && digest != NULL &&
           !(OSSL_PARAM_get_utf8_string_ptr(digest, &name) &&
             EVP_MD_is_a(EVP_MD_CTX_get0_md(signature->message), name));
}

static int set_params(void *context, const OSSL_PARAM params[])
{
    const struct signature *signature = context;
    if (params == NULL)
        return 1;
    if (changes_running_hash(signature, params))
        return REFUSE(signature->provider, ERROR_ARGUMENT,
                      "the hash cannot change once a message has begun");
    return signature->mirror != NULL && EVP_PKEY_CTX_set_params(signature->mirror, params) > 0;
}

static int get_params(void *context, OSSL_PARAM params[])
{
    const struct signature *signature = context;
    return signature->mirror != NULL && EVP_PKEY_CTX_get_params(signature->mirror, params) > 0;
}

int signature_begin(struct signature *signature, struct provider_key *key, mirror_init *init)
{
    if (key == NULL)
        key = signature->key;
    if (!key_require(signature->provider, key))
        return 0;
    EVP_PKEY_CTX *mirror = init != NULL ? key_mirror(signature->provider, key, init) : NULL;
    if (init != NULL && mirror == NULL)
        return 0;
    key_retain(key);
    signature_empty(signature);
    signature->key = key;
    signature->mirror = mirror;
    return 1;
}

static int begin_hashing(struct signature *signature, const EVP_MD *md)
{
    EVP_MD_CTX *message = EVP_MD_CTX_new();
    if (message == NULL || EVP_PKEY_CTX_set_signature_md(signature->mirror, md) <= 0 ||
        !EVP_DigestInit_ex2(message, md, NULL)) {
        EVP_MD_CTX_free(message);
        return 0;
    }
    signature->message = message;
    return 1;
}

/* Without a name, the hash is the same one again. */
static int begin_message(struct signature *signature, const char *hash_name,
                         struct provider_key *key, mirror_init *init)
{
    if (hash_name == NULL && signature->message != NULL)
        hash_name = EVP_MD_get0_name(EVP_MD_CTX_get0_md(signature->message));
    if (hash_name == NULL)
        return REFUSE(signature->provider, ERROR_ARGUMENT, "no hash was named");
    EVP_MD *md = EVP_MD_fetch(crypto_context(), hash_name, NULL);
    if (md == NULL)
        return REFUSE(signature->provider, ERROR_UNSUPPORTED, "the hash %s is unknown", hash_name);
    int ok = signature_begin(signature, key, init) && begin_hashing(signature, md);
    EVP_MD_free(md);
    return ok;
}

static int add_to_message(void *context, const unsigned char *data, size_t len)
{
    const struct signature *signature = context;
    return signature->message != NULL && EVP_DigestUpdate(signature->message, data, len);
}

static int end_message(const struct signature *signature, uint8_t digest[static EVP_MAX_MD_SIZE],
                       unsigned *len)
{
    return signature->message != NULL && EVP_DigestFinal_ex(signature->message, digest, len);
}

static size_t signature_size(const struct provider_key *key)
{
    return (size_t)EVP_PKEY_get_size(key->public_half);
}

static bool ask_nodes(const struct signature *signature, struct span input, size_t room,
                      struct buffer *result, struct error *err)
{
    struct provider_key *key = signature->key;
    if (key->combiner == NULL)
        return FAIL(err, ERROR_ARGUMENT, "a public key cannot sign");
    if (room < signature_size(key))
        return FAIL(err, ERROR_ARGUMENT, "the signature needs %zu bytes, and the buffer has %zu",
                    signature_size(key), room);
    return key->type->sign(key, signature->mirror, input, result, err) &&
           ((!result->failed && result->len <= room) || FAIL_MEMORY(err));
}

int signature_sign(void *context, unsigned char *out, size_t *out_len, size_t room,
                   const unsigned char *input, size_t input_len)
{
    const struct signature *signature = context;
    if (signature->key == NULL)
        return 0;
    if (out == NULL) {
        *out_len = signature_size(signature->key);
        return 1;
    }
    struct buffer result = {0};
    struct host_call call;
    call_begin(&call, signature->provider);
    bool ok = ask_nodes(signature, (struct span){input, input_len}, room, &result, &call.err);
    if (ok) {
        memcpy(out, result.data, result.len);
        *out_len = result.len;
    }
    buffer_free(&result);
    return call_end(&call, ok);
}

static int sign_init(void *context, void *key, const OSSL_PARAM params[])
{
    return signature_begin(context, key, EVP_PKEY_sign_init) && set_params(context, params);
}

static int digest_sign_init(void *context, const char *hash_name, void *key,
                            const OSSL_PARAM params[])
{
    return begin_message(context, hash_name, key, EVP_PKEY_sign_init) &&
           set_params(context, params);
}

static int digest_sign_final(void *context, unsigned char *out, size_t *out_len, size_t room)
{
    uint8_t digest[EVP_MAX_MD_SIZE] = {0};
    unsigned len = 0;
    /* A question about the size must not end the message. */
    return (out == NULL || end_message(context, digest, &len)) &&
           signature_sign(context, out, out_len, room, digest, len);
}

static int verify_init(void *context, void *key, const OSSL_PARAM params[])
{
    return signature_begin(context, key, EVP_PKEY_verify_init) && set_params(context, params);
}

static int verify(void *context, const unsigned char *claim, size_t claim_len,
                  const unsigned char *digest, size_t digest_len)
{
    const struct signature *signature = context;
    return EVP_PKEY_verify(signature->mirror, claim, claim_len, digest, digest_len) == 1;
}

static int digest_verify_init(void *context, const char *hash_name, void *key,
                              const OSSL_PARAM params[])
{
    return begin_message(context, hash_name, key, EVP_PKEY_verify_init) &&
           set_params(context, params);
}

static int digest_verify_final(void *context, const unsigned char *claim, size_t claim_len)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    return end_message(context, digest, &len) && verify(context, claim, claim_len, digest, len);
}

static int recover_init(void *context, void *key, const OSSL_PARAM params[])
{
    return signature_begin(context, key, EVP_PKEY_verify_recover_init) &&
           set_params(context, params);
}

static int recover(void *context, unsigned char *out, size_t *out_len, size_t room,
                   const unsigned char *claim, size_t claim_len)
{
    const struct signature *signature = context;
    *out_len = room;
    return EVP_PKEY_verify_recover(signature->mirror, out, out_len, claim, claim_len) == 1;
}

/* OpenSSL refuses to pass on a setting that these lists do not name. */
#define RSA_SETTINGS                                                                               \
    OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, NULL, 0),                                  \
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PAD_MODE, NULL, 0),                            \
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_MGF1_DIGEST, NULL, 0),                         \
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, NULL, 0)

static const OSSL_PARAM *rsa_settable(void *context, void *provider)
{
    static const OSSL_PARAM settable[] = {
        RSA_SETTINGS,
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PROPERTIES, NULL, 0),
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_MGF1_PROPERTIES, NULL, 0),
        OSSL_PARAM_int("tls-version", NULL), /* from libssl 4.0, whose headers alone name it */
        OSSL_PARAM_END,
    };
    (void)context;
    (void)provider;
    return settable;
}

static const OSSL_PARAM *rsa_gettable(void *context, void *provider)
{
    static const OSSL_PARAM gettable[] = {
        RSA_SETTINGS,
        OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, NULL, 0),
        OSSL_PARAM_END,
    };
    (void)context;
    (void)provider;
    return gettable;
}

static const OSSL_PARAM *ecdsa_settable(void *context, void *provider)
{
    static const OSSL_PARAM settable[] = {
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, NULL, 0),
        OSSL_PARAM_size_t(OSSL_SIGNATURE_PARAM_DIGEST_SIZE, NULL),
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PROPERTIES, NULL, 0),
        OSSL_PARAM_uint(PARAM_NONCE_TYPE, NULL),
        OSSL_PARAM_int("tls-version", NULL),
        OSSL_PARAM_END,
    };
    (void)context;
    (void)provider;
    return settable;
}

static const OSSL_PARAM *ecdsa_gettable(void *context, void *provider)
{
    static const OSSL_PARAM gettable[] = {
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, NULL, 0),
        OSSL_PARAM_size_t(OSSL_SIGNATURE_PARAM_DIGEST_SIZE, NULL),
        OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, NULL, 0),
        OSSL_PARAM_END,
    };
    (void)context;
    (void)provider;
    return gettable;
}

#define COMMON_FUNCTIONS                                                                           \
    DISPATCH(SIGNATURE_NEWCTX, signature_new), DISPATCH(SIGNATURE_FREECTX, signature_free),        \
        DISPATCH(SIGNATURE_DUPCTX, signature_duplicate), DISPATCH(SIGNATURE_SIGN_INIT, sign_init), \
        DISPATCH(SIGNATURE_SIGN, signature_sign),                                                  \
        DISPATCH(SIGNATURE_DIGEST_SIGN_INIT, digest_sign_init),                                    \
        DISPATCH(SIGNATURE_DIGEST_SIGN_UPDATE, add_to_message),                                    \
        DISPATCH(SIGNATURE_DIGEST_SIGN_FINAL, digest_sign_final),                                  \
        DISPATCH(SIGNATURE_VERIFY_INIT, verify_init), DISPATCH(SIGNATURE_VERIFY, verify),          \
        DISPATCH(SIGNATURE_DIGEST_VERIFY_INIT, digest_verify_init),                                \
        DISPATCH(SIGNATURE_DIGEST_VERIFY_UPDATE, add_to_message),                                  \
        DISPATCH(SIGNATURE_DIGEST_VERIFY_FINAL, digest_verify_final),                              \
        DISPATCH(SIGNATURE_SET_CTX_PARAMS, set_params),                                            \
        DISPATCH(SIGNATURE_GET_CTX_PARAMS, get_params)

const OSSL_DISPATCH signature_rsa[] = {
    COMMON_FUNCTIONS,
    DISPATCH(SIGNATURE_VERIFY_RECOVER_INIT, recover_init),
    DISPATCH(SIGNATURE_VERIFY_RECOVER, recover),
    DISPATCH(SIGNATURE_SETTABLE_CTX_PARAMS, rsa_settable),
    DISPATCH(SIGNATURE_GETTABLE_CTX_PARAMS, rsa_gettable),
    DISPATCH_END,
};

const OSSL_DISPATCH signature_ecdsa[] = {
    COMMON_FUNCTIONS,
    DISPATCH(SIGNATURE_SETTABLE_CTX_PARAMS, ecdsa_settable),
    DISPATCH(SIGNATURE_GETTABLE_CTX_PARAMS, ecdsa_gettable),
    DISPATCH_END,
};
