/* RSA keys, and those that may make only PSS signatures. */
#include "crypto/context.h"
#include "crypto/random.h"
#include "crypto/rsa/pad.h"
#include "crypto/rsa/pss_restrictions.h"
#include "crypto/rsa/unpad.h"
#include "crypto/spki.h"
#include "pkcs11/key_type.h"
#include "pkcs11/nodes.h"

#include <openssl/evp.h>
#include <openssl/rsa.h>
#include <string.h>

/* The rows for PSS come last, and are all that an RSA-PSS key has. */
#define FIRST_PSS_ROW 7
static const struct mechanism mechanisms[] = {
    {CKM_RSA_PKCS, SIGNS | CKF_DECRYPT, HASH_NONE, PARAMETER_NONE},
    {CKM_RSA_PKCS_OAEP, CKF_DECRYPT, HASH_NONE, PARAMETER_OAEP},
    {CKM_SHA1_RSA_PKCS, SIGNS, HASH_SHA1, PARAMETER_NONE},
    {CKM_SHA224_RSA_PKCS, SIGNS, HASH_SHA224, PARAMETER_NONE},
    {CKM_SHA256_RSA_PKCS, SIGNS, HASH_SHA256, PARAMETER_NONE},
    {CKM_SHA384_RSA_PKCS, SIGNS, HASH_SHA384, PARAMETER_NONE},
    {CKM_SHA512_RSA_PKCS, SIGNS, HASH_SHA512, PARAMETER_NONE},
    [FIRST_PSS_ROW] = {CKM_RSA_PKCS_PSS, SIGNS, HASH_NONE, PARAMETER_PSS},
    {CKM_SHA1_RSA_PKCS_PSS, SIGNS, HASH_SHA1, PARAMETER_PSS},
    {CKM_SHA224_RSA_PKCS_PSS, SIGNS, HASH_SHA224, PARAMETER_PSS},
    {CKM_SHA256_RSA_PKCS_PSS, SIGNS, HASH_SHA256, PARAMETER_PSS},
    {CKM_SHA384_RSA_PKCS_PSS, SIGNS, HASH_SHA384, PARAMETER_PSS},
    {CKM_SHA512_RSA_PKCS_PSS, SIGNS, HASH_SHA512, PARAMETER_PSS},
    {0},
};

static const CK_ATTRIBUTE_TYPE secrets[] = {
    CKA_PRIVATE_EXPONENT, CKA_PRIME_1,     CKA_PRIME_2, CKA_EXPONENT_1,
    CKA_EXPONENT_2,       CKA_COEFFICIENT, CKA_CLASS};

static struct span bytes_of(const BIGNUM *number, uint8_t room[static RSA_MAX_BYTES])
{
    return (struct span){room, (size_t)BN_bn2bin(number, room)};
}

static void describe(const struct public_key *key, struct object *object)
{
    uint8_t room[RSA_MAX_BYTES];
    object_add(object, CKA_MODULUS, bytes_of(key->rsa->n, room));
    object_add(object, CKA_PUBLIC_EXPONENT, bytes_of(key->rsa->e, room));
    object_add_number(object, CKA_MODULUS_BITS, key->rsa->bits);
}

static void put_identity(const struct public_key *key, struct buffer *out)
{
    uint8_t room[RSA_MAX_BYTES];
    put_span(out, bytes_of(key->rsa->n, room));
}

static size_t signature_len(const struct public_key *key)
{
    return key->rsa->len;
}

static size_t digest_len(enum hash hash)
{
    return (size_t)EVP_MD_get_size(hash_md(hash));
}

static bool take_hashes(struct task *task, CK_MECHANISM_TYPE hash, CK_RSA_PKCS_MGF_TYPE function)
{
    task->hash = hash_of_mechanism(hash);
    task->mask_hash = hash_of_mask_function(function);
    return task->hash != HASH_NONE && task->mask_hash != HASH_NONE;
}

static struct request pss_request(const struct task *task, const uint8_t *salt, struct span digest)
{
    return (struct request){
        OPERATION_SIGN_PSS, task->hash, task->mask_hash, {salt, task->salt_len}, digest};
}

static CK_RV configure_pss(struct task *task, struct span parameter)
{
    CK_RSA_PKCS_PSS_PARAMS pss;
    struct error ignored;
    if (parameter.len != sizeof(pss))
        return CKR_MECHANISM_PARAM_INVALID;
    memcpy(&pss, parameter.data, sizeof(pss));
    task->salt_len = pss.sLen;
    if (!take_hashes(task, pss.hashAlg, pss.mgf))
        return CKR_MECHANISM_PARAM_INVALID;
    const struct request request = pss_request(task, NULL, NO_BYTES);
    bool ok = (task->mechanism->hash == HASH_NONE || task->mechanism->hash == task->hash) &&
              task->salt_len <= rsa_max_salt(task->token->key->rsa, digest_len(task->hash)) &&
              rsa_restrictions_allow(buffer_span(&task->token->spki), &request, &ignored);
    return ok ? CKR_OK : CKR_MECHANISM_PARAM_INVALID;
}

