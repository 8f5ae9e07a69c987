/*
 * RSA decryption and encryption. As with signatures, a mirror on the public key parses the settings
 * exactly as for an ordinary key. It also encrypts.
 */
#include "crypto/context.h"
#include "crypto/rsa/unpad.h"
#include "provider/algorithms.h"
#include "provider/async.h"
#include "provider/job_resource.h"

#include <openssl/evp.h>
#include <openssl/params.h>
#include <openssl/rsa.h>
#include <stdlib.h>
#include <string.h>

/* From OpenSSL 3.2, which may be the library at run time whatever the headers. */
#define PARAM_IMPLICIT_REJECTION "implicit-rejection"

struct cipher {
    const struct provider *provider;
    struct provider_key *key;
    EVP_PKEY_CTX *mirror;
    unsigned implicit_rejection;
    struct job_resource resource;
};

struct cipher_settings {
    int padding;
    char hash[HASH_NAME_SIZE];
    char mask_hash[HASH_NAME_SIZE];
    unsigned tls_version;
    unsigned tls_alternative_version;
};

static void cipher_empty(void *context)
{
    struct cipher *cipher = context;
    EVP_PKEY_CTX_free(cipher->mirror);
    key_release(cipher->key);
    cipher->mirror = NULL;
    cipher->key = NULL;
}

static struct cipher *cipher_allocate(const struct provider *provider)
{
    struct cipher *cipher = calloc(1, sizeof(*cipher));
    if (cipher == NULL)
        return NULL;
    cipher->provider = provider;
    job_resource_track(&cipher->resource, cipher_empty, cipher);
    return cipher;
}

static void *cipher_new(void *provider)
{
    host_cache_repair(provider, NULL); /* OpenSSL does not tell a cipher its query */
    return cipher_allocate(provider);
}

static void cipher_free(void *context)
{
    struct cipher *cipher = context;
    if (cipher == NULL)
        return;
    job_resource_untrack(&cipher->resource);
    cipher_empty(cipher);
    free(cipher);
}

static void *cipher_duplicate(void *context)
{
    const struct cipher *original = context;
    struct cipher *copy = cipher_allocate(original->provider);
    if (copy == NULL || original->key == NULL)
        return copy;
    copy->key = key_retain(original->key);
    copy->implicit_rejection = original->implicit_rejection;
    copy->mirror = EVP_PKEY_CTX_dup(original->mirror);
    if (copy->mirror != NULL)
        return copy;
    cipher_free(copy);
    return NULL;
}

static int set_params(void *context, const OSSL_PARAM params[])
{
    struct cipher *cipher = context;
    const OSSL_PARAM *implicit = OSSL_PARAM_locate_const(params, PARAM_IMPLICIT_REJECTION);
    return params == NULL ||
           (cipher->mirror != NULL && EVP_PKEY_CTX_set_params(cipher->mirror, params) > 0 &&
            (implicit == NULL || OSSL_PARAM_get_uint(implicit, &cipher->implicit_rejection)));
}

static int get_params(void *context, OSSL_PARAM params[])
{
    const struct cipher *cipher = context;
    OSSL_PARAM *implicit = OSSL_PARAM_locate(params, PARAM_IMPLICIT_REJECTION);
    return cipher->mirror != NULL && EVP_PKEY_CTX_get_params(cipher->mirror, params) > 0 &&
           (implicit == NULL || OSSL_PARAM_set_uint(implicit, cipher->implicit_rejection));
}

static int begin(struct cipher *cipher, struct provider_key *key, mirror_init *init)
{
    EVP_PKEY_CTX *mirror = key_mirror(cipher->provider, key, init);
    if (mirror == NULL)
        return 0;
    key_retain(key);
    cipher_empty(cipher);
    cipher->key = key;
    cipher->mirror = mirror;
    cipher->implicit_rejection = 1;
    return 1;
}

static int encrypt_init(void *context, void *key, const OSSL_PARAM params[])
{
    return begin(context, key, EVP_PKEY_encrypt_init) && set_params(context, params);
}

static int decrypt_init(void *context, void *key, const OSSL_PARAM params[])
{
    return begin(context, key, EVP_PKEY_decrypt_init) && set_params(context, params);
}

