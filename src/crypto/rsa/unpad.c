#include "crypto/rsa/unpad.h"

#include "crypto/context.h"
#include "crypto/ct_mask.h"
#include "crypto/hash.h"
#include "crypto/random.h"
#include "crypto/rsa/key.h"

#include <openssl/evp.h>
#include <string.h>

#define LENGTH_CANDIDATES 128

/* The start and the verdict are public from here on. */
static bool release(const struct buffer *block, size_t start, mask valid, struct buffer *message)
{
    DECLASSIFY(&valid, sizeof(valid));
    if (valid == 0)
        return false;
    DECLASSIFY(&start, sizeof(start));
    put_bytes(message, block->data + start, block->len - start);
    return !message->failed;
}

/* 00, a masked seed, then masked: the label's hash, zeros, 01, the message. */
bool rsa_unpad_oaep(struct buffer *block, const struct oaep_settings *settings,
                    struct buffer *message)
{
    uint8_t label_hash[EVP_MAX_MD_SIZE];
    int size = EVP_MD_get_size(settings->hash);
    size_t hash_len = (size_t)size;
    if (size <= 0 || hash_len > sizeof(label_hash) || block->len < 2 * hash_len + 2)
        return false;
    uint8_t *seed = block->data + 1;
    uint8_t *body = seed + hash_len;
    size_t body_len = block->len - hash_len - 1;
    if (!hash_parts(settings->hash, &settings->label, 1, label_hash) ||
        !hash_mask(settings->mask_hash, (struct span){body, body_len}, seed, hash_len) ||
        !hash_mask(settings->mask_hash, (struct span){seed, hash_len}, body, body_len))
        return false;

    mask valid = mask_zero(block->data[0]);
    for (size_t i = 0; i < hash_len; i++)
        valid &= mask_equal(body[i], label_hash[i]);
    mask found = 0;
    size_t start = 0;
    for (size_t i = 1 + 2 * hash_len; i < block->len; i++) {
        mask is_one = mask_equal(block->data[i], 1);
        start = mask_select(is_one & ~found, i + 1, start);
        found |= is_one;
        valid &= found | mask_zero(block->data[i]);
    }
    return release(block, start, valid & found, message);
}

static mask parse_pkcs1(const struct buffer *block, size_t *start)
{
    mask found = 0;
    *start = 0;
    for (size_t i = 2; i < block->len; i++) {
        mask is_zero = mask_zero(block->data[i]);
        *start = mask_select(is_zero & ~found, i + 1, *start);
        found |= is_zero;
    }
    return mask_zero(block->data[0]) & mask_equal(block->data[1], 2) &
           ~mask_less(*start, PKCS1_OVERHEAD);
}

bool rsa_unpad_pkcs1(struct buffer *block, struct buffer *message)
{
    size_t start = 0;
    mask valid = block->len >= PKCS1_OVERHEAD ? parse_pkcs1(block, &start) : 0;
    return release(block, start, valid, message);
}

static bool hmac(const struct id *key, struct span data, struct id *out)
{
    return EVP_Q_mac(crypto_context(), "HMAC", NULL, "SHA2-256", NULL, key->bytes, ID_LEN,
                     data.data, data.len, out->bytes, ID_LEN, NULL) != NULL;
}

/* Block i is HMAC(key, i, label, the output's length in bits), with 16-bit numbers. */
static bool expand(const struct id *key, const char *label, uint8_t *out, size_t len)
{
    struct id block;
    bool ok = true;
    for (size_t done = 0; ok && done < len; done += ID_LEN) {
        struct buffer input = {0};
        put_u16(&input, (unsigned)(done / ID_LEN));
        put_bytes(&input, label, strlen(label));
        put_u16(&input, (unsigned)(8 * len));
        ok = !input.failed && hmac(key, buffer_span(&input), &block);
        if (ok)
            memcpy(out + done, block.bytes, len - done < ID_LEN ? len - done : ID_LEN);
        buffer_free(&input);
    }
    wipe(&block, sizeof(block));
    return ok;
}

/* The last candidate that, cut to as many bits as the limit has, is below the limit. */
static size_t choose_length(const uint8_t candidates[static 2 * LENGTH_CANDIDATES], size_t limit)
{
    size_t bits = SIZE_MAX >> __builtin_clzl(limit);
    size_t length = 0;
    for (size_t i = 0; i < LENGTH_CANDIDATES; i++) {
        size_t candidate = ((size_t)candidates[2 * i] << 8 | candidates[2 * i + 1]) & bits;
        length = mask_select(mask_less(candidate, limit), candidate, length);
    }
    return length;
}

static void substitute_unless(mask valid, uint8_t *bytes, const uint8_t *substitute, size_t len)
{
    for (size_t i = 0; i < len; i++)
        bytes[i] = (uint8_t)mask_select(valid, bytes[i], substitute[i]);
}

bool rsa_unpad_pkcs1_implicit(struct buffer *block, const struct id *rejection_secret,
                              struct span ciphertext, struct buffer *message)
{
    struct id key;
    uint8_t substitute[RSA_MAX_BYTES];
    uint8_t candidates[2 * LENGTH_CANDIDATES];
    bool ok = block->len >= PKCS1_OVERHEAD && block->len <= sizeof(substitute) &&
              hmac(rejection_secret, ciphertext, &key) &&
              expand(&key, "message", substitute, block->len) &&
              expand(&key, "length", candidates, sizeof(candidates));
    if (ok) {
        size_t start = 0;
        size_t length = choose_length(candidates, block->len - PKCS1_OVERHEAD + 1);
        mask valid = parse_pkcs1(block, &start);
        substitute_unless(valid, block->data, substitute, block->len);
        ok = release(block, mask_select(valid, start, block->len - length), ~(mask)0, message);
    }
    wipe(&key, sizeof(key));
    wipe(substitute, sizeof(substitute));
    wipe(candidates, sizeof(candidates));
    return ok;
}

bool rsa_unpad_tls(struct buffer *block, unsigned version, unsigned alternative_version,
                   struct buffer *message)
{
    uint8_t substitute[TLS_PREMASTER_LEN];
    if (block->len < PKCS1_OVERHEAD + TLS_PREMASTER_LEN ||
        !random_bytes(substitute, sizeof(substitute)))
        return false;
    size_t expected_start = block->len - TLS_PREMASTER_LEN;
    uint8_t *secret = block->data + expected_start;
    size_t stated = (size_t)secret[0] << 8 | secret[1];
    size_t start = 0;
    mask valid = parse_pkcs1(block, &start);
    valid &= mask_equal(start, expected_start);
    valid &= mask_equal(stated, version) |
             (mask_equal(stated, alternative_version) & ~mask_zero(alternative_version));
    substitute_unless(valid, secret, substitute, sizeof(substitute));
    wipe(substitute, sizeof(substitute));
    return release(block, expected_start, ~(mask)0, message);
}
