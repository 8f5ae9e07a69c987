#include "config/key_file.h"

#include "config/envelope.h"
#include "config/file.h"
#include "config/loose_pem.h"
#include "config/pem.h"
#include "crypto/context.h"

#include <openssl/err.h>
#include <openssl/x509.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *oid;
    const char *openssl_name;
    enum key_family family;
    bool decrypts;
} types[] = {
    [KEY_FILE_RSA] = {KEY_FILE_OID_RSA, "RSA", FAMILY_RSA, true},
    [KEY_FILE_EC] = {KEY_FILE_OID_EC, "EC", FAMILY_EC, false},
    [KEY_FILE_RSA_PSS] = {KEY_FILE_OID_RSA_PSS, "RSA-PSS", FAMILY_RSA, false},
    [KEY_FILE_ED25519] = {KEY_FILE_OID_ED25519, "ED25519", FAMILY_ED25519, false},
};

bool key_file_choose_type(struct key_file *file, struct error *err)
{
    EVP_PKEY *key = key_entry_to_openssl(&file->key);
    file->type = KEY_FILE_FOREIGN;
    for (size_t type = KEY_FILE_RSA; key != NULL && type < COUNT_OF(types); type++) {
        if (EVP_PKEY_is_a(key, types[type].openssl_name))
            file->type = (enum key_file_type)type;
    }
    EVP_PKEY_free(key);
    if (file->type == KEY_FILE_FOREIGN)
        return FAIL_OPENSSL(err, "read the public key");
    return (file->rights & RIGHT_DECRYPT) == 0 || types[file->type].decrypts ||
           FAIL(err, ERROR_ARGUMENT, "this type of key cannot decrypt; use --allow sign");
}

static bool encode_payload(const struct key_file *file, struct buffer *out, struct error *err)
{
    static const struct id no_secret;
    envelope_begin_as(out, FILE_KEY, credentials_format(&file->credentials));
    put_credentials(out, &file->credentials);
    put_blob(out, file->entry->encoded);
    put_text(out, file->client_name);
    put_u8(out, file->rights);
    put_id(out, (file->rights & RIGHT_DECRYPT) != 0 ? &file->rejection_secret : &no_secret);
    put_u8(out, file->type); /* again, because the checksum does not cover the OID */
    FOR_EACH_NODE (i, file->credentials.roster.nodes)
        put_text(out, file->known_addresses[i]);
    return envelope_end(out, err);
}

static bool wrap_in_pkcs8(enum key_file_type type, struct span payload, struct buffer *der)
{
    PKCS8_PRIV_KEY_INFO *info = PKCS8_PRIV_KEY_INFO_new();
    ASN1_OBJECT *oid = OBJ_txt2obj(types[type].oid, 1);
    uint8_t *copy = OPENSSL_memdup(payload.data, payload.len);
    bool ok = info != NULL && oid != NULL && copy != NULL &&
              PKCS8_pkey_set0(info, oid, 0, V_ASN1_UNDEF, NULL, copy, (int)payload.len);
    if (!ok) {
        ASN1_OBJECT_free(oid);
        OPENSSL_clear_free(copy, payload.len);
    }
    int len = ok ? i2d_PKCS8_PRIV_KEY_INFO(info, NULL) : 0;
    uint8_t *out = len > 0 ? buffer_extend(der, (size_t)len) : NULL;
    ok = out != NULL && i2d_PKCS8_PRIV_KEY_INFO(info, &out) == len;
    PKCS8_PRIV_KEY_INFO_free(info);
    return ok;
}

bool key_file_encode(const struct key_file *file, struct buffer *pem, struct error *err)
{
    char comment[512];
    (void)snprintf(comment, sizeof(comment),
                   "Hermes key file for key %s, client %s. It needs the hermes.so provider.\n"
                   "It holds no part of the private key, but it can ask the nodes to use it:\n"
                   "keep it secret.\n",
                   file->key.name, file->client_name);
    struct buffer payload = {0};
    struct buffer der = {0};
    bool ok = encode_payload(file, &payload, err) &&
              (wrap_in_pkcs8(file->type, buffer_span(&payload), &der) ||
               FAIL_OPENSSL(err, "encode PKCS#8")) &&
              pem_write(pem, comment, KEY_FILE_LABEL, buffer_span(&der), err);
    buffer_free(&payload);
    buffer_free(&der);
    return ok;
}

enum key_file_type key_file_type_of(struct span der)
{
    size_t len = der.len < KEY_FILE_HEAD_LEN ? der.len : KEY_FILE_HEAD_LEN;
    for (size_t type = KEY_FILE_FOREIGN + 1; len > 0 && type < COUNT_OF(types); type++) {
        ASN1_OBJECT *oid = OBJ_txt2obj(types[type].oid, 1);
        bool found =
            oid != NULL && memmem(der.data, len, OBJ_get0_data(oid), OBJ_length(oid)) != NULL;
        ASN1_OBJECT_free(oid);
        if (found)
            return (enum key_file_type)type;
    }
    return KEY_FILE_FOREIGN;
}

