#include "signer.h"

#include "timing.h"

#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <stdlib.h>

EVP_PKEY *key_load(const char *path)
{
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *key = file != NULL ? PEM_read_bio_PrivateKey(file, NULL, NULL, NULL) : NULL;
    REQUIRE(key != NULL, "cannot load a key; does OPENSSL_CONF activate the provider?");
    BIO_free(file);
    return key;
}

static EVP_PKEY_CTX *context_new(EVP_PKEY *key, int (*init)(EVP_PKEY_CTX *))
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    REQUIRE(context != NULL && init(context) > 0 &&
                EVP_PKEY_CTX_set_signature_md(context, EVP_sha256()) > 0,
            "cannot use the key with SHA-256");
    REQUIRE(!EVP_PKEY_is_a(key, "RSA") ||
                (EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) > 0 &&
                 EVP_PKEY_CTX_set_rsa_pss_saltlen(context, RSA_PSS_SALTLEN_DIGEST) > 0),
            "cannot use the key with PSS");
    return context;
}

static EVP_MD_CTX *message_context_new(EVP_PKEY *key, __typeof__(EVP_DigestSignInit) *init)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    REQUIRE(context != NULL && init(context, NULL, NULL, NULL, key) > 0, "cannot use the key");
    return context;
}

struct signer *signer_new(EVP_PKEY *key)
{
    struct signer *signer = calloc(1, sizeof(*signer));
    REQUIRE(signer != NULL, "out of memory");
    if (EVP_PKEY_is_a(key, "ED25519"))
        signer->message_context = message_context_new(key, EVP_DigestSignInit);
    else
        signer->context = context_new(key, EVP_PKEY_sign_init);
    return signer;
}

static bool sign_once(struct signer *self)
{
    const unsigned char *input = (const unsigned char *)self->digest;
    size_t len = sizeof(self->digest);
    if (self->context != NULL)
        return EVP_PKEY_sign(self->context, self->signature, &self->len, input, len) > 0;
    /* From OpenSSL 3.2 a context that has signed must be initialized again. It keeps its key. */
    return EVP_DigestSignInit(self->message_context, NULL, NULL, NULL, NULL) > 0 &&
           EVP_DigestSign(self->message_context, self->signature, &self->len, input, len) > 0;
}

bool signer_sign(void *signer)
{
    struct signer *self = signer;
    self->digest[0]++;
    self->len = sizeof(self->signature);
    if (!sign_once(self))
        self->len = 0;
    return self->len > 0;
}

static bool message_was_right(const struct signer *signer, EVP_PKEY *key)
{
    EVP_MD_CTX *context = message_context_new(key, EVP_DigestVerifyInit);
    int verdict = EVP_DigestVerify(context, signer->signature, signer->len,
                                   (const unsigned char *)signer->digest, sizeof(signer->digest));
    EVP_MD_CTX_free(context);
    return verdict == 1;
}

bool signer_was_right(const struct signer *signer, EVP_PKEY *key)
{
    if (signer->message_context != NULL)
        return message_was_right(signer, key);
    EVP_PKEY_CTX *context = context_new(key, EVP_PKEY_verify_init);
    int verdict = EVP_PKEY_verify(context, signer->signature, signer->len,
                                  (const unsigned char *)signer->digest, sizeof(signer->digest));
    EVP_PKEY_CTX_free(context);
    return verdict == 1;
}

void signer_free(struct signer *signer)
{
    EVP_PKEY_CTX_free(signer->context);
    EVP_MD_CTX_free(signer->message_context);
    free(signer);
}
