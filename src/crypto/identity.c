#include "crypto/identity.h"

#include "crypto/context.h"
#include "crypto/ed25519/verify.h"
#include "crypto/hash.h"
#include "crypto/random.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <string.h>

bool identity_generate(struct identity *identity, struct error *err)
{
    return (random_bytes(identity->seed, sizeof(identity->seed)) &&
            identity_derive_pin(identity)) ||
           FAIL_OPENSSL(err, "generate an Ed25519 key");
}

EVP_PKEY *identity_key(const struct identity *identity)
{
    return EVP_PKEY_new_raw_private_key_ex(crypto_context(), "ED25519", NULL, identity->seed,
                                           sizeof(identity->seed));
}

bool identity_derive_pin(struct identity *identity)
{
    EVP_PKEY *key = identity_key(identity);
    size_t len = ID_LEN;
    bool ok = key != NULL && EVP_PKEY_get_raw_public_key(key, identity->pin.bytes, &len) == 1;
    EVP_PKEY_free(key);
    return ok;
}

bool identity_sign(const struct identity *identity, const struct id *hash,
                   uint8_t signature[static SIGNATURE_LEN])
{
    EVP_PKEY *key = identity_key(identity);
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    size_t len = SIGNATURE_LEN;
    bool ok = key != NULL && state != NULL &&
              EVP_DigestSignInit_ex(state, NULL, NULL, crypto_context(), NULL, key, NULL) == 1 &&
              EVP_DigestSign(state, signature, &len, hash->bytes, ID_LEN) == 1;
    EVP_MD_CTX_free(state);
    EVP_PKEY_free(key);
    return ok;
}

bool identity_verify(const struct id *pin, const struct id *hash,
                     const uint8_t signature[static SIGNATURE_LEN])
{
    /* A peer's bad signature must not leave an error for the next SSL_get_error to find. */
    (void)ERR_set_mark();
    EVP_PKEY *key =
        EVP_PKEY_new_raw_public_key_ex(crypto_context(), "ED25519", NULL, pin->bytes, ID_LEN);
    bool ok = ed25519_verify(key, SPAN_OF(hash->bytes), (struct span){signature, SIGNATURE_LEN}) ==
              COMBINED_OK;
    (void)ERR_pop_to_mark();
    EVP_PKEY_free(key);
    return ok;
}

static bool key_wrap(const struct id *key, bool sealing, struct span in, uint8_t *out)
{
    (void)ERR_set_mark();
    EVP_CIPHER *cipher = EVP_CIPHER_fetch(crypto_context(), "AES-256-WRAP", NULL);
    EVP_CIPHER_CTX *state = EVP_CIPHER_CTX_new();
    int len = 0;
    bool ok = cipher != NULL && state != NULL &&
              EVP_CipherInit_ex2(state, cipher, key->bytes, NULL, sealing, NULL) == 1 &&
              EVP_CipherUpdate(state, out, &len, in.data, (int)in.len) == 1 && len > 0;
    (void)ERR_pop_to_mark();
    EVP_CIPHER_CTX_free(state);
    EVP_CIPHER_free(cipher);
    return ok;
}

bool identity_wrapping_key(const struct identity *identity, struct id *key)
{
    return hash_in_domain("hermes seal 1", SPAN_OF(identity->seed), key);
}

bool identity_seal(const struct identity *identity, const struct id *secret, struct buffer *sealed)
{
    struct id key;
    uint8_t *out = buffer_extend(sealed, ID_LEN + SEAL_OVERHEAD);
    bool ok = out != NULL && identity_wrapping_key(identity, &key) &&
              key_wrap(&key, true, SPAN_OF(secret->bytes), out);
    wipe(&key, sizeof(key));
    return ok;
}

bool wrapping_key_unseal(const struct id *key, struct span sealed, struct id *secret)
{
    uint8_t out[ID_LEN + 2 * SEAL_OVERHEAD]; /* OpenSSL wants room for one more block */
    bool ok = sealed.len == ID_LEN + SEAL_OVERHEAD && key_wrap(key, false, sealed, out);
    if (ok)
        memcpy(secret->bytes, out, ID_LEN);
    wipe(out, sizeof(out));
    return ok;
}

bool identity_unseal(const struct identity *identity, struct span sealed, struct id *secret)
{
    struct id key;
    bool ok = identity_wrapping_key(identity, &key) && wrapping_key_unseal(&key, sealed, secret);
    wipe(&key, sizeof(key));
    return ok;
}
