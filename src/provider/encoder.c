/*
 * Writes the public half of an EC key. OpenSSL's own encoder works on a copy of only the parts that
 * the host selects, and so can lose the point format that was set on the key. These encoders import
 * nothing, so OpenSSL gives them no ordinary key.
 */
#include "provider/algorithms.h"

#include <openssl/encoder.h>
#include <openssl/evp.h>

static void *encoder_new(void *provider)
{
    return provider;
}

static void encoder_free(void *provider)
{
    (void)provider;
}

static int does_selection(void *provider, int selection)
{
    (void)provider;
    return (selection & OSSL_KEYMGMT_SELECT_KEYPAIR) == OSSL_KEYMGMT_SELECT_PUBLIC_KEY;
}

static int write_public_half(const struct provider *provider, const struct provider_key *key,
                             const char *format, OSSL_CORE_BIO *out)
{
    uint8_t *encoded = NULL;
    size_t len = 0;
    size_t written = 0;
    if (!key_require(provider, key))
        return 0;
    OSSL_ENCODER_CTX *encoder = OSSL_ENCODER_CTX_new_for_pkey(key->public_half, EVP_PKEY_PUBLIC_KEY,
                                                              format, "SubjectPublicKeyInfo", NULL);
    int ok = encoder != NULL && OSSL_ENCODER_to_data(encoder, &encoded, &len) &&
             provider->bio_write(out, encoded, len, &written) > 0 && written == len;
    OSSL_ENCODER_CTX_free(encoder);
    OPENSSL_free(encoded);
    return ok;
}

/* OpenSSL does not tell an encoder which format it serves, so each needs its own function. */
#define DEFINE_ENCODER(format)                                                                     \
    static int encode_##format(void *provider, OSSL_CORE_BIO *out, const void *key,                \
                               const OSSL_PARAM abstract[], int selection,                         \
                               OSSL_PASSPHRASE_CALLBACK *ask_passphrase, void *ask_argument)       \
    {                                                                                              \
        (void)selection;                                                                           \
        (void)ask_passphrase;                                                                      \
        (void)ask_argument;                                                                        \
        return write_public_half(provider, abstract == NULL ? key : NULL, #format, out);           \
    }                                                                                              \
    const OSSL_DISPATCH encoder_##format[] = {                                                     \
        DISPATCH(ENCODER_NEWCTX, encoder_new),                                                     \
        DISPATCH(ENCODER_FREECTX, encoder_free),                                                   \
        DISPATCH(ENCODER_DOES_SELECTION, does_selection),                                          \
        DISPATCH(ENCODER_ENCODE, encode_##format),                                                 \
        DISPATCH_END,                                                                              \
    };
DEFINE_ENCODER(der)
DEFINE_ENCODER(pem)
