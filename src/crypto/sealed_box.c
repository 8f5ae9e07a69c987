#include "crypto/sealed_box.h"

#include "base/wipe.h"
#include "crypto/random.h"

#include <pthread.h>
#include <sodium.h>

#define NONCE_LEN crypto_aead_xchacha20poly1305_ietf_NPUBBYTES

_Static_assert(BOX_OVERHEAD == crypto_box_SEALBYTES, "a key and a tag");
_Static_assert(AEAD_OVERHEAD == NONCE_LEN + crypto_aead_xchacha20poly1305_ietf_ABYTES,
               "a nonce and a tag");

static bool is_ready;
/* libsodium's generator cannot report a failure, so whoever made it draw looks here. */
static _Thread_local bool draw_failed;

static const char *generator_name(void)
{
    return "hermes";
}

static void draw(void *out, size_t len)
{
    draw_failed |= !random_bytes(out, len);
}

static uint32_t draw_word(void)
{
    uint32_t word = 0;
    draw(&word, sizeof(word));
    return word;
}

/* It starts on its own generator, so that a simulator's runs do not differ by who was first. */
static void set_up(void)
{
    static randombytes_implementation generator = {
        .implementation_name = generator_name, .random = draw_word, .buf = draw};
    is_ready = sodium_init() >= 0 && randombytes_set_implementation(&generator) == 0;
}

bool sodium_ready(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return pthread_once(&once, set_up) == 0 && is_ready;
}

bool box_public_key(const struct id *secret, struct id *public_key)
{
    return sodium_ready() && crypto_scalarmult_base(public_key->bytes, secret->bytes) == 0;
}

bool box_public_key_of_pin(const struct id *pin, struct id *public_key)
{
    return sodium_ready() &&
           crypto_sign_ed25519_pk_to_curve25519(public_key->bytes, pin->bytes) == 0;
}

bool box_secret_of_identity(const struct identity *identity, struct id *secret)
{
    uint8_t pin[crypto_sign_PUBLICKEYBYTES];
    uint8_t key[crypto_sign_SECRETKEYBYTES];
    bool ok = sodium_ready() && crypto_sign_seed_keypair(pin, key, identity->seed) == 0 &&
              crypto_sign_ed25519_sk_to_curve25519(secret->bytes, key) == 0;
    wipe(key, sizeof(key));
    return ok;
}

static bool keep_if(bool ok, struct buffer *out, size_t len_before)
{
    if (!ok)
        buffer_truncate(out, len_before);
    return ok;
}

bool box_seal(const struct id *public_key, struct span plain, struct buffer *out)
{
    size_t before = out->len;
    uint8_t *sealed = buffer_extend(out, plain.len + BOX_OVERHEAD);
    draw_failed = false;
    return keep_if(sealed != NULL && sodium_ready() &&
                       crypto_box_seal(sealed, plain.data, plain.len, public_key->bytes) == 0 &&
                       !draw_failed,
                   out, before);
}

bool box_open(const struct id *secret, struct span sealed, struct buffer *out)
{
    struct id public_key;
    size_t before = out->len;
    if (sealed.len <= BOX_OVERHEAD || !box_public_key(secret, &public_key))
        return false;
    uint8_t *plain = buffer_extend(out, sealed.len - BOX_OVERHEAD);
    return keep_if(plain != NULL && crypto_box_seal_open(plain, sealed.data, sealed.len,
                                                         public_key.bytes, secret->bytes) == 0,
                   out, before);
}

bool aead_seal(const struct id *key, struct span context, struct span plain, struct buffer *out)
{
    size_t before = out->len;
    uint8_t *nonce = buffer_extend(out, plain.len + AEAD_OVERHEAD);
    return keep_if(nonce != NULL && sodium_ready() && random_bytes(nonce, NONCE_LEN) &&
                       crypto_aead_xchacha20poly1305_ietf_encrypt(
                           nonce + NONCE_LEN, NULL, plain.data, plain.len, context.data,
                           context.len, NULL, nonce, key->bytes) == 0,
                   out, before);
}

bool aead_open(const struct id *key, struct span context, struct span sealed, struct buffer *out)
{
    size_t before = out->len;
    if (sealed.len <= AEAD_OVERHEAD || !sodium_ready())
        return false;
    uint8_t *plain = buffer_extend(out, sealed.len - AEAD_OVERHEAD);
    return keep_if(plain != NULL &&
                       crypto_aead_xchacha20poly1305_ietf_decrypt(
                           plain, NULL, NULL, sealed.data + NONCE_LEN, sealed.len - NONCE_LEN,
                           context.data, context.len, sealed.data, key->bytes) == 0,
                   out, before);
}
