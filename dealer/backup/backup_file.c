#include "dealer/backup/backup_file.h"

#include "config/envelope.h"
#include "crypto/context.h"
#include "protocol/epoch_rules.h"

#include <stdlib.h>

#define FAIL_MALFORMED(err, part) FAIL(err, ERROR_MALFORMED, "the backup's %s malformed", part)

struct epoch_row {
    struct id epoch_id;
    struct backup_key *key;
};

static void put_manifest(struct buffer *out, const struct manifest *manifest)
{
    struct buffer pages = {0};
    for (size_t n = 0; n < MANIFEST_PAGES_MAX; n++) {
        if (manifest->pages[n].len > 0)
            put_blob(&pages, buffer_span(&manifest->pages[n]));
    }
    put_nested(out, &pages);
}

static void put_config(struct buffer *out, const struct survey *config)
{
    struct buffer entries = {0};
    for (size_t i = 0; i < config->items.count; i++) {
        const struct survey_item *item = config->items.rows[i];
        if (item->entry->kind != ENTRY_ROSTER)
            put_blob(&entries, item->entry->encoded);
    }
    put_nested(out, &entries);
}

bool backup_encode(const struct backup_contents *contents, struct buffer *file, struct error *err)
{
    envelope_begin(file, FILE_BACKUP);
    put_id(file, &contents->chain->cluster);
    put_u64(file, (uint64_t)contents->date);
    put_chain(file, contents->chain, false);
    put_manifest(file, &contents->chain->manifest);
    put_blob(file, contents->roster_entry->encoded);
    put_config(file, contents->config);
    put_blob(file, contents->records);
    put_blob(file, contents->answers);
    return envelope_end(file, err) &&
           (file->len <= BACKUP_MAX ||
            FAIL(err, ERROR_BUSY, "the backup would be larger than %zu MiB", BACKUP_MAX >> 20));
}

static bool take_policies(struct backup *backup, struct reader *in, struct error *err)
{
    struct chain *chain = &backup->chain;
    if (!get_chain(in, chain, false, err))
        return false;
    if (chain->newest == NULL || !chain->newest->terms.backups)
        return FAIL(err, ERROR_MALFORMED, "the backup's own policy allows no backups");
    for (struct reader pages = reader_of(get_blob(in)); reader_has_more(&pages);) {
        if (!manifest_take_page(&chain->manifest, &chain->newest->terms, get_blob(&pages), NULL,
                                err))
            return false;
    }
    backup->roster_entry = entry_verify(get_blob(in), chain, err);
    return backup->roster_entry != NULL &&
           roster_decode(&backup->roster, backup->roster_entry, err);
}

static bool take_entry(struct backup *backup, struct span encoded, struct error *err)
{
    struct table *items = &backup->config.items;
    struct entry *entry = entry_verify(encoded, &backup->chain, err);
    if (entry == NULL)
        return false;
    /* They are in order, which also keeps each insertion cheap. */
    bool is_in_order =
        entry->kind != ENTRY_ROSTER &&
        (items->count == 0 || id_compare_var(items->rows[items->count - 1], &entry->subject) < 0);
    struct survey_item *item =
        is_in_order ? table_find_or_add(items, &entry->subject, sizeof(*item)) : NULL;
    if (item == NULL) {
        free(entry);
        return is_in_order ? FAIL_MEMORY(err) : FAIL_MALFORMED(err, "config is");
    }
    item->entry = entry;
    if (entry->kind != ENTRY_CLIENT)
        return entry->kind != ENTRY_KEY || key_entry_decode(&item->key, entry, err);
    return client_entry_decode(&item->client, entry, err) &&
           (entry->origin.signer != SIGNER_FIRST_ADMIN ||
            client_subject(&item->client.key_id, &item->client.pin, &item->successor) ||
            FAIL_OPENSSL(err, "hash"));
}