static bool decode_payload(struct span payload, struct key_file *file, struct error *err)
{
    struct reader in;
    if (!envelope_open(payload, FILE_KEY, &in, err) ||
        !get_credentials(&in, envelope_format(payload), &file->credentials, err))
        return false;
    struct span entry = get_blob(&in);
    get_name(&in, file->client_name);
    file->rights = get_u8(&in);
    file->rejection_secret = get_id(&in);
    reader_require(&in, get_u8(&in) == file->type);
    FOR_EACH_NODE (i, file->credentials.roster.nodes)
        get_text(&in, file->known_addresses[i], KNOWN_ADDRESSES_SIZE);
    if (!reader_done(&in) || file->credentials.role != ROLE_CLIENT)
        return FAIL(err, ERROR_MALFORMED, "the key file is malformed");
    /* Under a policy the entry may need a manifest. The file is trusted as a whole anyway. */
    const struct chain *chain = &file->credentials.chain;
    file->entry = chain->newest != NULL ? entry_parse(entry, err) : entry_verify(entry, chain, err);
    if (file->entry == NULL || !key_entry_decode(&file->key, file->entry, err))
        return false;
    return types[file->type].family == file->key.scheme->family ||
           FAIL(err, ERROR_MALFORMED, "the key file is damaged: its OID does not fit its key");
}

/* OpenSSL ignores the version and forgives some wrong tags, so this rewraps and compares. */
static bool unwrap_pkcs8(enum key_file_type type, struct span der, struct buffer *payload)
{
    const uint8_t *cursor = der.data;
    const uint8_t *inner = NULL;
    int len = 0;
    struct buffer rebuilt = {0};
    (void)ERR_set_mark();
    PKCS8_PRIV_KEY_INFO *info = d2i_PKCS8_PRIV_KEY_INFO(NULL, &cursor, (long)der.len);
    if (info != NULL && PKCS8_pkey_get0(NULL, &inner, &len, NULL, info))
        put_bytes(payload, inner, (size_t)len);
    bool ok = payload->len > 0 && wrap_in_pkcs8(type, buffer_span(payload), &rebuilt) &&
              rebuilt.len <= der.len && CRYPTO_memcmp(rebuilt.data, der.data, rebuilt.len) == 0;
    (void)ERR_pop_to_mark();
    PKCS8_PRIV_KEY_INFO_free(info);
    buffer_free(&rebuilt);
    return ok;
}

bool key_file_decode(struct span der, struct key_file *file, struct error *err)
{
    *file = (struct key_file){.type = key_file_type_of(der)};
    if (file->type == KEY_FILE_FOREIGN)
        return FAIL(err, ERROR_ARGUMENT,
                    "this is not a Hermes key file; use the file that 'hermes-dealer split' wrote");

    struct buffer payload = {0};
    bool ok = (unwrap_pkcs8(file->type, der, &payload) ||
               FAIL(err, ERROR_MALFORMED, "the key file is damaged or cut short")) &&
              decode_payload(buffer_span(&payload), file, err);
    buffer_free(&payload);
    if (ok)
        return true;
    if (err->code == ERROR_MALFORMED)
        error_append(err, "; restore it from a good copy");
    key_file_free(file);
    return false;
}

/* Like OpenSSL, it takes the first key. */
static bool decode_pem_or_der(struct span text, struct key_file *file, struct error *err)
{
    struct loose_pem reader;
    bool has_block = false;
    bool ok = loose_pem_open(&reader, text) || FAIL_MEMORY(err);
    while (!has_block && loose_pem_next(&reader))
        has_block = strcmp(reader.block.label, KEY_FILE_LABEL) == 0;
    if (has_block && reader.block.der.len == 0)
        ok = FAIL(err, ERROR_MALFORMED,
                  "the key file is damaged or cut short; restore it from a good copy");
    else if (!has_block &&
             (pem_has_label(text, ROLE_FILE_LABEL) || pem_has_label(text, ENCRYPTED_ROLE_LABEL)))
        ok = FAIL(err, ERROR_ARGUMENT,
                  "this is a role file, not a key file; use the file that "
                  "'hermes-dealer split' wrote");
    ok = ok && key_file_decode(has_block ? buffer_span(&reader.block.der) : reader.der, file, err);
    loose_pem_close(&reader);
    return ok;
}

bool key_file_load(const char *path, struct key_file *file, struct error *err)
{
    struct buffer text = {0};
    bool ok = file_read(path, &text, err) &&
              (decode_pem_or_der(buffer_span(&text), file, err) || FAIL_IN(err, "%s", path));
    buffer_free(&text);
    return ok;
}

void key_file_free(struct key_file *file)
{
    credentials_free(&file->credentials);
    free(file->entry);
    wipe(file, sizeof(*file));
}