static int encrypt_message(void *context, unsigned char *out, size_t *out_len, size_t room,
                           const unsigned char *in, size_t in_len)
{
    const struct cipher *cipher = context;
    *out_len = room;
    return EVP_PKEY_encrypt(cipher->mirror, out, out_len, in, in_len) > 0;
}

static bool read_settings(EVP_PKEY_CTX *mirror, struct cipher_settings *settings, struct error *err)
{
    OSSL_PARAM params[] = {
        OSSL_PARAM_int(OSSL_ASYM_CIPHER_PARAM_PAD_MODE, &settings->padding),
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST, settings->hash,
                               HASH_NAME_SIZE - 1),
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_MGF1_DIGEST, settings->mask_hash,
                               HASH_NAME_SIZE - 1),
        OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_CLIENT_VERSION, &settings->tls_version),
        OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_NEGOTIATED_VERSION,
                        &settings->tls_alternative_version),
        OSSL_PARAM_END,
    };
    return EVP_PKEY_CTX_get_params(mirror, params) > 0 ||
           FAIL_OPENSSL(err, "report the decryption settings");
}

static bool unpad_oaep(const struct cipher *cipher, const struct cipher_settings *settings,
                       struct buffer *block, struct buffer *message)
{
    const char *name = settings->hash[0] != '\0' ? settings->hash : "SHA1";
    uint8_t *label = NULL;
    int label_len = EVP_PKEY_CTX_get0_rsa_oaep_label(cipher->mirror, &label);
    EVP_MD *hash = EVP_MD_fetch(crypto_context(), name, NULL);
    EVP_MD *mask_hash = EVP_MD_fetch(
        crypto_context(), settings->mask_hash[0] != '\0' ? settings->mask_hash : name, NULL);
    const struct oaep_settings oaep = {hash, mask_hash, {label, (size_t)label_len}};
    bool ok = label_len >= 0 && hash != NULL && mask_hash != NULL &&
              rsa_unpad_oaep(block, &oaep, message);
    EVP_MD_free(hash);
    EVP_MD_free(mask_hash);
    return ok;
}

static bool unpad(const struct cipher *cipher, const struct cipher_settings *settings,
                  struct span ciphertext, struct buffer *block, struct buffer *message)
{
    const struct id *secret = &combiner_grant(cipher->key->combiner)->rejection_secret;
    switch (settings->padding) {
    case RSA_PKCS1_OAEP_PADDING:
        return unpad_oaep(cipher, settings, block, message);
    case RSA_PKCS1_WITH_TLS_PADDING:
        return rsa_unpad_tls(block, settings->tls_version, settings->tls_alternative_version,
                             message);
    case RSA_PKCS1_PADDING:
        return cipher->implicit_rejection != 0
                   ? rsa_unpad_pkcs1_implicit(block, secret, ciphertext, message)
                   : rsa_unpad_pkcs1(block, message);
    default:
        put_span(message, buffer_span(block));
        return !message->failed;
    }
}

/* Like OpenSSL, it takes a ciphertext that has lost its leading zeros. */
static bool open_ciphertext(const struct cipher *cipher, const struct cipher_settings *settings,
                            struct span in, struct buffer *message, struct error *err)
{
    size_t len = combiner_public_key(cipher->key->combiner)->rsa->len;
    if (in.len > len)
        return FAIL(err, ERROR_ARGUMENT, "the ciphertext has %zu bytes, and the modulus only %zu",
                    in.len, len);
    uint8_t padded[RSA_MAX_BYTES] = {0};
    struct buffer block = {0};
    if (in.len > 0)
        memcpy(padded + len - in.len, in.data, in.len);
    const struct request request = {.operation = OPERATION_DECRYPT, .input = {padded, len}};
    bool ok = async_perform(cipher->key, &request, &block, err) &&
              (unpad(cipher, settings, request.input, &block, message) ||
               FAIL(err, ERROR_PADDING, "the ciphertext is not for this key and these settings"));
    buffer_free(&block);
    return ok;
}

