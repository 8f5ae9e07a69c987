#include "crypto/rsa/pss_restrictions.h"

#include "crypto/der.h"

#include <openssl/asn1.h>
#include <openssl/evp.h>
#include <openssl/objects.h>

/* A hash that is not in Hermes's list is HASH_NONE, with which nothing signs. */
struct pss_parameters {
    enum hash hash;
    enum hash mask_hash;
    size_t shortest_salt;
};

/* Whether `in` starts with an AlgorithmIdentifier of this algorithm. */
static bool is_algorithm(struct span in, int nid, struct span *parameters)
{
    const ASN1_OBJECT *wanted = OBJ_nid2obj(nid);
    struct span oid;
    return der_take(&in, V_ASN1_UNIVERSAL, V_ASN1_SEQUENCE, parameters) &&
           der_take(parameters, V_ASN1_UNIVERSAL, V_ASN1_OBJECT, &oid) &&
           span_equal_var(oid, (struct span){OBJ_get0_data(wanted), OBJ_length(wanted)});
}

static enum hash hash_of(struct span algorithm)
{
    struct span parameters;
    for (enum hash hash = HASH_NONE + 1; hash < HASH_COUNT; hash++) {
        const EVP_MD *md = hash_md(hash);
        if (md != NULL && is_algorithm(algorithm, EVP_MD_get_type(md), &parameters))
            return hash;
    }
    return HASH_NONE;
}

/* No key has room for a salt whose length takes more than two bytes. */
static size_t salt_len_of(struct span field)
{
    struct span digits;
    size_t len = 0;
    if (!der_take(&field, V_ASN1_UNIVERSAL, V_ASN1_INTEGER, &digits) || digits.len > 2)
        return SIZE_MAX;
    for (size_t i = 0; i < digits.len; i++)
        len = len << 8 | digits.data[i];
    return len;
}

/* DER leaves out a field that has its default. The trailer field has no other valid value. */
static bool read_parameters(struct span in, struct pss_parameters *out)
{
    struct span fields;
    struct span field;
    struct span mask_hash;
    *out = (struct pss_parameters){HASH_SHA1, HASH_SHA1, 20};
    if (!der_take(&in, V_ASN1_UNIVERSAL, V_ASN1_SEQUENCE, &fields))
        return false;
    if (der_take(&fields, V_ASN1_CONTEXT_SPECIFIC, 0, &field))
        out->hash = hash_of(field);
    if (der_take(&fields, V_ASN1_CONTEXT_SPECIFIC, 1, &field))
        out->mask_hash = is_algorithm(field, NID_mgf1, &mask_hash) ? hash_of(mask_hash) : HASH_NONE;
    if (der_take(&fields, V_ASN1_CONTEXT_SPECIFIC, 2, &field))
        out->shortest_salt = salt_len_of(field);
    return fields.len == 0 && out->hash != HASH_NONE && out->mask_hash != HASH_NONE;
}

static bool parameters_allow(struct span encoded, const struct request *request, struct error *err)
{
    struct pss_parameters key;
    if (!read_parameters(encoded, &key))
        return FAIL(err, ERROR_UNSUPPORTED, "this RSA-PSS key's parameters are not supported");
    if (request->hash != key.hash)
        return FAIL(err, ERROR_DENIED, "this RSA-PSS key signs only with the hash %s",
                    EVP_MD_get0_name(hash_md(key.hash)));
    if (request->mask_hash != key.mask_hash)
        return FAIL(err, ERROR_DENIED, "this RSA-PSS key signs only with the MGF1 hash %s",
                    EVP_MD_get0_name(hash_md(key.mask_hash)));
    return request->salt.len >= key.shortest_salt ||
           FAIL(err, ERROR_DENIED, "this RSA-PSS key needs a salt of at least %zu bytes",
                key.shortest_salt);
}

/* Every RSA key allows the dealer's test, because dealers of format 1 send it for RSA-PSS too. */
static bool is_trial(const struct request *request)
{
    return request->operation == OPERATION_SIGN_PKCS1 && request->hash == HASH_SHA256 &&
           span_equal_var(request->input, trial_digest());
}

bool rsa_restrictions_allow(struct span spki, const struct request *request, struct error *err)
{
    struct span fields;
    struct span parameters;
    if (!der_take(&spki, V_ASN1_UNIVERSAL, V_ASN1_SEQUENCE, &fields) ||
        !is_algorithm(fields, NID_rsassaPss, &parameters) || is_trial(request))
        return true;
    if (request->operation != OPERATION_SIGN_PSS)
        return FAIL(err, ERROR_DENIED, "an RSA-PSS key makes only PSS signatures");
    return parameters.len == 0 || parameters_allow(parameters, request, err);
}
