#include "crypto/public_key.h"

#include "crypto/context.h"
#include "crypto/key_family.h"

#include <openssl/evp.h>

static const struct key_family_ops *const families[] = {
    [FAMILY_RSA] = &key_family_rsa,
    [FAMILY_EC] = &key_family_ec,
    [FAMILY_ED25519] = &key_family_ed25519,
};
_Static_assert(COUNT_OF(families) == FAMILY_COUNT, "every key family needs a row");

const struct key_family_ops *key_family_of(enum key_family family)
{
    return families[family];
}

enum key_family operation_family(enum operation operation)
{
    for (enum key_family family = FAMILY_FIRST; operation < 32 && family < FAMILY_COUNT; family++) {
        if ((families[family]->operations >> operation & 1) != 0)
            return family;
    }
    return FAMILY_FIRST;
}

bool put_key_number(struct buffer *out, const EVP_PKEY *key, const char *name, size_t len,
                    struct error *err)
{
    BIGNUM *number = NULL;
    bool ok = EVP_PKEY_get_bn_param(key, name, &number);
    if (ok && len == 0) {
        len = (size_t)BN_num_bytes(number);
        put_u32(out, (uint32_t)len);
    }
    uint8_t *bytes = ok ? buffer_extend(out, len) : NULL;
    ok = bytes != NULL && BN_bn2binpad(number, bytes, (int)len) > 0;
    BN_free(number);
    return ok || FAIL_OPENSSL(err, "export a public key");
}

bool put_public_key(struct buffer *out, const EVP_PKEY *key, struct error *err)
{
    for (enum key_family family = FAMILY_FIRST; family < FAMILY_COUNT; family++) {
        const struct key_family_ops *ops = families[family];
        for (size_t i = 0; i < COUNT_OF(ops->openssl_names); i++) {
            if (ops->openssl_names[i] != NULL && EVP_PKEY_is_a(key, ops->openssl_names[i])) {
                put_u8(out, family);
                return ops->encode(out, key, err);
            }
        }
    }
    return FAIL(err, ERROR_UNSUPPORTED, "unsupported key type %s; use an RSA, EC or Ed25519 key",
                EVP_PKEY_get0_type_name(key));
}

bool public_key_decode(struct public_key *key, struct span encoded, struct error *err)
{
    struct reader in = reader_of(encoded);
    *key = (struct public_key){.family = (enum key_family)get_u8(&in)};
    if (key->family < FAMILY_FIRST)
        return FAIL(err, ERROR_MALFORMED, "the public key has no family");
    if (key->family >= FAMILY_COUNT)
        return FAIL(err, ERROR_VERSION, "key family %u needs a newer Hermes",
                    (unsigned)key->family);
    return families[key->family]->decode(key, &in, err);
}

void public_key_free(struct public_key *key)
{
    rsa_key_free(key->rsa);
    *key = (struct public_key){0};
}

void public_key_inherit(struct public_key *key, const struct public_key *parent)
{
    if (key->family == parent->family && families[key->family]->inherit != NULL)
        families[key->family]->inherit(key, parent);
}

struct request public_key_trial_request(const struct public_key *key, bool may_sign)
{
    return families[key->family]->trial_request(key, may_sign);
}
