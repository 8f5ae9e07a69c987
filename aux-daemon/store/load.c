/* Reading the state directory at start-up. */
#include "aux-daemon/store/store.h"

#include "base/secret/heap.h"
#include "config/file.h"

#include <errno.h>
#include <string.h>

/* What must change on disk, kept until every file has proved to be of a known format. */
struct loading {
    struct store *store;
    struct node *node;
    struct buffer names;
    struct buffer to_convert; /* not sealed as the state keys ask */
};

static bool check_done(const struct reader *in, struct error *err)
{
    return reader_done(in) || FAIL(err, ERROR_MALFORMED, "the file is malformed");
}

static bool restore(struct node *node, enum file_kind kind, struct reader *in, struct error *err)
{
    struct span first = get_blob(in);
    if (kind == FILE_STATE_POLICIES) {
        struct reader owner = reader_of(first);
        struct id pin = get_id(&owner);
        return check_done(&owner, err) && node_restore_policies(node, &pin, in, err);
    }
    if (kind == FILE_STATE_MANIFEST)
        return check_done(in, err) && node_restore_manifest_page(node, first, err);
    if (kind == FILE_STATE_LINK_KEYS)
        return check_done(in, err) && node_restore_link_keys(node, first, err);
    if (kind == FILE_STATE_ENTRY)
        return check_done(in, err) && node_restore_entry(node, first, err);
    if (kind == FILE_STATE_ROSTER_NOTES)
        return check_done(in, err) && node_restore_roster_notes(node, first, err);
    if (kind == FILE_STATE_ADOPTED)
        return check_done(in, err) && node_restore_adopted(node, first, err);
    millis date = (millis)(get_u64(in) & (UINT64_MAX >> 2));
    struct span share = get_blob(in);
    return check_done(in, err) && node_restore_share(node, first, share, date, err);
}

/*
 * A node that set its policies aside would obey retired admins, and one without its link keys would
 * take any old copy of a peer's file for that peer. So those two are not set aside.
 */
static const struct file_type {
    const char *prefix; /* the whole name, unless it ends in a hyphen */
    enum file_kind kind;
    bool is_secret;
    bool is_vital;
} file_types[] = {
    {STORE_POLICIES, FILE_STATE_POLICIES, false, true},
    {STORE_MANIFEST, FILE_STATE_MANIFEST, false, false},
    {STORE_LINK_KEYS, FILE_STATE_LINK_KEYS, true, true},
    {STORE_ENTRY, FILE_STATE_ENTRY, false, false},
    {STORE_ROSTER_NOTES, FILE_STATE_ROSTER_NOTES, false, false},
    {STORE_ADOPTED, FILE_STATE_ADOPTED, false, false},
    {STORE_SHARE, FILE_STATE_SHARE, true, false},
};

static void add_name(struct buffer *names, const char *name)
{
    struct heap *own = heap_enter(ORDINARY_HEAP); /* the list may be long, and is no secret */
    put_bytes(names, name, strlen(name) + 1);
    (void)heap_enter(own);
}

static void note_damage(struct loading *loading, const char *name, const struct error *why)
{
    store_warn(loading->store, "%s/%s: %s; setting it aside", loading->store->disk->path, name,
               why->text);
    add_name(&loading->store->damaged, name);
}

static bool take_file(struct loading *loading, const struct file_type *type, const char *name,
                      struct buffer *file, struct error *err)
{
    const struct state_keys *keys = &loading->store->keys;
    bool converts = type->is_secret && !state_file_has_key(buffer_span(file), keys->current);
    struct reader in;
    if ((type->is_secret && !state_file_unseal(keys, name, file, err)) ||
        !envelope_open(buffer_span(file), type->kind, &in, err) ||
        !restore(loading->node, type->kind, &in, err))
        return false;
    if (converts)
        add_name(&loading->to_convert, name);
    loading->store->has_policies |= type->kind == FILE_STATE_POLICIES;
    return true;
}

/* The other files may be more than the secret heap has room for. */
static int read_file(const struct disk *disk, const struct file_type *type, const char *name,
                     struct buffer *file)
{
    if (type->is_secret)
        return disk->read(disk->context, name, STORE_SECRET_MAX, file);
    struct heap *own = heap_enter(ORDINARY_HEAP);
    int status = disk->read(disk->context, name, FILE_MAX, file);
    (void)heap_enter(own);
    return status;
}

static bool load_file(struct loading *loading, const struct file_type *type, const char *name,
                      struct error *err)
{
    const struct disk *disk = loading->store->disk;
    struct buffer file = {0};
    int status = read_file(disk, type, name, &file);
    bool ok =
        store_check_read(loading->store, status, err) && take_file(loading, type, name, &file, err);
    buffer_free(&file);
    if (ok)
        return true;
    bool is_damaged = err->code == ERROR_MALFORMED || err->code == ERROR_DENIED;
    if (status == EACCES && type->is_vital)
        error_append(err, "; correct its permissions");
    else if (is_damaged && type->is_vital)
        error_append(err, "; give the node a new identity with 'hermes-dealer node replace', and "
                          "then delete this file");
    if (err->code == ERROR_REVOKED)
        add_name(&loading->store->deleted, name);
    else if (is_damaged && !type->is_vital)
        note_damage(loading, name, err);
    else
        return FAIL_IN(err, "%s/%s", disk->path, name);
    return true;
}

static void warn_of_copy(const struct store *store, const char *name)
{
    store_warn(store, "%s/%s is not the node's, and is neither read, sealed nor erased; remove it",
               store->disk->path, name);
}

