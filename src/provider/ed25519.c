/* The Ed25519 key type. It signs the whole message in one call, and has no settings to mirror. */
#include "crypto/ed25519/verify.h"
#include "provider/algorithms.h"
#include "provider/async.h"
#include "provider/signature.h"

#include <openssl/evp.h>
#include <openssl/params.h>
#include <strings.h>

/* From OpenSSL 3.2 and 3.4, which may be the library at run time whatever the headers. */
#define PARAM_INSTANCE "instance"
#define PARAM_CONTEXT_STRING "context-string"
#ifndef OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT
#define OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT 27
#define OSSL_FUNC_SIGNATURE_VERIFY_MESSAGE_INIT 30
#endif

bool sign_ed25519(struct provider_key *key, EVP_PKEY_CTX *mirror, struct span message,
                  struct buffer *signature, struct error *err)
{
    (void)mirror;
    const struct request request = {.operation = OPERATION_SIGN_ED25519, .input = message};
    return async_perform(key, &request, signature, err);
}

static bool names_plain_ed25519(const OSSL_PARAM *instance)
{
    char name[16];
    char *at = name;
    return OSSL_PARAM_get_utf8_string(instance, &at, sizeof(name)) &&
           strcasecmp(name, "Ed25519") == 0;
}

static int set_params(void *context, const OSSL_PARAM params[])
{
    const struct signature *signature = context;
    const OSSL_PARAM *instance = OSSL_PARAM_locate_const(params, PARAM_INSTANCE);
    const OSSL_PARAM *context_string = OSSL_PARAM_locate_const(params, PARAM_CONTEXT_STRING);
    if (instance != NULL && !names_plain_ed25519(instance))
        return REFUSE(signature->provider, ERROR_UNSUPPORTED,
                      "the nodes sign only the instance Ed25519, not Ed25519ph or Ed25519ctx");
    if (context_string != NULL && context_string->data_size > 0)
        return REFUSE(signature->provider, ERROR_UNSUPPORTED,
                      "the nodes sign only plain Ed25519, which has no context string");
    return 1;
}

static const OSSL_PARAM *settable_params(void *context, void *provider)
{
    static const OSSL_PARAM settable[] = {
        OSSL_PARAM_utf8_string(PARAM_INSTANCE, NULL, 0),
        OSSL_PARAM_octet_string(PARAM_CONTEXT_STRING, NULL, 0),
        OSSL_PARAM_END,
    };
    (void)context;
    (void)provider;
    return settable;
}

static int get_params(void *context, OSSL_PARAM params[])
{
    /* RFC 8410: the OID 1.3.101.112, without parameters. */
    static const uint8_t identifier[] = {0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70};
    OSSL_PARAM *param = OSSL_PARAM_locate(params, OSSL_SIGNATURE_PARAM_ALGORITHM_ID);
    (void)context;
    return param == NULL || OSSL_PARAM_set_octet_string(param, identifier, sizeof(identifier));
}

static const OSSL_PARAM *gettable_params(void *context, void *provider)
{
    static const OSSL_PARAM gettable[] = {
        OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, NULL, 0),
        OSSL_PARAM_END,
    };
    (void)context;
    (void)provider;
    return gettable;
}

static int message_init(void *context, void *key, const OSSL_PARAM params[])
{
    return signature_begin(context, key, NULL) && set_params(context, params);
}

static int digest_init(void *context, const char *hash_name, void *key, const OSSL_PARAM params[])
{
    const struct signature *signature = context;
    if (hash_name != NULL && hash_name[0] != '\0')
        return REFUSE(signature->provider, ERROR_ARGUMENT,
                      "Ed25519 signs the message itself, not its %s digest; name no hash",
                      hash_name);
    return message_init(context, key, params);
}

/* OpenSSL 3.0 wants this wherever there is a function that signs or verifies. */
static int refuse_digest(void *context, void *key, const OSSL_PARAM params[])
{
    const struct signature *signature = context;
    (void)key;
    (void)params;
    return REFUSE(signature->provider, ERROR_UNSUPPORTED,
                  "Ed25519 signs the message itself, not a digest; use EVP_DigestSign, or "
                  "'openssl pkeyutl -rawin'");
}

static int refuse_part(void *context, const unsigned char *part, size_t len)
{
    const struct signature *signature = context;
    (void)part;
    (void)len;
    return REFUSE(signature->provider, ERROR_UNSUPPORTED,
                  "Ed25519 takes the whole message in one call; use EVP_DigestSign, or 'openssl "
                  "pkeyutl -rawin'");
}

/* OpenSSL 3.0 calls this without looking whether it is there. */
/* NOLINTNEXTLINE(readability-non-const-parameter): OpenSSL's signature */
static int refuse_last_part(void *context, unsigned char *out, size_t *out_len, size_t room)
{
    (void)out_len;
    return refuse_part(context, out, room);
}

static int verify(void *context, const unsigned char *claim, size_t claim_len,
                  const unsigned char *message, size_t message_len)
{
    const struct signature *signature = context;
    return signature->key != NULL &&
           ed25519_verify(signature->key->public_half, (struct span){message, message_len},
                          (struct span){claim, claim_len}) == COMBINED_OK;
}

const OSSL_DISPATCH signature_ed25519[] = {
    DISPATCH(SIGNATURE_NEWCTX, signature_new),
    DISPATCH(SIGNATURE_FREECTX, signature_free),
    DISPATCH(SIGNATURE_DUPCTX, signature_duplicate),
    DISPATCH(SIGNATURE_DIGEST_SIGN_INIT, digest_init),
    DISPATCH(SIGNATURE_DIGEST_SIGN, signature_sign),
    DISPATCH(SIGNATURE_DIGEST_SIGN_UPDATE, refuse_part),
    DISPATCH(SIGNATURE_DIGEST_SIGN_FINAL, refuse_last_part),
    DISPATCH(SIGNATURE_DIGEST_VERIFY_INIT, digest_init),
    DISPATCH(SIGNATURE_DIGEST_VERIFY, verify),
    DISPATCH(SIGNATURE_DIGEST_VERIFY_UPDATE, refuse_part),
    DISPATCH(SIGNATURE_DIGEST_VERIFY_FINAL, refuse_part),
    DISPATCH(SIGNATURE_SIGN_INIT, refuse_digest),
    DISPATCH(SIGNATURE_SIGN_MESSAGE_INIT, message_init),
    DISPATCH(SIGNATURE_SIGN, signature_sign),
    DISPATCH(SIGNATURE_VERIFY_INIT, refuse_digest),
    DISPATCH(SIGNATURE_VERIFY_MESSAGE_INIT, message_init),
    DISPATCH(SIGNATURE_VERIFY, verify),
    DISPATCH(SIGNATURE_SET_CTX_PARAMS, set_params),
    DISPATCH(SIGNATURE_SETTABLE_CTX_PARAMS, settable_params),
    DISPATCH(SIGNATURE_GET_CTX_PARAMS, get_params),
    DISPATCH(SIGNATURE_GETTABLE_CTX_PARAMS, gettable_params),
    DISPATCH_END,
};
