/* EC keys. PKCS#11's signature is r and s, each as long as the curve's order. */
#include "crypto/ecdsa/verify.h"
#include "pkcs11/key_type.h"
#include "pkcs11/keys/curve_attributes.h"
#include "pkcs11/nodes.h"

/* The standard allows a digest of any length. This is as much as other tokens take. */
#define INPUT_MAX 1024

static const struct mechanism mechanisms[] = {
    {CKM_ECDSA, SIGNS, HASH_NONE, PARAMETER_NONE},
    {CKM_ECDSA_SHA1, SIGNS, HASH_SHA1, PARAMETER_NONE},
    {CKM_ECDSA_SHA224, SIGNS, HASH_SHA224, PARAMETER_NONE},
    {CKM_ECDSA_SHA256, SIGNS, HASH_SHA256, PARAMETER_NONE},
    {CKM_ECDSA_SHA384, SIGNS, HASH_SHA384, PARAMETER_NONE},
    {CKM_ECDSA_SHA512, SIGNS, HASH_SHA512, PARAMETER_NONE},
    {0},
};

static void describe(const struct public_key *key, struct object *object)
{
    describe_point(object, key->curve->nid, (struct span){key->point, key->curve->point_len});
}

static void put_identity(const struct public_key *key, struct buffer *out)
{
    put_bytes(out, key->point, key->curve->point_len);
}

static size_t signature_len(const struct public_key *key)
{
    return 2 * key->curve->len;
}

static bool put_pair(struct buffer *out, struct span der, size_t len)
{
    ECDSA_SIG *pair = d2i_ECDSA_SIG(NULL, &der.data, (long)der.len);
    uint8_t *bytes = pair != NULL ? buffer_extend(out, 2 * len) : NULL;
    bool ok = bytes != NULL && BN_bn2binpad(ECDSA_SIG_get0_r(pair), bytes, (int)len) > 0 &&
              BN_bn2binpad(ECDSA_SIG_get0_s(pair), bytes + len, (int)len) > 0;
    ECDSA_SIG_free(pair);
    return ok;
}

static CK_RV sign(const struct task *task, struct span digest, struct buffer *signature)
{
    size_t len = task->token->key->curve->len;
    struct buffer der = {0};
    if (digest.len == 0)
        return CKR_DATA_LEN_RANGE;
    const struct request request = {.operation = OPERATION_SIGN_ECDSA, .input = digest};
    CK_RV rv = nodes_perform(task->token, &request, &der);
    if (rv == CKR_OK && !put_pair(signature, buffer_span(&der), len))
        rv = CKR_HOST_MEMORY;
    buffer_free(&der);
    return rv;
}

static CK_RV verify(const struct task *task, struct span digest, struct span signature)
{
    const struct span r = {signature.data, signature.len / 2};
    const struct span s = {signature.data + r.len, r.len};
    struct ec_verifier verifier = {0};
    struct buffer der = {0};
    if (digest.len == 0)
        return CKR_DATA_LEN_RANGE;
    enum combined verdict = ec_verifier_init(&verifier, task->token->key)
                                ? ec_verify_var(&verifier, digest, r, s, &der)
                                : COMBINED_NO_MEMORY;
    ec_verifier_free(&verifier);
    buffer_free(&der);
    return code_of_verdict(verdict);
}

const struct key_type key_type_ec = {
    .id = CKK_EC,
    .mechanisms = mechanisms,
    .mechanism_flags = CKF_EC_F_P | CKF_EC_NAMEDCURVE | CKF_EC_UNCOMPRESS,
    .input_max = INPUT_MAX,
    .describe = describe,
    .put_identity = put_identity,
    .secrets = curve_secrets,
    .signature_len = signature_len,
    .sign = sign,
    .verify = verify,
};
