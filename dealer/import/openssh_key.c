#include "dealer/import/openssh_key.h"

#include "crypto/context.h"
#include "crypto/private_key.h"
#include "dealer/import/refusals.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>
#include <string.h>

#define TYPE_NAME_SIZE 65
#define SEED_LEN 32
#define NUMBER_MAX 2049 /* bytes: OpenSSH takes 16,384 bits, after a zero for the sign */

/* `scratch` owns the numbers, and wipes them. */
struct numbers {
    OSSL_PARAM_BLD *params;
    BN_CTX *scratch;
    struct reader *in;
};

static void push(const struct numbers *numbers, const char *name, const BIGNUM *number)
{
    reader_require(numbers->in,
                   number != NULL && OSSL_PARAM_BLD_push_BN(numbers->params, name, number));
}

static void push_bytes(const struct numbers *numbers, const char *name, struct span bytes)
{
    reader_require(numbers->in, bytes.len > 0 && OSSL_PARAM_BLD_push_octet_string(
                                                     numbers->params, name, bytes.data, bytes.len));
}

static const BIGNUM *take_number(const struct numbers *numbers, const char *name)
{
    struct span bytes = get_blob(numbers->in);
    BIGNUM *number = BN_CTX_get(numbers->scratch);
    reader_require(numbers->in, number != NULL && bytes.len <= NUMBER_MAX &&
                                    BN_bin2bn(bytes.data, (int)bytes.len, number) != NULL);
    if (numbers->in->failed)
        return NULL;
    BN_set_flags(number, BN_FLG_CONSTTIME);
    push(numbers, name, number);
    return number;
}

/* d mod (prime - 1), which OpenSSH does not store. */
static void push_exponent(const struct numbers *numbers, const char *name, const BIGNUM *d,
                          const BIGNUM *prime)
{
    BIGNUM *order = BN_CTX_get(numbers->scratch);
    BIGNUM *exponent = BN_CTX_get(numbers->scratch);
    bool ok = !numbers->in->failed && exponent != NULL && BN_sub(order, prime, BN_value_one()) &&
              BN_mod(exponent, d, order, numbers->scratch);
    push(numbers, name, ok ? exponent : NULL);
}

static void take_rsa(const struct numbers *numbers, const char *curve)
{
    (void)curve;
    (void)take_number(numbers, OSSL_PKEY_PARAM_RSA_N);
    (void)take_number(numbers, OSSL_PKEY_PARAM_RSA_E);
    const BIGNUM *d = take_number(numbers, OSSL_PKEY_PARAM_RSA_D);
    (void)take_number(numbers, OSSL_PKEY_PARAM_RSA_COEFFICIENT1);
    const BIGNUM *p = take_number(numbers, OSSL_PKEY_PARAM_RSA_FACTOR1);
    const BIGNUM *q = take_number(numbers, OSSL_PKEY_PARAM_RSA_FACTOR2);
    push_exponent(numbers, OSSL_PKEY_PARAM_RSA_EXPONENT1, d, p);
    push_exponent(numbers, OSSL_PKEY_PARAM_RSA_EXPONENT2, d, q);
}

static void take_ecdsa(const struct numbers *numbers, const char *curve)
{
    (void)get_blob(numbers->in); /* the curve's name again */
    reader_require(numbers->in, OSSL_PARAM_BLD_push_utf8_string(
                                    numbers->params, OSSL_PKEY_PARAM_GROUP_NAME, curve, 0));
    push_bytes(numbers, OSSL_PKEY_PARAM_PUB_KEY, get_blob(numbers->in));
    (void)take_number(numbers, OSSL_PKEY_PARAM_PRIV_KEY);
}

static void take_ed25519(const struct numbers *numbers, const char *curve)
{
    (void)curve;
    push_bytes(numbers, OSSL_PKEY_PARAM_PUB_KEY, get_blob(numbers->in));
    struct reader seed_and_point = reader_of(get_blob(numbers->in));
    push_bytes(numbers, OSSL_PKEY_PARAM_PRIV_KEY, get_span(&seed_and_point, SEED_LEN));
}