static bool take_record(struct backup *backup, struct span encoded, struct table *epochs,
                        struct error *err)
{
    struct record *record = record_verify(encoded, &backup->chain, err);
    if (record == NULL)
        return false;
    const struct survey_item *item = survey_key_by_id(&backup->config, &record->key.id);
    bool belongs = item != NULL && span_equal_var(item->key.public_key, record->key.public_key) &&
                   table_find(&backup->keys, &record->key.id) == NULL;
    struct backup_key *key =
        belongs ? table_find_or_add(&backup->keys, &record->key.id, sizeof(*key)) : NULL;
    if (key == NULL) {
        record_release(record);
        return belongs ? FAIL_MEMORY(err) : FAIL_MALFORMED(err, "records are");
    }
    key->record = record;
    struct epoch_row *row = table_find_or_add(epochs, &record->epoch.id, sizeof(*row));
    if (row != NULL)
        row->key = key;
    return row != NULL || FAIL_MEMORY(err);
}

/* An answer may also cover epochs that a reshare replaced while the backup was being made. */
static bool take_answer(struct backup *backup, struct reader *in, const struct table *epochs,
                        struct error *err)
{
    struct backup_answer answer;
    unsigned node = get_u8(in);
    if (!set_has(ALL_NODES, node) ||
        !backup_answer_decode(&answer, get_blob(in), backup->chain.newest))
        return FAIL_MALFORMED(err, "answers are");
    struct reader ids = reader_of(answer.epoch_ids);
    for (size_t place = 0; reader_has_more(&ids); place++) {
        struct id epoch_id = get_id(&ids);
        const struct epoch_row *row = table_find(epochs, &epoch_id);
        if (row == NULL || !set_has(row->key->record->epoch.eligible, node))
            continue;
        row->key->holders |= node_bit(node);
        row->key->answer[node] = answer;
        row->key->place[node] = place;
    }
    return true;
}

static bool take_shares(struct backup *backup, struct span records, struct span answers,
                        struct error *err)
{
    struct table epochs = {0};
    bool ok = true;
    for (struct reader in = reader_of(records); ok && reader_has_more(&in);)
        ok = take_record(backup, get_blob(&in), &epochs, err);
    for (struct reader in = reader_of(answers); ok && reader_has_more(&in);)
        ok = take_answer(backup, &in, &epochs, err);
    for (size_t i = 0; i < epochs.count; i++)
        free(epochs.rows[i]);
    table_free(&epochs);
    return ok;
}

static bool check_complete(const struct backup *backup, struct error *err)
{
    const struct survey_item *item = NULL;
    for (size_t at = 0; (item = survey_next(&backup->config, ENTRY_KEY, &at)) != NULL;) {
        const struct backup_key *key = table_find(&backup->keys, &item->subject);
        const struct epoch *epoch = key != NULL ? &key->record->epoch : NULL;
        if (epoch == NULL ||
            set_size(key->holders) < rule_quorum(set_size(epoch->nodes), epoch->threshold))
            return FAIL(err, ERROR_MALFORMED, "the backup lacks shares of key %s", item->key.name);
    }
    return true;
}

bool backup_parse(struct backup *backup, struct span file, const struct id *cluster,
                  struct error *err)
{
    struct reader in;
    if (!envelope_open(file, FILE_BACKUP, &in, err))
        return false;
    backup->chain.cluster = get_id(&in);
    backup->date = (millis)(get_u64(&in) & INT64_MAX);
    backup->config.chain = &backup->chain;
    if (!id_equal(&backup->chain.cluster, cluster))
        return FAIL(err, ERROR_CONFLICT,
                    "the backup is of another cluster; use that cluster's admin files");
    if (!take_policies(backup, &in, err))
        return false;
    struct reader entries = reader_of(get_blob(&in));
    struct span records = get_blob(&in);
    struct span answers = get_blob(&in);
    if (!reader_done(&in))
        return FAIL_MALFORMED(err, "layout is");
    while (reader_has_more(&entries)) {
        if (!take_entry(backup, get_blob(&entries), err))
            return false;
    }
    return take_shares(backup, records, answers, err) && check_complete(backup, err);
}

void backup_free(struct backup *backup)
{
    for (size_t i = 0; i < backup->keys.count; i++) {
        struct backup_key *key = backup->keys.rows[i];
        record_release(key->record);
        free(key);
    }
    table_free(&backup->keys);
    survey_free(&backup->config);
    free(backup->roster_entry);
    chain_free(&backup->chain);
}
