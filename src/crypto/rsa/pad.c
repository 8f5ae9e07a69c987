#include "crypto/rsa/pad.h"

#include "crypto/context.h"

#include <openssl/evp.h>
#include <openssl/objects.h>
#include <string.h>

static bool check_digest(enum hash hash, struct span digest, struct error *err)
{
    const EVP_MD *md = hash_md(hash);
    if (md == NULL)
        return FAIL(err, ERROR_UNSUPPORTED, "hash number %u is not supported", (unsigned)hash);
    if (digest.len != (size_t)EVP_MD_get_size(md))
        return FAIL(err, ERROR_ARGUMENT, "a %s digest has %d bytes, not %zu", EVP_MD_get0_name(md),
                    EVP_MD_get_size(md), digest.len);
    return true;
}

/* SEQUENCE { SEQUENCE { OID, NULL }, OCTET STRING }, up to the digest. All lengths are short. */
static void put_digest_info_header(struct buffer *out, enum hash hash, size_t digest_len)
{
    const ASN1_OBJECT *oid = OBJ_nid2obj(EVP_MD_get_type(hash_md(hash)));
    unsigned oid_len = (unsigned)OBJ_length(oid);
    put_u16(out, 0x3000U | (oid_len + 8 + (unsigned)digest_len));
    put_u16(out, 0x3000U | (oid_len + 4));
    put_u16(out, 0x0600U | oid_len);
    put_bytes(out, OBJ_get0_data(oid), oid_len);
    put_u16(out, 0x0500U);
    put_u16(out, 0x0400U | (unsigned)digest_len);
}

struct request rsa_request_of_digest_info(struct span info)
{
    struct request request = {.operation = OPERATION_SIGN_PKCS1, .input = info};
    for (enum hash hash = HASH_NONE + 1; hash < HASH_COUNT && request.hash == HASH_NONE; hash++) {
        const EVP_MD *md = hash != HASH_MD5_SHA1 ? hash_md(hash) : NULL;
        size_t digest_len = md != NULL ? (size_t)EVP_MD_get_size(md) : SIZE_MAX;
        if (digest_len >= info.len)
            continue;
        struct buffer header = {0};
        put_digest_info_header(&header, hash, digest_len);
        if (span_equal_var(buffer_span(&header), (struct span){info.data, info.len - digest_len})) {
            request.hash = hash;
            request.input = (struct span){info.data + header.len, digest_len};
        }
        buffer_free(&header);
    }
    return request;
}

/* 00 01 FF...FF 00 DigestInfo. Bare input is no longer than a digest, to limit chosen bits. */
static bool encode_pkcs1(const struct rsa_key *key, const struct request *request, uint8_t *x,
                         struct error *err)
{
    if (request->hash == HASH_NONE && request->input.len > DIGEST_MAX)
        return FAIL(err, ERROR_ARGUMENT, "input without a hash is limited to %d bytes", DIGEST_MAX);
    if (request->hash != HASH_NONE && !check_digest(request->hash, request->input, err))
        return false;

    struct buffer tail = {0};
    put_u8(&tail, 0);
    if (request->hash != HASH_NONE && request->hash != HASH_MD5_SHA1)
        put_digest_info_header(&tail, request->hash, request->input.len);
    put_span(&tail, request->input);

    bool ok = (!tail.failed || FAIL_MEMORY(err)) &&
              (tail.len - 1 + PKCS1_OVERHEAD <= key->len ||
               FAIL(err, ERROR_ARGUMENT, "the digest is too long for this key"));
    if (ok) {
        memset(x, 0xff, key->len);
        x[0] = 0;
        x[1] = 1;
        memcpy(x + key->len - tail.len, tail.data, tail.len);
    }
    buffer_free(&tail);
    return ok;
}

/* A PSS encoding has one bit less than n. */
static size_t pss_len(const struct rsa_key *key)
{
    return (key->bits + 6) / 8;
}

size_t rsa_max_salt(const struct rsa_key *key, size_t digest_len)
{
    return pss_len(key) >= digest_len + 2 ? pss_len(key) - digest_len - 2 : 0;
}

/* (00...00 01 salt) xor MGF1(H), then H, then BC, where H = hash(eight zeros, digest, salt). */
static bool encode_pss(const struct rsa_key *key, const struct request *request, uint8_t *x,
                       struct error *err)
{
    static const uint8_t zeros[8];
    struct span digest = request->input;
    struct span salt = request->salt;
    size_t len = pss_len(key);
    if (!check_digest(request->hash, digest, err))
        return false;
    if (hash_md(request->mask_hash) == NULL)
        return FAIL(err, ERROR_UNSUPPORTED, "the MGF1 hash is not supported");
    if (len < digest.len + 2 || salt.len > rsa_max_salt(key, digest.len))
        return FAIL(err, ERROR_ARGUMENT, "a salt of %zu bytes is too long for this key and hash",
                    salt.len);

    uint8_t *block = x + key->len - len;
    size_t block_len = len - digest.len - 1;
    memset(x, 0, key->len);
    block[block_len - salt.len - 1] = 1;
    if (salt.len > 0)
        memcpy(block + block_len - salt.len, salt.data, salt.len);

    const struct span parts[] = {SPAN_OF(zeros), digest, salt};
    struct span seed = {block + block_len, digest.len};
    if (!hash_parts(hash_md(request->hash), parts, COUNT_OF(parts), block + block_len) ||
        !hash_mask(hash_md(request->mask_hash), seed, block, block_len))
        return FAIL_OPENSSL(err, "hash");
    block[0] &= (uint8_t)(0xffU >> (8 * len - (key->bits - 1)));
    block[len - 1] = 0xbc;
    return true;
}

bool rsa_pad(const struct rsa_key *key, const struct request *request, uint8_t *x,
             struct error *err)
{
    switch (request->operation) {
    case OPERATION_SIGN_PKCS1:
        return encode_pkcs1(key, request, x, err);
    case OPERATION_SIGN_PSS:
        return encode_pss(key, request, x, err);
    case OPERATION_DECRYPT:
        if (request->input.len != key->len)
            return FAIL(err, ERROR_ARGUMENT, "the ciphertext is not as long as the modulus");
        memcpy(x, request->input.data, key->len);
        return true;
    default:
        return FAIL(err, ERROR_UNSUPPORTED, "an RSA key has no operation number %u",
                    (unsigned)request->operation);
    }
}

enum rsa_value rsa_classify_var(const struct rsa_key *key, struct span x)
{
    static const uint8_t zeros[RSA_MAX_BYTES];
    uint8_t top[RSA_MAX_BYTES];
    if (x.len != key->len || BN_bn2binpad(key->n, top, (int)key->len) < 0)
        return RSA_VALUE_TOO_LARGE;
    top[key->len - 1]--; /* n is odd */
    int order = memcmp(x.data, top, x.len);
    if (order > 0)
        return RSA_VALUE_TOO_LARGE;
    bool tiny = memcmp(x.data, zeros, x.len - 1) == 0 && x.data[x.len - 1] <= 1;
    return order == 0 || tiny ? RSA_VALUE_OWN_ROOT : RSA_VALUE_ORDINARY;
}

bool rsa_check_input_var(const struct rsa_key *key, struct span x, struct error *err)
{
    return rsa_classify_var(key, x) == RSA_VALUE_ORDINARY ||
           FAIL(err, ERROR_ARGUMENT, "the value is not between 1 and n - 1");
}