/* The room is judged by the longest message, since the actual length is a secret until the end. */
static bool check_request(const struct cipher *cipher, const struct cipher_settings *settings,
                          size_t needed, size_t room, struct error *err)
{
    int padding = settings->padding;
    if (cipher->key->combiner == NULL)
        return FAIL(err, ERROR_ARGUMENT, "a public key cannot decrypt");
    if (padding != RSA_PKCS1_PADDING && padding != RSA_PKCS1_OAEP_PADDING &&
        padding != RSA_PKCS1_WITH_TLS_PADDING && padding != RSA_NO_PADDING)
        return FAIL(err, ERROR_UNSUPPORTED, "padding mode %d is not for decryption", padding);
    if (padding == RSA_PKCS1_WITH_TLS_PADDING && settings->tls_version == 0)
        return FAIL(err, ERROR_ARGUMENT, "the TLS client version is not set");
    return room >= needed ||
           FAIL(err, ERROR_ARGUMENT, "the message may need %zu bytes, and the buffer has %zu",
                needed, room);
}

static int decrypt_message(void *context, unsigned char *out, size_t *out_len, size_t room,
                           const unsigned char *in, size_t in_len)
{
    const struct cipher *cipher = context;
    struct cipher_settings settings = {0};
    struct buffer message = {0};
    struct host_call call;
    if (cipher->key == NULL)
        return 0;
    call_begin(&call, cipher->provider);
    bool ok = read_settings(cipher->mirror, &settings, &call.err);
    size_t needed = settings.padding == RSA_PKCS1_WITH_TLS_PADDING
                        ? TLS_PREMASTER_LEN
                        : (size_t)EVP_PKEY_get_size(cipher->key->public_half);
    ok = ok && (out == NULL || (check_request(cipher, &settings, needed, room, &call.err) &&
                                open_ciphertext(cipher, &settings, (struct span){in, in_len},
                                                &message, &call.err)));
    if (ok && out != NULL && message.len > 0)
        memcpy(out, message.data, message.len);
    if (ok)
        *out_len = out != NULL ? message.len : needed;
    buffer_free(&message);
    return call_end(&call, ok);
}

#define CIPHER_SETTINGS                                                                            \
    OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_PAD_MODE, NULL, 0),                              \
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST, NULL, 0),                       \
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_MGF1_DIGEST, NULL, 0),                       \
        OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_CLIENT_VERSION, NULL),                          \
        OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_NEGOTIATED_VERSION, NULL),                      \
        OSSL_PARAM_uint(PARAM_IMPLICIT_REJECTION, NULL)

static const OSSL_PARAM *settable_params(void *context, void *provider)
{
    static const OSSL_PARAM settable[] = {
        CIPHER_SETTINGS,
        OSSL_PARAM_octet_string(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, NULL, 0),
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST_PROPS, NULL, 0),
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_MGF1_DIGEST_PROPS, NULL, 0),
        OSSL_PARAM_END,
    };
    (void)context;
    (void)provider;
    return settable;
}

static const OSSL_PARAM *gettable_params(void *context, void *provider)
{
    static const OSSL_PARAM gettable[] = {
        CIPHER_SETTINGS,
        OSSL_PARAM_octet_ptr(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, NULL, 0),
        OSSL_PARAM_END,
    };
    (void)context;
    (void)provider;
    return gettable;
}

const OSSL_DISPATCH cipher_rsa[] = {
    DISPATCH(ASYM_CIPHER_NEWCTX, cipher_new),
    DISPATCH(ASYM_CIPHER_FREECTX, cipher_free),
    DISPATCH(ASYM_CIPHER_DUPCTX, cipher_duplicate),
    DISPATCH(ASYM_CIPHER_ENCRYPT_INIT, encrypt_init),
    DISPATCH(ASYM_CIPHER_ENCRYPT, encrypt_message),
    DISPATCH(ASYM_CIPHER_DECRYPT_INIT, decrypt_init),
    DISPATCH(ASYM_CIPHER_DECRYPT, decrypt_message),
    DISPATCH(ASYM_CIPHER_SET_CTX_PARAMS, set_params),
    DISPATCH(ASYM_CIPHER_GET_CTX_PARAMS, get_params),
    DISPATCH(ASYM_CIPHER_SETTABLE_CTX_PARAMS, settable_params),
    DISPATCH(ASYM_CIPHER_GETTABLE_CTX_PARAMS, gettable_params),
    DISPATCH_END,
};