/* Hosts that have no label often leave its source 0, which the standard does not provide for. */
static CK_RV configure_oaep(struct task *task, struct span parameter)
{
    CK_RSA_PKCS_OAEP_PARAMS oaep;
    if (parameter.len != sizeof(oaep))
        return CKR_MECHANISM_PARAM_INVALID;
    memcpy(&oaep, parameter.data, sizeof(oaep));
    bool is_label_valid = oaep.ulSourceDataLen == 0
                              ? oaep.source == 0 || oaep.source == CKZ_DATA_SPECIFIED
                              : oaep.source == CKZ_DATA_SPECIFIED && oaep.pSourceData != NULL;
    if (!is_label_valid || !take_hashes(task, oaep.hashAlg, oaep.mgf))
        return CKR_MECHANISM_PARAM_INVALID;
    put_bytes(&task->label, oaep.pSourceData, oaep.ulSourceDataLen);
    return task->label.failed ? CKR_HOST_MEMORY : CKR_OK;
}

static CK_RV configure(struct task *task, struct span parameter)
{
    return task->mechanism->parameter == PARAMETER_PSS ? configure_pss(task, parameter)
                                                       : configure_oaep(task, parameter);
}

static CK_RV sign_pss(const struct task *task, struct span digest, struct buffer *signature)
{
    uint8_t salt[RSA_MAX_BYTES];
    if (digest.len != digest_len(task->hash))
        return CKR_DATA_LEN_RANGE;
    if (!random_bytes(salt, task->salt_len))
        return CKR_FUNCTION_FAILED;
    const struct request request = pss_request(task, salt, digest);
    return nodes_perform(task->token, &request, signature);
}

/* The nodes pad for themselves, and take no more bare bytes than a digest has. */
static CK_RV sign(const struct task *task, struct span input, struct buffer *signature)
{
    if (task->mechanism->parameter == PARAMETER_PSS)
        return sign_pss(task, input, signature);
    struct request request = {
        .operation = OPERATION_SIGN_PKCS1, .hash = task->mechanism->hash, .input = input};
    if (request.hash == HASH_NONE)
        request = rsa_request_of_digest_info(input);
    return request.input.len <= DIGEST_MAX ? nodes_perform(task->token, &request, signature)
                                           : CKR_DATA_LEN_RANGE;
}

static bool set_padding(EVP_PKEY_CTX *verifier, const struct task *task)
{
    if (task->mechanism->parameter != PARAMETER_PSS)
        return task->mechanism->hash == HASH_NONE ||
               EVP_PKEY_CTX_set_signature_md(verifier, hash_md(task->mechanism->hash)) > 0;
    return EVP_PKEY_CTX_set_rsa_padding(verifier, RSA_PKCS1_PSS_PADDING) > 0 &&
           EVP_PKEY_CTX_set_signature_md(verifier, hash_md(task->hash)) > 0 &&
           EVP_PKEY_CTX_set_rsa_mgf1_md(verifier, hash_md(task->mask_hash)) > 0 &&
           EVP_PKEY_CTX_set_rsa_pss_saltlen(verifier, (int)task->salt_len) > 0;
}

static CK_RV verify(const struct task *task, struct span input, struct span signature)
{
    if (task->mechanism->parameter == PARAMETER_PSS ? input.len != digest_len(task->hash)
                                                    : input.len + PKCS1_OVERHEAD > signature.len)
        return CKR_DATA_LEN_RANGE;
    EVP_PKEY *key = spki_to_openssl(buffer_span(&task->token->spki));
    EVP_PKEY_CTX *verifier =
        key != NULL ? EVP_PKEY_CTX_new_from_pkey(crypto_context(), key, NULL) : NULL;
    CK_RV rv = CKR_FUNCTION_FAILED;
    if (verifier != NULL && EVP_PKEY_verify_init(verifier) > 0 && set_padding(verifier, task))
        rv = EVP_PKEY_verify(verifier, signature.data, signature.len, input.data, input.len) == 1
                 ? CKR_OK
                 : CKR_SIGNATURE_INVALID;
    EVP_PKEY_CTX_free(verifier);
    EVP_PKEY_free(key);
    return rv;
}

/* PKCS#1 v1.5 always rejects implicitly: an error code would be a padding oracle. */
static CK_RV unpad(const struct task *task, struct span ciphertext, struct buffer *block,
                   struct buffer *message)
{
    const struct id *secret = &combiner_grant(task->token->combiner)->rejection_secret;
    const struct oaep_settings oaep = {hash_md(task->hash), hash_md(task->mask_hash),
                                       buffer_span(&task->label)};
    if (task->mechanism->parameter == PARAMETER_OAEP)
        return rsa_unpad_oaep(block, &oaep, message) ? CKR_OK : CKR_ENCRYPTED_DATA_INVALID;
    return rsa_unpad_pkcs1_implicit(block, secret, ciphertext, message) ? CKR_OK : CKR_HOST_MEMORY;
}

static CK_RV decrypt(const struct task *task, struct span ciphertext, struct buffer *message)
{
    struct buffer block = {0};
    if (ciphertext.len != task->token->key->rsa->len)
        return CKR_ENCRYPTED_DATA_LEN_RANGE;
    const struct request request = {.operation = OPERATION_DECRYPT, .input = ciphertext};
    CK_RV rv = nodes_perform(task->token, &request, &block);
    if (rv == CKR_OK)
        rv = unpad(task, ciphertext, &block, message);
    buffer_free(&block);
    return rv;
}

#define RSA_KEY_TYPE                                                                               \
    .id = CKK_RSA, .input_max = RSA_MAX_BYTES, .describe = describe, .put_identity = put_identity, \
    .secrets = secrets, .signature_len = signature_len, .configure = configure, .sign = sign,      \
    .verify = verify

const struct key_type key_type_rsa = {RSA_KEY_TYPE, .mechanisms = mechanisms, .decrypt = decrypt};
const struct key_type key_type_rsa_pss = {RSA_KEY_TYPE, .mechanisms = &mechanisms[FIRST_PSS_ROW]};
