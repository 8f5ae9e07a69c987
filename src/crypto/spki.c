/*
 * OpenSSL 3.0 sets up and searches all its decoders for each key, which costs as much as a TLS
 * handshake. So the usual forms are imported from their numbers, and only others are decoded.
 */
#include "crypto/spki.h"

#include "crypto/context.h"
#include "crypto/key_family.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/x509.h>
#include <string.h>

static struct span contents_of(const ASN1_STRING *string)
{
    return (struct span){ASN1_STRING_get0_data(string), (size_t)ASN1_STRING_length(string)};
}

/* A SEQUENCE of two members of these types, and nothing after it; or NULL. */
static ASN1_SEQUENCE_ANY *pair_of(struct span der, int first, int second)
{
    const uint8_t *at = der.data;
    ASN1_SEQUENCE_ANY *pair = d2i_ASN1_SEQUENCE_ANY(NULL, &at, (long)der.len);
    if (pair != NULL && at == der.data + der.len && sk_ASN1_TYPE_num(pair) == 2 &&
        ASN1_TYPE_get(sk_ASN1_TYPE_value(pair, 0)) == first &&
        ASN1_TYPE_get(sk_ASN1_TYPE_value(pair, 1)) == second)
        return pair;
    sk_ASN1_TYPE_pop_free(pair, ASN1_TYPE_free);
    return NULL;
}

static const ASN1_STRING *member(const ASN1_SEQUENCE_ANY *pair, int index)
{
    return sk_ASN1_TYPE_value(pair, index)->value.asn1_string;
}

static EVP_PKEY *rsa_of_numbers(const BIGNUM *n, const BIGNUM *e)
{
    EVP_PKEY *key = NULL;
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    OSSL_PARAM *params = builder != NULL &&
                                 OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, n) &&
                                 OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, e)
                             ? OSSL_PARAM_BLD_to_param(builder)
                             : NULL;
    EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(crypto_context(), "RSA", NULL);
    if (params != NULL && importer != NULL && EVP_PKEY_fromdata_init(importer) == 1)
        (void)EVP_PKEY_fromdata(importer, &key, EVP_PKEY_PUBLIC_KEY, params);
    EVP_PKEY_CTX_free(importer);
    OSSL_PARAM_free(params);
    OSSL_PARAM_BLD_free(builder);
    return key;
}

static EVP_PKEY *import_rsa(struct span der)
{
    ASN1_SEQUENCE_ANY *pair = pair_of(der, V_ASN1_INTEGER, V_ASN1_INTEGER);
    if (pair == NULL)
        return NULL;
    BIGNUM *n = ASN1_INTEGER_to_BN(member(pair, 0), NULL);
    BIGNUM *e = ASN1_INTEGER_to_BN(member(pair, 1), NULL);
    bool ok = n != NULL && e != NULL && !BN_is_negative(n) && !BN_is_negative(e);
    EVP_PKEY *key = ok ? rsa_of_numbers(n, e) : NULL;
    BN_free(n);
    BN_free(e);
    sk_ASN1_TYPE_pop_free(pair, ASN1_TYPE_free);
    return key;
}

static EVP_PKEY *import_ec(const ASN1_OBJECT *curve, struct span point)
{
    const char *name = OBJ_nid2sn(OBJ_obj2nid(curve));
    struct public_key key = {.family = FAMILY_EC,
                             .curve = name != NULL ? curve_by_name(name) : NULL};
    if (key.curve == NULL || point.len != key.curve->point_len ||
        point.data[0] != POINT_CONVERSION_UNCOMPRESSED)
        return NULL;
    memcpy(key.point, point.data, point.len);
    return key_family_ec.to_openssl(&key);
}

static EVP_PKEY *import_ed25519(struct span point)
{
    return EVP_PKEY_new_raw_public_key_ex(crypto_context(), "ED25519", NULL, point.data, point.len);
}

static EVP_PKEY *import_by_algorithm(struct span identifier, struct span bits)
{
    X509_ALGOR *algorithm = d2i_X509_ALGOR(NULL, &identifier.data, (long)identifier.len);
    const ASN1_OBJECT *oid = NULL;
    const void *parameter = NULL;
    int parameter_type = V_ASN1_UNDEF;
    EVP_PKEY *key = NULL;
    if (algorithm == NULL)
        return NULL;
    X509_ALGOR_get0(&oid, &parameter_type, &parameter, algorithm);
    if (OBJ_obj2nid(oid) == NID_rsaEncryption && parameter_type == V_ASN1_NULL)
        key = import_rsa(bits);
    else if (OBJ_obj2nid(oid) == NID_X9_62_id_ecPublicKey && parameter_type == V_ASN1_OBJECT)
        key = import_ec(parameter, bits);
    else if (OBJ_obj2nid(oid) == NID_ED25519 && parameter_type == V_ASN1_UNDEF)
        key = import_ed25519(bits);
    X509_ALGOR_free(algorithm);
    return key;
}

EVP_PKEY *spki_to_openssl(struct span der)
{
    (void)ERR_set_mark();
    ASN1_SEQUENCE_ANY *pair = pair_of(der, V_ASN1_SEQUENCE, V_ASN1_BIT_STRING);
    EVP_PKEY *key = pair != NULL ? import_by_algorithm(contents_of(member(pair, 0)),
                                                       contents_of(member(pair, 1)))
                                 : NULL;
    sk_ASN1_TYPE_pop_free(pair, ASN1_TYPE_free);
    (void)ERR_pop_to_mark();
    return key != NULL ? key
                       : d2i_PUBKEY_ex(NULL, &der.data, (long)der.len, crypto_context(), NULL);
}