static bool load_files(struct loading *loading, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(file_types); i++) {
        const char *prefix = file_types[i].prefix;
        const char *name = NULL;
        while ((name = store_next_name(&loading->names, name, prefix)) != NULL) {
            if (prefix[strlen(prefix) - 1] != '-' && strcmp(name, prefix) != 0)
                warn_of_copy(loading->store, name);
            else if (!load_file(loading, &file_types[i], name, err))
                return false;
        }
    }
    const char *name = NULL;
    while ((name = store_next_name(&loading->names, name, DISK_FOREIGN)) != NULL)
        warn_of_copy(loading->store, name);
    return !loading->to_convert.failed || FAIL_MEMORY(err);
}

/* A read error may have passed. If the file cannot be renamed, the next start finds it again. */
static void retry_damaged_shares(struct loading *loading)
{
    static const struct file_type share = {STORE_SHARE, FILE_STATE_SHARE, true, false};
    const struct disk *disk = loading->store->disk;
    const char *aside = NULL;
    while ((aside = store_next_name(&loading->names, aside, STORE_DAMAGED STORE_SHARE)) != NULL) {
        struct error why;
        struct buffer file = {0};
        const char *name = aside + strlen(STORE_DAMAGED);
        if (store_next_name(&loading->names, NULL, name) == NULL &&
            read_file(disk, &share, aside, &file) == 0 &&
            take_file(loading, &share, name, &file, &why))
            (void)disk->rename(disk->context, aside, name);
        buffer_free(&file);
    }
}

/* The share may be partly zeros, so the checksum says nothing. The node verifies the record. */
static void load_unerased_shares(struct loading *loading)
{
    const struct disk *disk = loading->store->disk;
    const char *name = NULL;
    while ((name = store_next_name(&loading->names, name, STORE_ERASING)) != NULL) {
        struct buffer file = {0};
        int status = disk->read(disk->context, name, STORE_SECRET_MAX, &file);
        struct reader in = reader_of(buffer_span(&file));
        (void)get_span(&in, STORE_HEADER_LEN);
        if (status != 0 || !node_restore_unerased(loading->node, get_blob(&in)))
            add_name(&loading->store->deleted, name);
        buffer_free(&file);
    }
}

/* What cannot be overwritten does not stop the node. It shows in status, and is retried. */
static void shred_leftovers(struct loading *loading)
{
    struct error why;
    struct store *store = loading->store;
    if (!store_check(store, store_shred_leftovers(store), "erase a share from", &why))
        node_note_write_failure(loading->node, &why);
}

/* The sync matters: a process that died after a rename may have left it in the cache only. */
static bool tidy(struct loading *loading, struct error *err)
{
    struct error why;
    struct store *store = loading->store;
    const struct disk *disk = store->disk;
    retry_damaged_shares(loading);
    load_unerased_shares(loading);
    if (loading->to_convert.failed || store->damaged.failed || store->deleted.failed)
        return FAIL_MEMORY(err);
    store->has_damaged_files =
        store->damaged.len > 0 || store_next_name(&loading->names, NULL, STORE_DAMAGED) != NULL;
    store->has_discarded_files = store_next_name(&loading->names, NULL, STORE_DISCARDED) != NULL;

    int writing = disk->check_writable != NULL ? disk->check_writable(disk->context) : 0;
    if (writing == 0)
        writing = store_set_aside_pending(store);
    int syncing = disk->sync_names(disk->context);
    if (syncing != EROFS && !store_check(store, syncing, "write to", err))
        return false;
    if (store_check(store, writing != 0 ? writing : syncing, "write to", &why))
        shred_leftovers(loading);
    else
        node_note_write_failure(loading->node, &why);
    return true;
}

static bool convert(struct loading *loading, struct error *err)
{
    struct store *store = loading->store;
    if (store->keys.current == NULL && store->keys.old == NULL)
        return true;
    if (!store_convert(store, &loading->to_convert, err))
        return false;
    if (loading->to_convert.len > 0 && store->keys.current != NULL)
        store->warn(store->warn_context, LOG_LEVEL_EVENT,
                    "files were sealed; run 'hermes-dealer reshare', since snapshots and freed "
                    "blocks may hold the present shares and link keys");
    shred_leftovers(loading);
    return true;
}

static bool claim(struct loading *loading, struct error *err)
{
    /* With no owner on record, files that do not verify are more likely another node's. */
    if (loading->store->damaged.len > 0)
        return FAIL(err, ERROR_CONFLICT,
                    "state directory %s has no owner, and files that are not this node's; use a "
                    "new --state-dir",
                    loading->store->disk->path);
    /* A directory that is to be unsealed gets its owner afterwards. */
    return (loading->store->keys.current == NULL && loading->store->keys.old != NULL) ||
           store_save_owner(loading->store, err);
}

bool store_load(struct store *store, const struct credentials *credentials, struct node *node,
                struct error *err)
{
    struct loading loading = {.store = store, .node = node};
    store->node = node;
    store->cluster = credentials->chain.cluster;
    store->index = roster_find_pin(&credentials->roster, &credentials->identity.pin);
    store->has_unfinished_file = true;
    bool ok =
        store_check_owner(store, &credentials->roster, err) &&
        store_check(store, store->disk->list(store->disk->context, &loading.names), "read", err) &&
        load_files(&loading, err) && (store->owner_format != 0 || claim(&loading, err)) &&
        tidy(&loading, err) && convert(&loading, err);
    buffer_free(&loading.to_convert);
    buffer_free(&loading.names);
    return ok;
}