static const struct key_type {
    const char *name;
    const char *openssl_name;
    const char *curve;
    size_t public_fields; /* after the name */
    void (*take)(const struct numbers *numbers, const char *curve);
} key_types[] = {
    {"ssh-ed25519", "ED25519", NULL, 1, take_ed25519},
    {"ssh-rsa", "RSA", NULL, 2, take_rsa},
    {"ecdsa-sha2-nistp256", "EC", "P-256", 2, take_ecdsa},
    {"ecdsa-sha2-nistp384", "EC", "P-384", 2, take_ecdsa},
    {"ecdsa-sha2-nistp521", "EC", "P-521", 2, take_ecdsa},
};

static const struct key_type *get_type(struct reader *in, char name[static TYPE_NAME_SIZE])
{
    get_text(in, name, TYPE_NAME_SIZE);
    for (size_t i = 0; !in->failed && i < COUNT_OF(key_types); i++) {
        if (strcmp(name, key_types[i].name) == 0)
            return &key_types[i];
    }
    return NULL;
}

bool openssh_check_type(struct span public_key, struct error *err)
{
    char name[TYPE_NAME_SIZE] = "";
    struct reader in = reader_of(public_key);
    if (get_type(&in, name) != NULL)
        return true;
    if (in.failed)
        return fail_for_damage(err);
    if (strncmp(name, "sk-", 3) == 0)
        return FAIL(err, ERROR_UNSUPPORTED,
                    "this is a FIDO key (%s), whose secret never leaves its token; make a new key "
                    "with 'hermes-dealer keygen'",
                    name);
    return fail_for_type(strcmp(name, "ssh-dss") == 0 ? "DSA" : name, err);
}

/* A private key starts with the fields of its public key, but RSA's has them the other way round.
 */
bool openssh_is_pair(struct span public_key, struct span private_key)
{
    char name[TYPE_NAME_SIZE];
    struct reader public_in = reader_of(public_key);
    struct reader private_in = reader_of(private_key);
    struct span fields[2] = {0};
    const struct key_type *type = get_type(&public_in, name);
    if (type == NULL || get_type(&private_in, name) != type)
        return false;
    for (size_t i = 0; i < type->public_fields; i++)
        fields[type->take == take_rsa ? 1 - i : i] = get_blob(&public_in);
    for (size_t i = 0; i < type->public_fields; i++)
        reader_require(&public_in, span_equal_var(fields[i], get_blob(&private_in)));
    return reader_done(&public_in) && !private_in.failed;
}

static EVP_PKEY *assemble(const struct key_type *type, OSSL_PARAM_BLD *builder)
{
    OSSL_PARAM *params = OSSL_PARAM_BLD_to_param(builder);
    EVP_PKEY *key = params != NULL ? private_key_import(type->openssl_name, params) : NULL;
    for (OSSL_PARAM *param = params; param != NULL && param->key != NULL; param++)
        wipe(param->data, param->data_size);
    OSSL_PARAM_free(params);
    return key;
}

EVP_PKEY *openssh_get_key(struct reader *in)
{
    char name[TYPE_NAME_SIZE];
    const struct key_type *type = get_type(in, name);
    const struct numbers numbers = {OSSL_PARAM_BLD_new(), BN_CTX_secure_new_ex(crypto_context()),
                                    in};
    EVP_PKEY *key = NULL;
    if (type != NULL && numbers.params != NULL && numbers.scratch != NULL) {
        BN_CTX_start(numbers.scratch);
        type->take(&numbers, type->curve);
        key = in->failed ? NULL : assemble(type, numbers.params);
        BN_CTX_end(numbers.scratch);
    }
    BN_CTX_free(numbers.scratch);
    OSSL_PARAM_BLD_free(numbers.params);
    return key;
}
