#include "crypto/public_key.h"

#include "crypto/context.h"
#include "crypto/ecdsa/point.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/objects.h>
#include <string.h>

/* As wide as the number needs, or `len` bytes if that is not 0. */
static bool put_number(struct buffer *out, const EVP_PKEY *key, const char *name, size_t len)
{
    BIGNUM *number = NULL;
    if (!EVP_PKEY_get_bn_param(key, name, &number))
        return false;
    if (len == 0) {
        len = (size_t)BN_num_bytes(number);
        put_u32(out, (uint32_t)len);
    }
    uint8_t *bytes = buffer_extend(out, len);
    bool ok = bytes != NULL && BN_bn2binpad(number, bytes, (int)len) > 0;
    BN_free(number);
    return ok;
}

void put_ec_public_key(struct buffer *out, const struct curve *curve, struct span point)
{
    put_u8(out, FAMILY_EC);
    put_u8(out, curve->id);
    put_span(out, point);
}

/* OpenSSL also names the curve of explicit parameters that are exactly a named curve's. */
static bool put_ec_key(struct buffer *out, const EVP_PKEY *key, struct error *err)
{
    static const uint8_t uncompressed[] = {POINT_CONVERSION_UNCOMPRESSED};
    char name[80];
    if (!EVP_PKEY_get_group_name(key, name, sizeof(name), NULL))
        (void)snprintf(name, sizeof(name), "without a name");
    const struct curve *curve = curve_by_name(name);
    if (curve == NULL)
        return FAIL(err, ERROR_UNSUPPORTED, "unsupported curve %s; use " CURVE_NAMES, name);
    put_ec_public_key(out, curve, SPAN_OF(uncompressed));
    return (put_number(out, key, OSSL_PKEY_PARAM_EC_PUB_X, curve->len) &&
            put_number(out, key, OSSL_PKEY_PARAM_EC_PUB_Y, curve->len)) ||
           FAIL_OPENSSL(err, "export a public key");
}

bool put_public_key(struct buffer *out, const EVP_PKEY *key, struct error *err)
{
    if (EVP_PKEY_is_a(key, "EC"))
        return put_ec_key(out, key, err);
    if (!EVP_PKEY_is_a(key, "RSA") && !EVP_PKEY_is_a(key, "RSA-PSS"))
        return FAIL(err, ERROR_UNSUPPORTED, "unsupported key type %s; use an RSA or EC key",
                    EVP_PKEY_get0_type_name(key));
    put_u8(out, FAMILY_RSA);
    return (put_number(out, key, OSSL_PKEY_PARAM_RSA_N, 0) &&
            put_number(out, key, OSSL_PKEY_PARAM_RSA_E, 0)) ||
           FAIL_OPENSSL(err, "export a public key");
}

static bool decode_rsa(struct public_key *key, struct reader *in, struct error *err)
{
    struct span n = get_blob(in);
    struct span e = get_blob(in);
    key->rsa = reader_done(in) ? rsa_key_new(n, e) : NULL;
    return key->rsa != NULL || FAIL(err, ERROR_MALFORMED, "the RSA public key is not valid");
}

static bool decode_ec(struct public_key *key, struct reader *in, struct error *err)
{
    unsigned id = get_u8(in);
    struct span point = in->rest;
    struct points points;
    key->curve = curve_of((enum curve_id)id);
    if (key->curve == NULL)
        return FAIL(err, id > CURVE_P521 ? ERROR_VERSION : ERROR_MALFORMED,
                    "curve %u is unknown to this Hermes", id);
    points_open(&points, key->curve);
    get_point(in, &points, 0);
    if (!points_close(&points) || !reader_done(in))
        return FAIL(err, ERROR_MALFORMED, "the EC public key is not valid");
    memcpy(key->point, point.data, point.len);
    return true;
}

bool public_key_decode(struct public_key *key, struct span encoded, struct error *err)
{
    struct reader in = reader_of(encoded);
    *key = (struct public_key){.family = (enum key_family)get_u8(&in)};
    if (key->family < FAMILY_RSA)
        return FAIL(err, ERROR_MALFORMED, "the public key has no family");
    if (key->family > FAMILY_EC)
        return FAIL(err, ERROR_VERSION, "key family %u needs a newer Hermes",
                    (unsigned)key->family);
    return key->family == FAMILY_RSA ? decode_rsa(key, &in, err) : decode_ec(key, &in, err);
}

void public_key_free(struct public_key *key)
{
    rsa_key_free(key->rsa);
    *key = (struct public_key){0};
}

EVP_PKEY *public_key_ec_to_openssl(const struct public_key *key)
{
    OSSL_PARAM params[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME,
                                         (char *)OBJ_nid2sn(key->curve->nid), 0),
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)key->point,
                                          key->curve->point_len),
        OSSL_PARAM_END,
    };
    EVP_PKEY *result = NULL;
    EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(crypto_context(), "EC", NULL);
    if (importer != NULL && EVP_PKEY_fromdata_init(importer) == 1)
        (void)EVP_PKEY_fromdata(importer, &result, EVP_PKEY_PUBLIC_KEY, params);
    EVP_PKEY_CTX_free(importer);
    return result;
}
