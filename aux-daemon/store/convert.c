/* Sealing a directory, changing its key and unsealing it. A start resumes what the last began. */
#include "aux-daemon/store/store.h"

#include <stdio.h>

/*
 * The old file gets a second name, under which it is overwritten once the new one has taken its
 * first. So the share always has its name, and the old contents are never freed as they are.
 */
static bool keep_for_overwriting(struct store *store, const char *name, struct error *err)
{
    const struct disk *disk = store->disk;
    char second[sizeof(STORE_DISCARDED) + FILE_NAME_SIZE];
    (void)snprintf(second, sizeof(second), STORE_DISCARDED "%s", name);
    store->has_discarded_files = true;
    return store_check(store, disk->link(disk->context, name, second), "make a hard link in",
                       err) &&
           store_check(store, disk->sync_names(disk->context), "write to", err);
}

static bool read_whole(const struct store *store, const char *name, struct buffer *file,
                       struct error *err)
{
    const struct disk *disk = store->disk;
    return store_check_read(store, disk->read(disk->context, name, STORE_SECRET_MAX, file), err) ||
           FAIL_IN(err, "%s/%s", disk->path, name);
}

static bool convert_file(struct store *store, const char *name, struct error *err)
{
    struct buffer file = {0};
    bool ok = read_whole(store, name, &file, err) &&
              state_file_unseal(&store->keys, name, &file, err) &&
              (file.len > ID_LEN || FAIL(err, ERROR_STORAGE, "%s was cut short", name)) &&
              keep_for_overwriting(store, name, err);
    if (ok) {
        buffer_truncate(&file, file.len - ID_LEN); /* the checksum */
        ok = store_write_secret(store, name, &file, err);
    }
    buffer_free(&file);
    return ok;
}

/* It may hold nearly a whole share, which someone could mend. So it is sealed byte for byte. */
static bool convert_damaged(struct store *store, const char *name, struct span stored,
                            struct error *err)
{
    struct buffer opened = {0};
    struct buffer file = {0};
    put_span(&opened, stored);
    bool was_sealed = !state_file_has_key(stored, NULL) &&
                      state_file_unseal(&store->keys, name, &opened, err) && !opened.failed &&
                      opened.len >= STORE_HEADER_LEN + ID_LEN;
    struct span bytes = was_sealed ? (struct span){opened.data + STORE_HEADER_LEN,
                                                   opened.len - STORE_HEADER_LEN - ID_LEN}
                                   : stored;
    bool ok = true;
    if (store->keys.current != NULL) {
        envelope_begin(&file, FILE_STATE_SEALED);
        put_span(&file, bytes);
        ok = keep_for_overwriting(store, name, err) && store_write_secret(store, name, &file, err);
    } else if (was_sealed) {
        ok = keep_for_overwriting(store, name, err) && store_write_bytes(store, name, bytes, err);
    }
    buffer_free(&opened);
    buffer_free(&file);
    return ok;
}

static bool convert_all_damaged(struct store *store, struct error *err)
{
    struct buffer names = {0};
    bool ok = store_check(store, store->disk->list(store->disk->context, &names), "read", err);
    const char *name = NULL;
    while (ok && (name = store_next_name(&names, name, STORE_DAMAGED)) != NULL) {
        struct buffer file = {0};
        if (read_whole(store, name, &file, err))
            ok = state_file_has_key(buffer_span(&file), store->keys.current) ||
                 convert_damaged(store, name, buffer_span(&file), err);
        else if (err->code == ERROR_MALFORMED)
            store_warn(store, "%s, so it is neither sealed nor unsealed", err->text);
        else
            ok = false;
        buffer_free(&file);
    }
    buffer_free(&names);
    return ok;
}

/* `owner` names a key for as long as any file is sealed. */
bool store_convert(struct store *store, const struct buffer *names, struct error *err)
{
    if ((store->keys.current != NULL && !store_save_owner(store, err)) ||
        !convert_all_damaged(store, err))
        return false;
    for (const char *name = NULL; (name = store_next_name(names, name, "")) != NULL;) {
        if (!convert_file(store, name, err))
            return false;
    }
    return store_save_owner(store, err);
}
