#include "protocol/lookup_message.h"

#include "crypto/context.h"
#include "crypto/hash.h"

void put_config_totals(struct buffer *out, const struct config_totals *totals)
{
    put_u32(out, totals->keys);
    put_u32(out, totals->clients);
    put_id(out, &totals->digest);
}

void get_config_totals(struct reader *in, struct config_totals *totals)
{
    totals->keys = get_u32(in);
    totals->clients = get_u32(in);
    totals->digest = get_id(in);
}

bool topic_of_name(const struct id *key_id, const char *name, struct id *topic)
{
    struct buffer text = {0};
    put_text(&text, name);
    if (key_id != NULL)
        put_id(&text, key_id);
    bool ok = !text.failed && hash_in_domain("hermes topic", buffer_span(&text), topic);
    buffer_free(&text);
    return ok;
}

static bool set_naming(struct entry_naming *naming, const struct id *key_id, bool is_of_client,
                       const char *name, struct error *err)
{
    naming->key_id = *key_id;
    naming->is_of_client = is_of_client;
    return topic_of_name(is_of_client ? key_id : NULL, name, &naming->topic) ||
           FAIL_OPENSSL(err, "hash");
}

static bool name_tombstone(const struct entry *entry, struct entry_naming *naming,
                           struct error *err)
{
    char name[NAME_SIZE];
    struct reader in = reader_of(entry->body);
    struct id key_id = get_id(&in);
    get_name(&in, name);
    return in.failed || set_naming(naming, &key_id, !id_equal(&key_id, &entry->subject), name, err);
}

bool entry_naming_of(const struct entry *entry, struct entry_naming *naming, struct error *err)
{
    struct key_entry key;
    struct client_entry client;
    *naming = (struct entry_naming){0};
    switch (entry->kind) {
    case ENTRY_KEY:
        return key_entry_decode(&key, entry, err) &&
               set_naming(naming, &key.id, false, key.name, err);
    case ENTRY_CLIENT:
        return client_entry_decode(&client, entry, err) &&
               set_naming(naming, &client.key_id, true, client.name, err);
    case ENTRY_TOMBSTONE:
        return name_tombstone(entry, naming, err);
    default:
        return true;
    }
}
