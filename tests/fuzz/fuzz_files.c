/* Role files and key files. The first byte picks which, and whether the rest is sealed first. */
#include "fuzz.h"

#include "config/envelope.h"
#include "config/key_file.h"
#include "config/pem.h"
#include "link/endpoints.h"

#include <openssl/x509.h>
#include <stdlib.h>
#include <string.h>

enum form {
    ROLE_AS_IT_IS,
    ROLE_CONTENTS,
    KEY_AS_IT_IS,
    RSA_KEY_CONTENTS,
    EC_KEY_CONTENTS,
    ED25519_KEY_CONTENTS,
    FORM_COUNT
};

static const char *const oids[FORM_COUNT] = {[RSA_KEY_CONTENTS] = KEY_FILE_OID_RSA,
                                             [EC_KEY_CONTENTS] = KEY_FILE_OID_EC,
                                             [ED25519_KEY_CONTENTS] = KEY_FILE_OID_ED25519};

static struct sim *cluster(void)
{
    static struct sim *sim;
    if (sim == NULL) {
        sim = fuzz_cluster(KEY_T_RSA);
        (void)sim_split(sim, FAMILY_EC, 2);
        (void)sim_split(sim, FAMILY_ED25519, 2);
    }
    return sim;
}

static void put_pkcs8(struct buffer *der, const char *oid, struct span payload)
{
    uint8_t *bytes = NULL;
    PKCS8_PRIV_KEY_INFO *info = PKCS8_PRIV_KEY_INFO_new();
    if (!PKCS8_pkey_set0(info, OBJ_txt2obj(oid, 1), 0, V_ASN1_UNDEF, NULL,
                         OPENSSL_memdup(payload.data, payload.len), (int)payload.len))
        abort();
    int len = i2d_PKCS8_PRIV_KEY_INFO(info, &bytes);
    put_bytes(der, bytes, (size_t)len);
    OPENSSL_free(bytes);
    PKCS8_PRIV_KEY_INFO_free(info);
}

static bool read_role_file(struct span pem, struct error *err)
{
    struct credentials credentials;
    bool ok = role_file_decode(pem, &credentials, err);
    credentials_free(&credentials);
    return ok;
}

static bool read_key_file(struct span der, struct error *err)
{
    struct key_file file;
    struct public_key key = {0};
    struct endpoints endpoints;
    bool ok = key_file_decode(der, &file, err) && public_key_decode(&key, file.key.public_key, err);
    FOR_EACH_NODE (i, file.credentials.roster.nodes)
        (void)endpoints_parse(file.known_addresses[i], &endpoints);
    public_key_free(&key);
    key_file_free(&file);
    return ok;
}

bool fuzz_one(struct span input)
{
    struct error err = {0};
    struct buffer sealed = {0};
    struct buffer file = {0};
    struct reader in = reader_of(input);
    enum form form = get_u8(&in) % FORM_COUNT;
    fuzz_seal(&sealed, in.rest, &cluster()->admin);
    if (form == ROLE_AS_IT_IS || form == KEY_AS_IT_IS)
        put_span(&file, in.rest);
    else if (form == ROLE_CONTENTS)
        sim_require(pem_write(&file, "", ROLE_FILE_LABEL, buffer_span(&sealed), &err), &err);
    else
        put_pkcs8(&file, oids[form], buffer_span(&sealed));
    bool ok = (form < KEY_AS_IT_IS ? read_role_file : read_key_file)(buffer_span(&file), &err);
    if (!ok)
        fuzz_check_error(&err);
    buffer_free(&sealed);
    buffer_free(&file);
    return ok;
}

static void seed(enum form form, struct span bytes)
{
    struct buffer input = {0};
    put_u8(&input, form);
    put_span(&input, bytes);
    fuzz_seed(&input);
}

static void seed_key_file(const struct sim_key *key, enum key_file_type type, enum form form)
{
    struct error err;
    struct buffer pem = {0};
    struct buffer der = {0};
    struct key_file file = {.type = type,
                            .credentials = cluster()->host[1].credentials,
                            .entry = (struct entry *)key->deal->fields.key_entry,
                            .client_name = "www",
                            .rights = RIGHT_SIGN,
                            .known_addresses = {[1] = "127.0.0.1:7411 [::1]:7411"}};
    file.credentials.role = ROLE_CLIENT;
    if (!key_file_encode(&file, &pem, &err) || !pem_read(buffer_span(&pem), "PRIVATE KEY", &der))
        abort();
    seed(KEY_AS_IT_IS, buffer_span(&der));
    const uint8_t *contents = memmem(der.data, der.len, "HERMES", sizeof("HERMES") - 1);
    seed(form, (struct span){contents, der.len - (size_t)(contents - der.data) - ID_LEN});
    buffer_free(&pem);
    buffer_free(&der);
}

void fuzz_make_seeds(void)
{
    struct error err;
    struct buffer bytes = {0};
    const struct credentials *credentials = &cluster()->host[1].credentials;
    sim_require(role_file_encode(credentials, &bytes, &err), &err);
    seed(ROLE_AS_IT_IS, buffer_span(&bytes));
    buffer_free(&bytes);
    envelope_begin(&bytes, FILE_ROLE);
    put_credentials(&bytes, credentials);
    seed(ROLE_CONTENTS, buffer_span(&bytes));
    buffer_free(&bytes);
    seed_key_file(cluster()->keys[0], KEY_FILE_RSA, RSA_KEY_CONTENTS);
    seed_key_file(cluster()->keys[1], KEY_FILE_EC, EC_KEY_CONTENTS);
    seed_key_file(cluster()->keys[2], KEY_FILE_ED25519, ED25519_KEY_CONTENTS);
}
