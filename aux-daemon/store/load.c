/* Reading the state directory at start-up. */
#include "aux-daemon/store/store.h"

#include "config/envelope.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* What must change on disk, kept until every file has proved to be of a known format. */
struct loading {
    struct store *store;
    struct node *node;
    struct buffer names;
    struct buffer damaged;
    struct buffer deleted; /* and those that were being erased, if the node does not list them */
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
    if (kind == FILE_STATE_ADOPTED)
        return check_done(in, err) && node_restore_adopted(node, first, err);
    millis date = (millis)(get_u64(in) & (UINT64_MAX >> 2));
    struct span share = get_blob(in);
    return check_done(in, err) && node_restore_share(node, first, share, date, err);
}

static const struct file_type {
    const char *prefix;
    enum file_kind kind;
} file_types[] = {
    {STORE_POLICIES, FILE_STATE_POLICIES},   {STORE_MANIFEST, FILE_STATE_MANIFEST},
    {STORE_LINK_KEYS, FILE_STATE_LINK_KEYS}, {STORE_ENTRY, FILE_STATE_ENTRY},
    {STORE_ADOPTED, FILE_STATE_ADOPTED},     {STORE_SHARE, FILE_STATE_SHARE},
};

static void note_damage(struct loading *loading, const char *name, const struct error *why)
{
    char line[2 * ERROR_TEXT_MAX];
    (void)snprintf(line, sizeof(line), "%s/%s: %s; setting it aside", loading->store->disk->path,
                   name, why->text);
    loading->store->warn(loading->store->warn_context, LOG_LEVEL_WARNING, line);
    put_bytes(&loading->damaged, name, strlen(name) + 1);
}

static bool load_file(struct loading *loading, const struct file_type *type, const char *name,
                      struct error *err)
{
    const struct disk *disk = loading->store->disk;
    struct buffer file = {0};
    struct reader in;
    bool ok = store_check(loading->store, disk->read(disk->context, name, &file), "read", err) &&
              envelope_open(buffer_span(&file), type->kind, &in, err) &&
              restore(loading->node, type->kind, &in, err);
    buffer_free(&file);
    if (ok)
        return true;
    if (err->code == ERROR_REVOKED)
        put_bytes(&loading->deleted, name, strlen(name) + 1);
    else if (err->code == ERROR_MALFORMED || err->code == ERROR_DENIED)
        note_damage(loading, name, err);
    else
        return FAIL_IN(err, "%s/%s", disk->path, name);
    return true;
}

static bool load_files(struct loading *loading, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(file_types); i++) {
        const char *name = NULL;
        while ((name = store_next_name(&loading->names, name, file_types[i].prefix)) != NULL) {
            if (!load_file(loading, &file_types[i], name, err))
                return false;
        }
    }
    return true;
}

/* The share may be partly zeros, so the checksum says nothing. The node verifies the record. */
static void load_unerased_shares(struct loading *loading)
{
    const struct disk *disk = loading->store->disk;
    const char *name = NULL;
    while ((name = store_next_name(&loading->names, name, STORE_ERASING)) != NULL) {
        struct buffer file = {0};
        int status = disk->read(disk->context, name, &file);
        struct reader in = reader_of(buffer_span(&file));
        (void)get_span(&in, STORE_HEADER_LEN);
        if (status != 0 || !node_restore_unerased(loading->node, get_blob(&in)))
            put_bytes(&loading->deleted, name, strlen(name) + 1);
        buffer_free(&file);
    }
}

/* An earlier file of that name would otherwise be replaced without being overwritten. */
static int set_aside_damaged(const struct store *store, const char *name)
{
    char aside[sizeof(STORE_DAMAGED) + FILE_NAME_SIZE];
    (void)snprintf(aside, sizeof(aside), STORE_DAMAGED "%s", name);
    int status = store_set_aside(store, aside, STORE_DISCARDED);
    return status == 0 ? store_set_aside(store, name, STORE_DAMAGED) : status;
}

