/* Ed25519 keys. The nodes see the whole message, so its length is limited. */
#include "crypto/ed25519/sizes.h"
#include "crypto/ed25519/verify.h"
#include "crypto/key_family.h"
#include "pkcs11/key_type.h"
#include "pkcs11/keys/curve_attributes.h"
#include "pkcs11/nodes.h"

#include <openssl/evp.h>

/* A parameter would ask for Ed25519ctx or Ed25519ph, which the nodes lack. */
static const struct mechanism mechanisms[] = {
    {CKM_EDDSA, SIGNS, HASH_NONE, PARAMETER_NONE},
    {0},
};

static void describe(const struct public_key *key, struct object *object)
{
    describe_point(object, NID_ED25519, (struct span){key->point, ED25519_LEN});
}

static void put_identity(const struct public_key *key, struct buffer *out)
{
    put_bytes(out, key->point, ED25519_LEN);
}

static size_t signature_len(const struct public_key *key)
{
    (void)key;
    return ED25519_SIGNATURE_LEN;
}

static CK_RV sign(const struct task *task, struct span message, struct buffer *signature)
{
    const struct request request = {.operation = OPERATION_SIGN_ED25519, .input = message};
    return nodes_perform(task->token, &request, signature);
}

static CK_RV verify(const struct task *task, struct span message, struct span signature)
{
    EVP_PKEY *key = key_family_ed25519.to_openssl(task->token->key);
    CK_RV rv = code_of_verdict(ed25519_verify(key, message, signature));
    EVP_PKEY_free(key);
    return rv;
}

const struct key_type key_type_ed25519 = {
    .id = CKK_EC_EDWARDS,
    .mechanisms = mechanisms,
    .mechanism_flags = CKF_EC_F_P | CKF_EC_NAMEDCURVE,
    .input_max = ED25519_MESSAGE_MAX,
    .describe = describe,
    .put_identity = put_identity,
    .secrets = curve_secrets,
    .signature_len = signature_len,
    .sign = sign,
    .verify = verify,
};
