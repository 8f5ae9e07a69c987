#include "hermes/crypto/public_key.h"

#include "hermes/crypto/context.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

static bool put_number(struct buffer *out, const EVP_PKEY *key, const char *name)
{
    BIGNUM *number = NULL;
    if (!EVP_PKEY_get_bn_param(key, name, &number))
        return false;
    put_u32(out, (uint32_t)BN_num_bytes(number));
    uint8_t *bytes = buffer_extend(out, (size_t)BN_num_bytes(number));
    bool ok = bytes != NULL && BN_bn2bin(number, bytes) > 0;
    BN_free(number);
    return ok;
}

bool put_public_key(struct buffer *out, const EVP_PKEY *key, struct error *err)
{
    if (!EVP_PKEY_is_a(key, "RSA") && !EVP_PKEY_is_a(key, "RSA-PSS"))
        return FAIL(err, ERROR_UNSUPPORTED, "unsupported key type %s",
                    EVP_PKEY_get0_type_name(key));
    put_u8(out, FAMILY_RSA);
    return (put_number(out, key, OSSL_PKEY_PARAM_RSA_N) &&
            put_number(out, key, OSSL_PKEY_PARAM_RSA_E)) ||
           FAIL_OPENSSL(err, "export a public key");
}

bool public_key_decode(struct public_key *key, struct span encoded, struct error *err)
{
    struct reader in = reader_of(encoded);
    *key = (struct public_key){.family = (enum key_family)get_u8(&in)};
    if (key->family < FAMILY_RSA)
        return FAIL(err, ERROR_MALFORMED, "the public key has no family");
    if (key->family != FAMILY_RSA)
        return FAIL(err, ERROR_VERSION, "key family %u needs a newer Hermes",
                    (unsigned)key->family);
    struct span n = get_blob(&in);
    struct span e = get_blob(&in);
    key->rsa = reader_done(&in) ? rsa_key_new(n, e) : NULL;
    return key->rsa != NULL || FAIL(err, ERROR_MALFORMED, "the RSA public key is not valid");
}

void public_key_free(struct public_key *key)
{
    rsa_key_free(key->rsa);
    *key = (struct public_key){0};
}
