#include "crypto/idle_secret.h"

#include "base/secret/heap.h"
#include "crypto/context.h"
#include "crypto/random.h"

#include <openssl/evp.h>
#include <pthread.h>
#include <sodium.h>
#include <string.h>

#define KEY_LEN 32

static uint8_t *key;
static EVP_CIPHER *cipher;

/* With random_bytes, the simulator's first run would draw more than its later ones. */
static void make_key(void)
{
    key = heap_take(KEY_LEN);
    if (key != NULL && random_from_kernel(key, KEY_LEN))
        cipher = EVP_CIPHER_fetch(crypto_context(), "AES-256-CTR", NULL);
}

/* No tag is needed: whatever is made from a share is verified. */
static bool apply_keystream(uint64_t nonce, struct span in, uint8_t *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint8_t counter[16] = {0};
    int len = 0;
    if (out == NULL || pthread_once(&once, make_key) != 0 || cipher == NULL)
        return false;
    memcpy(counter, &nonce, sizeof(nonce));
    bool was_lent = heap_lend_to_openssl(true);
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    bool ok = context != NULL && EVP_EncryptInit_ex2(context, cipher, key, counter, NULL) &&
              EVP_EncryptUpdate(context, out, &len, in.data, (int)in.len);
    EVP_CIPHER_CTX_free(context);
    (void)heap_lend_to_openssl(was_lent);
    return ok;
}

bool idle_secret_set(struct idle_secret *idle, struct span secret)
{
    static _Atomic uint64_t last_nonce;
    struct heap *previous = heap_enter(ORDINARY_HEAP);
    uint8_t *ciphertext = buffer_extend(&idle->ciphertext, secret.len);
    (void)heap_enter(previous);
    idle->nonce = ++last_nonce;
    return apply_keystream(idle->nonce, secret, ciphertext);
}

void put_idle_secret(struct buffer *out, const struct idle_secret *idle)
{
    uint8_t *secret = buffer_extend(out, idle->ciphertext.len);
    out->failed |= !apply_keystream(idle->nonce, buffer_span(&idle->ciphertext), secret);
}

/* ChaCha20 has no key schedule and allocates nothing, which suits a row of a hundred bytes. */
void idle_row_cipher(const uint8_t own_key[static IDLE_KEY_LEN], uint64_t number, struct span in,
                     uint8_t *out)
{
    uint8_t nonce[crypto_stream_chacha20_NONCEBYTES];
    _Static_assert(sizeof(nonce) == sizeof(number), "the number is the nonce");
    memcpy(nonce, &number, sizeof(nonce));
    (void)crypto_stream_chacha20_xor(out, in.data, in.len, nonce, own_key);
}