/*
 * The sync matters: a process that died after a rename may have left it in the cache only. What
 * cannot be overwritten does not keep the node from signing. It shows in status, and is retried.
 */
static bool tidy(struct loading *loading, struct error *err)
{
    struct store *store = loading->store;
    int status = 0;
    const char *name = NULL;
    load_unerased_shares(loading);
    while (status == 0 && (name = store_next_name(&loading->deleted, name, "")) != NULL)
        status = store_set_aside(store, name, STORE_DISCARDED);
    while (status == 0 && (name = store_next_name(&loading->damaged, name, "")) != NULL)
        status = set_aside_damaged(store, name);
    if (status == 0)
        status = store->disk->sync_names(store->disk->context);
    if (!store_check(store, status, "write to", err))
        return false;

    struct error why;
    store->has_damaged_files =
        loading->damaged.len > 0 || store_next_name(&loading->names, NULL, STORE_DAMAGED) != NULL;
    store->has_discarded_files = loading->damaged.len > 0 || loading->deleted.len > 0 ||
                                 store_next_name(&loading->names, NULL, STORE_DISCARDED) != NULL;
    if (!store_check(store, store_shred_leftovers(store), "erase a share from", &why))
        node_note_write_failure(loading->node, &why);
    return true;
}

static bool compare_owner(struct span file, const struct credentials *credentials, unsigned index,
                          struct error *err)
{
    struct reader in;
    if (!envelope_open(file, FILE_STATE_OWNER, &in, err)) {
        if (err->code == ERROR_MALFORMED)
            error_append(err,
                         "; if the directory is this node's, delete its file '" STORE_OWNER "'");
        return false;
    }
    struct id admin = get_id(&in);
    unsigned owner = get_u8(&in);
    char name[NAME_LIST_SIZE];
    if (!check_done(&in, err))
        return false;
    if (!id_equal(&admin, &credentials->chain.cluster))
        return FAIL(err, ERROR_CONFLICT,
                    "it belongs to another cluster; use that cluster's identity, or a new "
                    "--state-dir");
    return owner == index ||
           FAIL(err, ERROR_CONFLICT,
                "it belongs to node %s, not node %s; give each node its own --state-dir",
                roster_names(&credentials->roster, node_bit(owner), name),
                credentials->roster.node[index].name);
}

/* A directory belongs to a cluster and an index, not a pin, so that a replaced node can keep it. */
static bool check_owner(struct store *store, const struct credentials *credentials, unsigned index,
                        bool *unclaimed, struct error *err)
{
    struct buffer file = {0};
    int status = store->disk->read(store->disk->context, STORE_OWNER, &file);
    *unclaimed = status == ENOENT;
    bool ok = *unclaimed || (store_check(store, status, "read", err) &&
                             (compare_owner(buffer_span(&file), credentials, index, err) ||
                              FAIL_IN(err, "state directory %s", store->disk->path)));
    buffer_free(&file);
    return ok;
}

static bool claim(struct loading *loading, struct error *err)
{
    /* With no owner on record, files that do not verify are more likely another node's. */
    if (loading->damaged.len > 0)
        return FAIL(err, ERROR_CONFLICT,
                    "state directory %s has no owner, and files that are not this node's; use a "
                    "new --state-dir",
                    loading->store->disk->path);
    return store_write_owner(loading->store, 1, err);
}

bool store_load(struct store *store, const struct credentials *credentials, struct node *node,
                struct error *err)
{
    struct loading loading = {.store = store, .node = node};
    unsigned index = roster_find_pin(&credentials->roster, &credentials->identity.pin);
    bool unclaimed = false;
    store->cluster = credentials->chain.cluster;
    store->index = index;
    store->has_unfinished_file = true;
    bool ok =
        check_owner(store, credentials, index, &unclaimed, err) &&
        store_check(store, store->disk->list(store->disk->context, &loading.names), "read", err) &&
        load_files(&loading, err) && (!unclaimed || claim(&loading, err)) && tidy(&loading, err);
    buffer_free(&loading.names);
    buffer_free(&loading.damaged);
    buffer_free(&loading.deleted);
    return ok;
}
