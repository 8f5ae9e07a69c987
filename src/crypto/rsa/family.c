/* RSA's row in the table of key families. */
#include "crypto/key_family.h"
#include "crypto/rsa/t_rsa.h"

#include <openssl/core_names.h>
#include <string.h>

static bool encode(struct buffer *out, const EVP_PKEY *key, struct error *err)
{
    return put_key_number(out, key, OSSL_PKEY_PARAM_RSA_N, 0, err) &&
           put_key_number(out, key, OSSL_PKEY_PARAM_RSA_E, 0, err);
}

static bool decode(struct public_key *key, struct reader *in, struct error *err)
{
    struct span n = get_blob(in);
    struct span e = get_blob(in);
    key->rsa = reader_done(in) ? rsa_key_new(n, e) : NULL;
    return key->rsa != NULL || FAIL(err, ERROR_MALFORMED, "the RSA public key is not valid");
}

static void inherit(struct public_key *key, const struct public_key *parent)
{
    if (BN_cmp(key->rsa->n, parent->rsa->n) == 0 && BN_cmp(key->rsa->g, parent->rsa->g) == 0)
        memcpy(key->rsa->teeth, parent->rsa->teeth, COMB_TEETH_SIZE(key->rsa->len));
}

static const struct scheme *choose(const struct public_key *key, unsigned nodes, unsigned threshold,
                                   struct error *err)
{
    if (threshold < 2 || threshold > nodes) {
        error_set(err, ERROR_ARGUMENT,
                  "threshold %u is impossible on %u nodes; choose one from 2 to %u", threshold,
                  nodes, nodes);
        return NULL;
    }
    if (threshold == nodes)
        return &scheme_d_rsa;
    if (!t_rsa_takes_exponent_var(key->rsa)) {
        error_set(err, ERROR_UNSUPPORTED,
                  "the key's public exponent has a factor below 17, which T-RSA cannot use; "
                  "make a key with exponent 65537, or use threshold %u",
                  nodes);
        return NULL;
    }
    return &scheme_t_rsa;
}

static size_t commitment_cost(const struct public_key *key)
{
    size_t size = (key->rsa->bits + 2047) / 2048;
    return size * size * size;
}

/* The test decryption is of the number 2. */
static struct request trial_request(const struct public_key *key, bool may_sign)
{
    static const uint8_t two[RSA_MAX_BYTES] = {[RSA_MAX_BYTES - 1] = 2};
    if (may_sign)
        return (struct request){
            .operation = OPERATION_SIGN_PKCS1, .hash = HASH_SHA256, .input = trial_digest()};
    return (struct request){.operation = OPERATION_DECRYPT,
                            .input = {two + sizeof(two) - key->rsa->len, key->rsa->len}};
}

const struct key_family_ops key_family_rsa = {
    .openssl_names = {"RSA", "RSA-PSS"},
    .min_bits = RSA_MIN_BITS,
    .max_bits = RSA_MAX_BITS,
    .operations = 1 << OPERATION_SIGN_PKCS1 | 1 << OPERATION_SIGN_PSS | 1 << OPERATION_DECRYPT,
    .encode = encode,
    .decode = decode,
    .inherit = inherit,
    .choose = choose,
    .commitment_cost = commitment_cost,
    .trial_request = trial_request,
};
