/* Ed25519's row in the table of key families. */
#include "crypto/context.h"
#include "crypto/ed25519/edwards.h"
#include "crypto/key_family.h"

#include <openssl/evp.h>

static bool encode(struct buffer *out, const EVP_PKEY *key, struct error *err)
{
    size_t len = ED25519_LEN;
    uint8_t *point = buffer_extend(out, len);
    return (point != NULL && EVP_PKEY_get_raw_public_key(key, point, &len) == 1) ||
           FAIL_OPENSSL(err, "export a public key");
}

/* No part of Hermes gets further with an Ed25519 key than this, if its checks of points fail. */
static bool decode(struct public_key *key, struct reader *in, struct error *err)
{
    if (!edwards_checks_order())
        return FAIL(err, ERROR_UNSUPPORTED,
                    "this libsodium accepts points of mixed order (CVE-2025-69277); update it to "
                    "use Ed25519 keys");
    get_bytes(in, key->point, ED25519_LEN);
    return (reader_done(in) && edwards_is_point_var(key->point)) ||
           FAIL(err, ERROR_MALFORMED, "the Ed25519 public key is not valid");
}

static EVP_PKEY *to_openssl(const struct public_key *key)
{
    return EVP_PKEY_new_raw_public_key_ex(crypto_context(), "ED25519", NULL, key->point,
                                          ED25519_LEN);
}

static enum group_id group(const struct public_key *key)
{
    (void)key;
    return GROUP_ED25519;
}

static const struct scheme *choose(const struct public_key *key, unsigned nodes, unsigned threshold,
                                   struct error *err)
{
    (void)key;
    if (threshold >= 2 && threshold <= nodes)
        return &scheme_ed25519;
    error_set(err, ERROR_ARGUMENT, "threshold %u is impossible on %u nodes; choose from 2 to %u",
              threshold, nodes, nodes);
    return NULL;
}

static struct request trial_request(const struct public_key *key, bool may_sign)
{
    (void)key;
    (void)may_sign;
    return (struct request){.operation = OPERATION_SIGN_ED25519, .input = trial_digest()};
}

const struct scheme scheme_ed25519 = {
    .mode = MODE_ED25519,
    .family = FAMILY_ED25519,
    .name = "ed25519",
};

const struct key_family_ops key_family_ed25519 = {
    .openssl_names = {"ED25519"},
    .min_bits = 256,
    .max_bits = 256,
    .operations = 1 << OPERATION_SIGN_ED25519,
    .encode = encode,
    .decode = decode,
    .to_openssl = to_openssl,
    .group = group,
    .choose = choose,
    .trial_request = trial_request,
};
