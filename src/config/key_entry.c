#include "config/key_entry.h"

#include "crypto/spki.h"

void put_key_body(struct buffer *body, const struct key_entry *key)
{
    put_text(body, key->name);
    put_u8(body, key->scheme->mode);
    put_u8(body, key->threshold);
    put_blob(body, key->public_key);
    put_blob(body, key->spki);
    put_blob(body, key->sealed_rejection_secret);
}

struct entry *key_entry_sign(const struct key_entry *key, const struct identity *admin,
                             struct error *err)
{
    struct buffer body = {0};
    put_key_body(&body, key);
    return entry_sign(admin, ENTRY_KEY, &key->id, key->generation, &body, err);
}

bool key_entry_decode(struct key_entry *key, const struct entry *entry, struct error *err)
{
    struct reader in = reader_of(entry->body);
    key->id = entry->subject;
    key->generation = entry->generation;
    key->owner = entry->origin.owner;
    get_name(&in, key->name);
    unsigned mode = get_u8(&in);
    key->scheme = scheme_of((enum mode)mode);
    key->threshold = get_u8(&in);
    key->public_key = get_blob(&in);
    key->spki = get_blob(&in);
    key->sealed_rejection_secret = get_blob(&in);
    if (entry->kind != ENTRY_KEY || !reader_done(&in) || key->threshold < 2 ||
        key->threshold > MAX_NODES || key->public_key.len == 0)
        return FAIL(err, ERROR_MALFORMED, "a key entry is malformed");
    if (key->scheme == NULL)
        return FAIL(err, ERROR_VERSION, "key %s has mode %u, which needs a newer Hermes", key->name,
                    mode);
    return key->public_key.data[0] == key->scheme->family ||
           FAIL(err, ERROR_MALFORMED, "key %s has a mode of another key family", key->name);
}

bool key_entry_same_key(const struct key_entry *a, const struct key_entry *b)
{
    return span_equal_var(a->public_key, b->public_key) && span_equal_var(a->spki, b->spki);
}

EVP_PKEY *key_entry_to_openssl(const struct key_entry *key)
{
    return spki_to_openssl(key->spki);
}

void put_client_body(struct buffer *body, const struct client_entry *client)
{
    put_id(body, &client->key_id);
    put_text(body, client->name);
    put_u8(body, client->rights);
    put_u32(body, client->rate);
}

struct entry *client_entry_sign(const struct client_entry *client, const struct identity *admin,
                                struct error *err)
{
    struct buffer body = {0};
    put_client_body(&body, client);
    return entry_sign(admin, ENTRY_CLIENT, &client->pin, client->generation, &body, err);
}

bool client_entry_decode(struct client_entry *client, const struct entry *entry, struct error *err)
{
    struct reader in = reader_of(entry->body);
    bool is_format_1 = entry->origin.signer == SIGNER_FIRST_ADMIN;
    client->pin = is_format_1 ? entry->subject : entry->pin;
    client->generation = entry->generation;
    client->key_id = get_id(&in);
    get_name(&in, client->name);
    client->rights = get_u8(&in);
    client->rate = get_u32(&in);
    reader_require(&in, is_format_1 || id_equal(&client->key_id, &entry->key_id));
    return (entry->kind == ENTRY_CLIENT && reader_done(&in)) ||
           FAIL(err, ERROR_MALFORMED, "a client entry is malformed");
}

struct entry *tombstone_sign(const struct id *subject, uint64_t generation,
                             const struct identity *admin, struct error *err)
{
    struct buffer body = {0};
    return entry_sign(admin, ENTRY_TOMBSTONE, subject, generation, &body, err);
}
