/* ECDSA's row in the table of key families. */
#include "crypto/context.h"
#include "crypto/ecdsa/point.h"
#include "crypto/key_family.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/objects.h>
#include <string.h>

/* If a key's explicit parameters equal a named curve's, OpenSSL gives that name too. */
static bool encode(struct buffer *out, const EVP_PKEY *key, struct error *err)
{
    char name[80];
    if (!EVP_PKEY_get_group_name(key, name, sizeof(name), NULL))
        (void)snprintf(name, sizeof(name), "without a name");
    const struct curve *curve = curve_by_name(name);
    if (curve == NULL)
        return FAIL(err, ERROR_UNSUPPORTED, "unsupported curve %s; use " CURVE_NAMES, name);
    put_u8(out, curve->id);
    put_u8(out, POINT_CONVERSION_UNCOMPRESSED);
    return put_key_number(out, key, OSSL_PKEY_PARAM_EC_PUB_X, curve->len, err) &&
           put_key_number(out, key, OSSL_PKEY_PARAM_EC_PUB_Y, curve->len, err);
}

static bool decode(struct public_key *key, struct reader *in, struct error *err)
{
    unsigned id = get_u8(in);
    struct span point = in->rest;
    struct point decoded;
    key->curve = curve_of((enum curve_id)id);
    if (key->curve == NULL)
        return FAIL(err, id > CURVE_P521 ? ERROR_VERSION : ERROR_MALFORMED,
                    "curve %u is unknown to this Hermes", id);
    get_point(in, key->curve, &decoded);
    if (!reader_done(in))
        return FAIL(err, ERROR_MALFORMED, "the EC public key is not valid");
    memcpy(key->point, point.data, point.len);
    return true;
}

/* With a named curve and an uncompressed point. */
static EVP_PKEY *to_openssl(const struct public_key *key)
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

static enum group_id group(const struct public_key *key)
{
    return (enum group_id)key->curve->id;
}

static const struct scheme *choose(const struct public_key *key, unsigned nodes, unsigned threshold,
                                   struct error *err)
{
    unsigned needed = scheme_nodes_to_use(&scheme_ecdsa, threshold);
    (void)key;
    if (threshold >= 2 && nodes >= needed)
        return &scheme_ecdsa;
    error_set(err, ERROR_ARGUMENT,
              "an EC key with threshold %u needs 2K-1 = %u nodes, and the cluster has %u; ",
              threshold, needed, nodes);
    if (nodes >= 3)
        error_append(err, "use threshold %u, or ", (nodes + 1) / 2);
    error_append(err, "add nodes with 'hermes-dealer node add'");
    return NULL;
}

static struct request trial_request(const struct public_key *key, bool may_sign)
{
    (void)key;
    (void)may_sign;
    return (struct request){.operation = OPERATION_SIGN_ECDSA, .input = trial_digest()};
}

const struct scheme scheme_ecdsa = {
    .mode = MODE_ECDSA,
    .family = FAMILY_EC,
    .name = "ecdsa",
    .needs_honest_majority = true,
};

const struct key_family_ops key_family_ec = {
    .openssl_names = {"EC"},
    .min_bits = 256,
    .max_bits = 521,
    .operations = 1 << OPERATION_SIGN_ECDSA,
    .encode = encode,
    .decode = decode,
    .to_openssl = to_openssl,
    .group = group,
    .choose = choose,
    .trial_request = trial_request,
};
