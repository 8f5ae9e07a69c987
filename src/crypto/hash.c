#include "crypto/hash.h"

#include "base/secret/heap.h"
#include "crypto/context.h"

#include <openssl/evp.h>
#include <string.h>

static const char *const names[HASH_COUNT] = {
    [HASH_SHA1] = "SHA1",
    [HASH_SHA224] = "SHA2-224",
    [HASH_SHA256] = "SHA2-256",
    [HASH_SHA384] = "SHA2-384",
    [HASH_SHA512] = "SHA2-512",
    [HASH_SHA512_224] = "SHA2-512/224",
    [HASH_SHA512_256] = "SHA2-512/256",
    [HASH_SHA3_224] = "SHA3-224",
    [HASH_SHA3_256] = "SHA3-256",
    [HASH_SHA3_384] = "SHA3-384",
    [HASH_SHA3_512] = "SHA3-512",
    [HASH_MD5_SHA1] = "MD5-SHA1",
};

static EVP_MD *fetched[HASH_COUNT];

bool hash_fetch_all(void)
{
    for (size_t i = HASH_NONE + 1; i < HASH_COUNT; i++)
        fetched[i] = EVP_MD_fetch(crypto_context(), names[i], NULL);
    return fetched[HASH_SHA256] != NULL;
}

const EVP_MD *hash_md(enum hash hash)
{
    return hash < HASH_COUNT ? fetched[hash] : NULL;
}

enum hash hash_by_name(const char *name)
{
    /* Looking for an alias takes a lock, and most callers use the first name. */
    for (size_t i = HASH_NONE + 1; i < HASH_COUNT; i++) {
        if (fetched[i] != NULL && strcmp(names[i], name) == 0)
            return (enum hash)i;
    }
    for (size_t i = HASH_NONE + 1; i < HASH_COUNT; i++) {
        if (fetched[i] != NULL && EVP_MD_is_a(fetched[i], name))
            return (enum hash)i;
    }
    return HASH_NONE;
}

bool hash_parts(const EVP_MD *md, const struct span *parts, size_t count, uint8_t *out)
{
    /* The state holds the last block of its input, which may be a share. */
    bool was_lent = heap_lend_to_openssl(true);
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    bool ok = state != NULL && EVP_DigestInit_ex2(state, md, NULL);
    for (size_t i = 0; ok && i < count; i++)
        ok = EVP_DigestUpdate(state, parts[i].data, parts[i].len);
    ok = ok && EVP_DigestFinal_ex(state, out, NULL);
    EVP_MD_CTX_free(state);
    (void)heap_lend_to_openssl(was_lent);
    return ok;
}

bool hash_in_domain(const char *domain, struct span data, struct id *out)
{
    const struct span parts[] = {{(const uint8_t *)domain, strlen(domain) + 1}, data};
    return hash_parts(fetched[HASH_SHA256], parts, COUNT_OF(parts), out->bytes);
}

bool hash_mask(const EVP_MD *md, struct span seed, uint8_t *target, size_t len)
{
    uint8_t block[EVP_MAX_MD_SIZE];
    int block_len = EVP_MD_get_size(md);
    bool ok = block_len > 0;
    for (size_t done = 0, round = 0; ok && done < len; round++) {
        const uint8_t counter[4] = {0, 0, (uint8_t)(round >> 8), (uint8_t)round};
        const struct span parts[] = {seed, SPAN_OF(counter)};
        ok = hash_parts(md, parts, COUNT_OF(parts), block);
        for (int i = 0; ok && i < block_len && done < len; i++)
            target[done++] ^= block[i];
    }
    wipe(block, sizeof(block));
    return ok;
}
