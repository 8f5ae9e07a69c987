#include "node/config_index.h"

#include "crypto/context.h"

#include <stdlib.h>

static bool retain_row(struct table *rows, const struct id *id, struct index_row **row,
                       struct error *err)
{
    *row = table_find_or_add(rows, id, sizeof(**row));
    if (*row == NULL)
        return FAIL_MEMORY(err);
    (*row)->users++;
    return true;
}

static void release_row(struct table *rows, struct index_row *row)
{
    if (row == NULL || --row->users > 0)
        return;
    table_remove(rows, &row->id);
    free(row);
    if (rows->count == 0)
        table_free(rows);
}

static bool id_of_issuer(const char *name, struct id *id, struct error *err)
{
    return topic_of_name(NULL, name, id) || FAIL_OPENSSL(err, "hash");
}

static bool retain_rows(struct config_index *index, const struct entry *entry,
                        struct index_place *place, struct error *err)
{
    struct entry_naming naming;
    struct id issuer;
    if (!entry_naming_of(entry, &naming, err))
        return false;
    if (id_is_zero(&naming.topic))
        return true;
    if (!retain_row(&index->topics, &naming.topic, &place->topic, err))
        return false;
    if (entry->kind == ENTRY_TOMBSTONE)
        return true;
    if (!retain_row(&index->keys, &naming.key_id, &place->key, err))
        return false;
    return entry->kind != ENTRY_KEY || entry->origin.owner.name[0] == '\0' ||
           (id_of_issuer(entry->origin.owner.name, &issuer, err) &&
            retain_row(&index->owners, &issuer, &place->owner, err));
}

bool index_reserve(struct config_index *index, const struct entry *entry,
                   struct index_place *reserved, struct error *err)
{
    *reserved = (struct index_place){.kind = entry->kind, .subject = entry->subject};
    if (retain_rows(index, entry, reserved, err))
        return true;
    index_cancel(index, reserved);
    return false;
}

void index_cancel(struct config_index *index, struct index_place *reserved)
{
    release_row(&index->topics, reserved->topic);
    release_row(&index->keys, reserved->key);
    release_row(&index->owners, reserved->owner);
    *reserved = (struct index_place){0};
}

static void tally(struct config_totals *sum, const struct config_totals *part, bool is_added)
{
    sum->keys = is_added ? sum->keys + part->keys : sum->keys - part->keys;
    sum->clients = is_added ? sum->clients + part->clients : sum->clients - part->clients;
    for (size_t i = 0; i < ID_LEN; i++)
        sum->digest.bytes[i] ^= part->digest.bytes[i];
}

/* Clients count only while their key exists, and they may come before it or outlast it. */
static void tally_key(struct config_index *index, const struct index_row *key, bool is_added)
{
    if (key->totals.keys == 0)
        return;
    tally(&index->totals, &key->totals, is_added);
    if (key->owner != NULL)
        tally(&key->owner->totals, &key->totals, is_added);
}

static void tally_place(struct config_index *index, const struct index_place *place, bool is_added)
{
    if (place->key == NULL)
        return;
    bool is_key = place->kind == ENTRY_KEY;
    tally_key(index, place->key, false);
    tally(&place->key->totals, &(struct config_totals){is_key, !is_key, place->subject}, is_added);
    if (is_key)
        place->key->owner = is_added ? place->owner : NULL;
    tally_key(index, place->key, true);
}

void index_move(struct config_index *index, struct index_place *place,
                const struct index_place *reserved)
{
    tally_place(index, place, false);
    if (place->topic != NULL)
        LIST_REMOVE(place, on_topic);
    struct index_place before = *place;
    *place = *reserved;
    if (place->topic != NULL)
        LIST_INSERT_HEAD(&place->topic->places, place, on_topic);
    tally_place(index, place, true);
    index_cancel(index, &before);
}

const struct index_place *index_first(const struct config_index *index, const struct id *topic)
{
    const struct index_row *row = table_find(&index->topics, topic);
    return row != NULL ? LIST_FIRST(&row->places) : NULL;
}

bool index_totals_of_issuer(const struct config_index *index, const char *name,
                            struct config_totals *totals, struct error *err)
{
    struct id issuer;
    if (!id_of_issuer(name, &issuer, err))
        return false;
    const struct index_row *row = table_find(&index->owners, &issuer);
    *totals = row != NULL ? row->totals : (struct config_totals){0};
    return true;
}
