#include "aux-daemon/store/store.h"

#include "base/secret/heap.h"
#include "config/file.h"
#include "node/state.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool store_check(const struct store *store, int status, const char *action, struct error *err)
{
    bool full = status == ENOSPC || status == EDQUOT || status == EFBIG;
    return status == 0 ||
           FAIL(err, ERROR_STORAGE, "cannot %s state directory %s: %s; %s", action,
                store->disk->path, strerror(status),
                full ? "free some space on that disk" : "check that disk and its permissions");
}

bool store_check_read(const struct store *store, int status, struct error *err)
{
    if (status == ENODEV)
        return FAIL(err, ERROR_MALFORMED, "the file is damaged: it is not a regular file");
    if (status == EFBIG)
        return FAIL(err, ERROR_MALFORMED, "the file is damaged: it is too large");
    if (status == EACCES || status == EPERM || status == EIO || status == EBADMSG ||
        status == EUCLEAN)
        return FAIL(err, ERROR_MALFORMED, "the file is damaged or closed to this user: %s",
                    strerror(status));
    return store_check(store, status, "read", err);
}

void store_warn(const struct store *store, const char *format, ...)
{
    char line[2 * ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    store->warn(store->warn_context, LOG_LEVEL_WARNING, line);
}

void store_free(struct store *store)
{
    buffer_free(&store->damaged);
    buffer_free(&store->deleted);
}

const char *store_next_name(const struct buffer *names, const char *previous, const char *prefix)
{
    const char *first = (const char *)names->data;
    size_t at = previous == NULL ? 0 : (size_t)(previous - first) + strlen(previous) + 1;
    while (at < names->len && strncmp(first + at, prefix, strlen(prefix)) != 0)
        at += strlen(first + at) + 1;
    return at < names->len ? first + at : NULL;
}

static void name_file(char name[static FILE_NAME_SIZE], const char *prefix, const struct id *id,
                      const struct id *epoch_id)
{
    char first[ID_HEX_SIZE];
    char second[ID_HEX_SIZE] = "";
    id_to_hex(id, first);
    if (epoch_id != NULL)
        id_to_hex(epoch_id, second);
    (void)snprintf(name, FILE_NAME_SIZE, "%s%s%s%s", prefix, first, epoch_id != NULL ? "-" : "",
                   second);
}

static int shred_unfinished(struct store *store)
{
    int status = store->disk->shred(store->disk->context, STORE_UNFINISHED, 0);
    store->has_unfinished_file = status != 0;
    return status;
}

int store_set_aside(const struct store *store, const char *name, const char *prefix)
{
    char aside[2 * FILE_NAME_SIZE];
    (void)snprintf(aside, sizeof(aside), "%s%s", prefix, name);
    int status = store->disk->rename(store->disk->context, name, aside);
    return status == ENOENT ? 0 : status;
}

/* An earlier file of that name would otherwise be replaced without being overwritten. */
static int set_aside_damaged(const struct store *store, const char *name)
{
    char aside[sizeof(STORE_DAMAGED) + FILE_NAME_SIZE];
    (void)snprintf(aside, sizeof(aside), STORE_DAMAGED "%s", name);
    int status = store_set_aside(store, aside, STORE_DISCARDED);
    return status == 0 ? store_set_aside(store, name, STORE_DAMAGED) : status;
}

static int set_aside_deleted(const struct store *store, const char *name)
{
    return store_set_aside(store, name, STORE_DISCARDED);
}

/* Each name leaves the list once it is done, so that a retry does not do it twice. */
static int set_aside_each(struct store *store, struct buffer *names,
                          int (*set_aside)(const struct store *store, const char *name))
{
    while (names->len > 0) {
        size_t last = names->len - 1;
        while (last > 0 && names->data[last - 1] != '\0')
            last--;
        store->has_discarded_files = true;
        int status = set_aside(store, (const char *)names->data + last);
        if (status != 0)
            return status;
        buffer_truncate(names, last);
    }
    buffer_free(names);
    return 0;
}

int store_set_aside_pending(struct store *store)
{
    int status = set_aside_each(store, &store->deleted, set_aside_deleted);
    return status == 0 ? set_aside_each(store, &store->damaged, set_aside_damaged) : status;
}

/* The new names are synced first, or a power cut could leave zeros under a share's own name. */
static int shred_discarded(const struct disk *disk)
{
    struct buffer names = {0};
    int status = disk->sync_names(disk->context);
    if (status == 0)
        status = disk->list(disk->context, &names);
    bool listed = status == 0;
    const char *name = NULL;
    while (listed && (name = store_next_name(&names, name, STORE_DISCARDED)) != NULL) {
        int own = disk->shred(disk->context, name, 0);
        status = status != 0 ? status : own;
    }
    buffer_free(&names);
    return status;
}

static int discard(struct store *store, const char *name)
{
    store->has_discarded_files = true;
    return store_set_aside(store, name, STORE_DISCARDED);
}

int store_shred_leftovers(struct store *store)
{
    int status = store_set_aside_pending(store);
    if (status == 0 && store->stray_share[0] != '\0')
        status = discard(store, store->stray_share);
    if (status != 0)
        return status;
    store->stray_share[0] = '\0';
    status = store->has_discarded_files ? shred_discarded(store->disk) : 0;
    store->has_discarded_files = status != 0;
    return status == 0 && store->has_unfinished_file ? shred_unfinished(store) : status;
}

static bool shred_leftovers(struct store *store, struct error *err)
{
    return store_check(store, store_shred_leftovers(store), "erase a share from", err);
}

/* Every durable write: contents, sync, rename, sync the name. */
bool store_write_bytes(struct store *store, const char *name, struct span bytes, struct error *err)
{
    const struct disk *disk = store->disk;
    /* First, or the new file could be set aside in the place of a damaged one. */
    int status = store_set_aside_pending(store);
    /* Creating the file anew would free the blocks of the last one as they are. */
    if (status == 0 && store->has_unfinished_file)
        status = shred_unfinished(store);
    if (status == 0)
        status = disk->create(disk->context, STORE_UNFINISHED, bytes);
    if (status == 0)
        status = disk->rename(disk->context, STORE_UNFINISHED, name);
    if (status == 0)
        status = disk->sync_names(disk->context);
    else
        (void)shred_unfinished(store);
    return store_check(store, status, "write to", err);
}

bool store_write(struct store *store, const char *name, struct buffer *file, struct error *err)
{
    bool ok = envelope_end(file, err) && store_write_bytes(store, name, buffer_span(file), err);
    buffer_free(file);
    return ok;
}

bool store_write_secret(struct store *store, const char *name, struct buffer *file,
                        struct error *err)
{
    if (store->keys.current == NULL || state_file_seal(store->keys.current, name, file, err))
        return store_write(store, name, file, err);
    buffer_free(file);
    return false;
}

static bool save_entry(void *store, const struct entry *entry, struct error *err)
{
    char name[FILE_NAME_SIZE];
    struct buffer file = {0};
    name_file(name, STORE_ENTRY, &entry->subject, NULL);
    envelope_begin(&file, FILE_STATE_ENTRY);
    put_blob(&file, entry->encoded);
    return store_write(store, name, &file, err);
}

static bool save_share(void *context, const struct record *record, struct span share, millis date,
                       struct error *err)
{
    struct store *store = context;
    char name[FILE_NAME_SIZE];
    struct buffer file = {0};
    if (!shred_leftovers(store, err))
        return false;
    name_file(name, STORE_SHARE, &record->key.id, &record->epoch.id);
    envelope_begin(&file, FILE_STATE_SHARE);
    put_blob(&file, buffer_span(&record->encoded));
    put_u64(&file, (uint64_t)date);
    put_blob(&file, share);
    if (store_write_secret(store, name, &file, err))
        return true;
    /* The node will not hold this epoch, so nothing else would ever erase the file. */
    memcpy(store->stray_share, name, sizeof(name));
    (void)store_shred_leftovers(store);
    return false;
}

static int shred_matching(struct store *store, const char *const *prefixes, size_t count,
                          const struct id *key_id, const char *spared)
{
    const struct disk *disk = store->disk;
    struct buffer names = {0};
    int status = store_set_aside_pending(store);
    if (status == 0)
        status = disk->list(disk->context, &names);
    for (size_t i = 0; i < count; i++) {
        char prefix[FILE_NAME_SIZE];
        name_file(prefix, prefixes[i], key_id, NULL);
        for (const char *name = store_next_name(&names, NULL, prefix); status == 0 && name != NULL;
             name = store_next_name(&names, name, prefix))
            status = strcmp(name, spared) != 0 ? discard(store, name) : 0;
    }
    buffer_free(&names);
    return status == 0 ? store_shred_leftovers(store) : status;
}

static bool save_adopted(void *store, const struct record *record, struct error *err)
{
    char name[FILE_NAME_SIZE];
    struct buffer file = {0};
    name_file(name, STORE_ADOPTED, &record->key.id, NULL);
    envelope_begin(&file, FILE_STATE_ADOPTED);
    put_blob(&file, buffer_span(&record->encoded));
    return store_write(store, name, &file, err);
}

/* The record outlasts a failed overwrite, so that start-up can tell which epoch is not erased. */
static int shred_share(const struct store *store, const struct record *record)
{
    const struct disk *disk = store->disk;
    char name[FILE_NAME_SIZE];
    name_file(name, STORE_SHARE, &record->key.id, &record->epoch.id);
    int status = store_set_aside(store, name, STORE_ERASING);
    if (status == 0)
        status = disk->sync_names(disk->context);
    name_file(name, STORE_ERASING STORE_SHARE, &record->key.id, &record->epoch.id);
    size_t record_end = STORE_HEADER_LEN + sizeof(uint32_t) + record->encoded.len;
    return status == 0 ? disk->shred(disk->context, name, record_end) : status;
}

/*
 * A share that was set aside may be whole, so it goes when the key's epoch moves on. That of the
 * adopted epoch stays, since it may be the only copy of a share that cannot be healed.
 */
static bool erase_share(void *context, const struct record *record, struct error *err)
{
    static const char *const damaged[] = {STORE_DAMAGED STORE_SHARE, STORE_DAMAGED STORE_ADOPTED};
    struct store *store = context;
    int status = shred_share(store, record);
    if (status == 0 && store->has_damaged_files) {
        char spared[FILE_NAME_SIZE] = "";
        const struct node_key *key = keyring_key(&store->node->ring, &record->key.id);
        if (key != NULL && key->adopted != NULL)
            name_file(spared, STORE_DAMAGED STORE_SHARE, &record->key.id, &key->adopted->epoch.id);
        status = shred_matching(store, damaged, COUNT_OF(damaged), &record->key.id, spared);
    }
    return store_check(store, status, "erase a share from", err);
}

static bool erase_key(void *store, const struct id *key_id, struct error *err)
{
    static const char *const prefixes[] = {STORE_SHARE, STORE_ADOPTED, STORE_ERASING STORE_SHARE,
                                           STORE_DAMAGED STORE_SHARE, STORE_DAMAGED STORE_ADOPTED};
    return store_check(store, shred_matching(store, prefixes, COUNT_OF(prefixes), key_id, ""),
                       "erase a key from", err);
}

static bool try_write(void *context, struct error *err)
{
    static const uint8_t filler[8192];
    struct store *store = context;
    const struct disk *disk = store->disk;
    if (!shred_leftovers(store, err))
        return false;
    int status = disk->create(disk->context, STORE_UNFINISHED, SPAN_OF(filler));
    (void)disk->shred(disk->context, STORE_UNFINISHED, sizeof(filler)); /* it holds no secret */
    return store_check(store, status == 0 ? disk->sync_names(disk->context) : status, "write to",
                       err);
}

static bool erase_entry(void *store, const struct id *subject, struct error *err)
{
    static const char *const prefix[] = {STORE_ENTRY};
    return store_check(store, shred_matching(store, prefix, 1, subject, ""), "write to", err);
}

static bool lists_page(const struct policy *policy, const char *name)
{
    char page[FILE_NAME_SIZE];
    for (unsigned i = 0; policy != NULL && i < policy->terms.page_count; i++) {
        name_file(page, STORE_MANIFEST, &policy->terms.pages[i], NULL);
        if (strcmp(page, name) == 0)
            return true;
    }
    return false;
}

/* They hold no secret, and start-up removes any that are left. */
static void remove_old_pages(const struct disk *disk, const struct policy *newest)
{
    struct buffer names = {0};
    const char *name = NULL;
    bool listed = disk->list(disk->context, &names) == 0;
    while (listed && (name = store_next_name(&names, name, STORE_MANIFEST)) != NULL) {
        if (!lists_page(newest, name))
            (void)disk->shred(disk->context, name, FILE_MAX);
    }
    buffer_free(&names);
}

static bool save_policies(void *context, const struct chain *chain, const struct id *pin,
                          struct error *err)
{
    struct store *store = context;
    struct buffer file = {0};
    store->has_policies = true;
    if (!store_save_owner(store, err))
        return false;
    struct heap *own = heap_enter(ORDINARY_HEAP); /* the chain is long, and no secret */
    envelope_begin(&file, FILE_STATE_POLICIES);
    put_blob(&file, SPAN_OF(pin->bytes));
    put_chain(&file, chain, false);
    bool ok = store_write(store, STORE_POLICIES, &file, err);
    (void)heap_enter(own);
    if (ok)
        remove_old_pages(store->disk, chain->newest);
    return ok;
}

static bool save_manifest_page(void *store, const struct id *hash, struct span page,
                               struct error *err)
{
    char name[FILE_NAME_SIZE];
    struct buffer file = {0};
    name_file(name, STORE_MANIFEST, hash, NULL);
    envelope_begin(&file, FILE_STATE_MANIFEST);
    put_blob(&file, page);
    return store_write(store, name, &file, err);
}

/*
 * The file that this replaces is not overwritten. Its keys are either still in the new one or
 * renewed, so after sealing, freed blocks may hold live keys until the next reshare.
 */
static bool save_link_keys(void *store, struct span keys, struct error *err)
{
    struct buffer file = {0};
    if (keys.len == 0)
        return store_check(store, discard(store, STORE_LINK_KEYS), "write to", err) &&
               shred_leftovers(store, err);
    envelope_begin(&file, FILE_STATE_LINK_KEYS);
    put_blob(&file, keys);
    return store_write_secret(store, STORE_LINK_KEYS, &file, err);
}

static bool save_roster_notes(void *store, struct span notes, struct error *err)
{
    struct buffer file = {0};
    struct heap *own = heap_enter(ORDINARY_HEAP); /* they may be long, and are no secret */
    envelope_begin(&file, FILE_STATE_ROSTER_NOTES);
    put_blob(&file, notes);
    bool ok = store_write(store, STORE_ROSTER_NOTES, &file, err);
    (void)heap_enter(own);
    return ok;
}

struct node_storage store_as_storage(struct store *store)
{
    return (struct node_storage){
        store,         save_entry,         save_share,     save_adopted,
        erase_share,   erase_key,          try_write,      erase_entry,
        save_policies, save_manifest_page, save_link_keys, save_roster_notes};
}
