#include "pkcs11/token_objects.h"

#include "pkcs11/key_type.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each list ends with CKA_CLASS, which is 0. */
static const CK_ATTRIBUTE_TYPE false_in_all[] = {CKA_PRIVATE, CKA_MODIFIABLE, CKA_COPYABLE,
                                                 CKA_DESTROYABLE, CKA_CLASS};
/* The key may have been whole in a file once, so the module claims nothing about its past. */
static const CK_ATTRIBUTE_TYPE false_in_private_key[] = {
    CKA_EXTRACTABLE,  CKA_ALWAYS_SENSITIVE, CKA_NEVER_EXTRACTABLE, CKA_ALWAYS_AUTHENTICATE,
    CKA_SIGN_RECOVER, CKA_UNWRAP,           CKA_WRAP_WITH_TRUSTED, CKA_CLASS};
static const CK_ATTRIBUTE_TYPE false_in_public_key[] = {CKA_ENCRYPT, CKA_VERIFY_RECOVER, CKA_WRAP,
                                                        CKA_TRUSTED, CKA_CLASS};

static void add_false(struct object *object, const CK_ATTRIBUTE_TYPE *types)
{
    for (; *types != CKA_CLASS; types++)
        object_add_flag(object, *types, false);
}

static void describe_storage(struct object *object, CK_OBJECT_CLASS class, const char *label,
                             struct span id)
{
    object_add_number(object, CKA_CLASS, class);
    object_add(object, CKA_ID, id);
    object_add(object, CKA_LABEL, (struct span){(const uint8_t *)label, strlen(label)});
    object_add_flag(object, CKA_TOKEN, true);
    add_false(object, false_in_all);
    object_add(object, CKA_START_DATE, NO_BYTES);
    object_add(object, CKA_END_DATE, NO_BYTES);
}

static void add_allowed_mechanisms(const struct token *token, struct object *object, CK_FLAGS uses)
{
    struct buffer list = {0};
    for (const struct mechanism *row = token->type->mechanisms; row->flags != 0; row++) {
        if ((token_allows(token, row) & uses) != 0)
            put_bytes(&list, &row->type, sizeof(row->type));
    }
    object_add(object, CKA_ALLOWED_MECHANISMS, buffer_span(&list));
    object->attributes.failed |= list.failed;
    buffer_free(&list);
}

static void describe_key(const struct token *token, struct object *object, CK_OBJECT_CLASS class,
                         struct span id)
{
    describe_storage(object, class, token->label, id);
    object_add_number(object, CKA_KEY_TYPE, token->type->id);
    token->type->describe(token->key, object);
    object_add(object, CKA_PUBLIC_KEY_INFO, buffer_span(&token->spki));
    object_add(object, CKA_SUBJECT, NO_BYTES);
    object_add_flag(object, CKA_DERIVE, false);
    object_add_flag(object, CKA_LOCAL, false);
    object_add_number(object, CKA_KEY_GEN_MECHANISM, CK_UNAVAILABLE_INFORMATION);
}

static void describe_private_key(const struct token *token, struct object *object, struct span id)
{
    describe_key(token, object, CKO_PRIVATE_KEY, id);
    object_add_flag(object, CKA_SIGN, (token->rights & RIGHT_SIGN) != 0);
    object_add_flag(object, CKA_DECRYPT,
                    (token->rights & RIGHT_DECRYPT) != 0 && token->type->decrypt != NULL);
    object_add_flag(object, CKA_SENSITIVE, true);
    add_false(object, false_in_private_key);
    add_allowed_mechanisms(token, object, CKF_SIGN | CKF_DECRYPT);
    for (const CK_ATTRIBUTE_TYPE *secret = token->type->secrets; *secret != CKA_CLASS; secret++)
        object_add_sensitive(object, *secret);
}

static void describe_public_key(const struct token *token, struct object *object, struct span id)
{
    describe_key(token, object, CKO_PUBLIC_KEY, id);
    object_add_flag(object, CKA_VERIFY, true);
    add_false(object, false_in_public_key);
    add_allowed_mechanisms(token, object, CKF_VERIFY);
}

static void describe_certificate(const X509 *certificate, struct object *object, const char *label,
                                 struct span id)
{
    describe_storage(object, CKO_CERTIFICATE, label, id);
    object_add_number(object, CKA_CERTIFICATE_TYPE, CKC_X_509);
    object_add_number(object, CKA_CERTIFICATE_CATEGORY, 0); /* unspecified */
    object_add_flag(object, CKA_TRUSTED, false);
    OBJECT_ADD_DER(object, CKA_SUBJECT, i2d_X509_NAME, X509_get_subject_name(certificate));
    OBJECT_ADD_DER(object, CKA_ISSUER, i2d_X509_NAME, X509_get_issuer_name(certificate));
    OBJECT_ADD_DER(object, CKA_SERIAL_NUMBER, i2d_ASN1_INTEGER,
                   X509_get0_serialNumber(certificate));
    OBJECT_ADD_DER(object, CKA_VALUE, i2d_X509, certificate);
}

/* Hosts pair a key with a certificate by id and by label, so the rest of a chain has others. */
static void describe_issuer(const struct token *token, const X509 *certificate, size_t number,
                            struct object *object)
{
    char label[2 * LABEL_MAX];
    uint8_t fingerprint[SHA_DIGEST_LENGTH] = {0};
    (void)snprintf(label, sizeof(label), "%s chain %zu", token->label, number);
    object->attributes.failed = !X509_digest(certificate, hash_md(HASH_SHA1), fingerprint, NULL);
    describe_certificate(certificate, object, label, SPAN_OF(fingerprint));
}

static bool find_id(const struct token *token, uint8_t id[static SHA_DIGEST_LENGTH])
{
    struct buffer identity = {0};
    token->type->put_identity(token->key, &identity);
    const struct span bytes = buffer_span(&identity);
    bool ok = !identity.failed && hash_parts(hash_md(HASH_SHA1), &bytes, 1, id);
    buffer_free(&identity);
    return ok;
}

bool token_make_objects(struct token *token, const STACK_OF(X509) * certificates)
{
    uint8_t id[SHA_DIGEST_LENGTH];
    size_t chain_len = certificates != NULL ? (size_t)sk_X509_num(certificates) : 0;
    token->objects = calloc(OBJECT_FIRST_CERTIFICATE + chain_len, sizeof(*token->objects));
    if (token->objects == NULL || !find_id(token, id))
        return false;
    token->object_count = OBJECT_FIRST_CERTIFICATE + chain_len;
    describe_private_key(token, &token->objects[OBJECT_PRIVATE_KEY], SPAN_OF(id));
    describe_public_key(token, &token->objects[OBJECT_PUBLIC_KEY], SPAN_OF(id));

    struct object *chain = &token->objects[OBJECT_FIRST_CERTIFICATE];
    if (chain_len > 0)
        describe_certificate(sk_X509_value(certificates, 0), chain, token->label, SPAN_OF(id));
    for (size_t i = 1; i < chain_len; i++)
        describe_issuer(token, sk_X509_value(certificates, (int)i), i, &chain[i]);

    bool ok = true;
    for (size_t i = 0; i < token->object_count; i++)
        ok = ok && !token->objects[i].attributes.failed;
    return ok;
}

void token_free_objects(struct token *token)
{
    for (size_t i = 0; i < token->object_count; i++)
        buffer_free(&token->objects[i].attributes);
    free(token->objects);
}
