/* Sealing a directory, changing its key and unsealing it. A start resumes what the last began. */
#include "aux-daemon/store/store.h"

#include <stdio.h>

/*
 * The old file gets a second name, under which it is overwritten once the new one has taken its
 * first. So the share always has its name, and the old contents are never freed as they are.
 */
static bool convert_file(struct store *store, const char *name, struct error *err)
{
    const struct disk *disk = store->disk;
    char second[sizeof(STORE_DISCARDED) + FILE_NAME_SIZE];
    struct buffer file = {0};
    (void)snprintf(second, sizeof(second), STORE_DISCARDED "%s", name);
    store->has_discarded_files = true;
    bool ok =
        store_check(store, disk->read(disk->context, name, &file), "read", err) &&
        state_file_unseal(&store->keys, name, &file, err) &&
        (file.len > ID_LEN || FAIL(err, ERROR_STORAGE, "%s was cut short", name)) &&
        store_check(store, disk->link(disk->context, name, second), "make a hard link in", err) &&
        store_check(store, disk->sync_names(disk->context), "write to", err);
    if (ok) {
        buffer_truncate(&file, file.len - ID_LEN); /* the checksum */
        ok = store_write_secret(store, name, &file, err);
    }
    buffer_free(&file);
    return ok;
}

/* A damaged file cannot be sealed, and may hold nearly a whole share. */
static bool discard_damaged(struct store *store, struct error *err)
{
    const struct disk *disk = store->disk;
    struct buffer names = {0};
    int status = disk->list(disk->context, &names);
    const char *name = NULL;
    while (status == 0 && (name = store_next_name(&names, name, STORE_DAMAGED)) != NULL) {
        struct buffer file = {0};
        if (disk->read(disk->context, name, &file) != 0 ||
            !state_file_has_key(buffer_span(&file), store->keys.current))
            status = store_discard(store, name);
        buffer_free(&file);
    }
    buffer_free(&names);
    return store_check(store, status, "write to", err);
}

/* `owner` names a key for as long as any file is sealed. */
bool store_convert(struct store *store, const struct buffer *names, struct error *err)
{
    bool seals = store->keys.current != NULL;
    if (seals && !(store_save_owner(store, err) && discard_damaged(store, err)))
        return false;
    for (const char *name = NULL; (name = store_next_name(names, name, "")) != NULL;) {
        if (!convert_file(store, name, err))
            return false;
    }
    return store_save_owner(store, err);
}
