/* The file `owner`: whose directory this is, and which programs and keys can read it. */
#include "aux-daemon/store/store.h"

#include <errno.h>

/* Version 0.1.0 refuses format 2. It would ignore policies, and heal beside sealed shares. */
bool store_save_owner(struct store *store, struct error *err)
{
    const struct state_key *key = store->keys.current;
    const struct id check = key != NULL ? key->check : (struct id){0};
    unsigned format = store->has_policies || key != NULL ? 2 : 1;
    if (format == store->owner_format && id_equal(&check, &store->owner_key_check))
        return true;
    struct buffer file = {0};
    envelope_begin_as(&file, FILE_STATE_OWNER, format);
    put_id(&file, &store->cluster);
    put_u8(&file, store->index);
    if (key != NULL)
        put_id(&file, &check);
    if (!store_write(store, STORE_OWNER, &file, err))
        return false;
    store->owner_format = format;
    store->owner_key_check = check;
    return true;
}

static bool compare_owner(struct store *store, struct span file, const struct roster *roster,
                          struct error *err)
{
    struct reader in;
    if (!envelope_open(file, FILE_STATE_OWNER, &in, err))
        return false;
    struct id cluster = get_id(&in);
    unsigned owner = get_u8(&in);
    char name[NAME_LIST_SIZE];
    store->owner_format = envelope_format(file);
    bool is_sealed = store->owner_format > 1 && reader_has_more(&in);
    if (is_sealed)
        store->owner_key_check = get_id(&in);
    if (!reader_done(&in) || owner < 1 || owner > MAX_NODES)
        return FAIL(err, ERROR_MALFORMED, "its owner is malformed");
    if (!id_equal(&cluster, &store->cluster))
        return FAIL(err, ERROR_CONFLICT,
                    "it belongs to another cluster; use that cluster's identity, or a new "
                    "--state-dir");
    if (owner != store->index)
        return FAIL(err, ERROR_CONFLICT,
                    "it belongs to node %s, not node %s; give each node its own --state-dir",
                    roster_names(roster, node_bit(owner), name), roster->node[store->index].name);
    return !is_sealed || state_keys_find(&store->keys, &store->owner_key_check, err) != NULL;
}

/* A directory belongs to a cluster and an index, not a pin, so that a replaced node can keep it. */
bool store_check_owner(struct store *store, const struct roster *roster, struct error *err)
{
    struct buffer file = {0};
    int status = store->disk->read(store->disk->context, STORE_OWNER, STORE_SECRET_MAX, &file);
    bool ok =
        status == ENOENT || ((store_check_read(store, status, err) || FAIL_IN(err, STORE_OWNER)) &&
                             compare_owner(store, buffer_span(&file), roster, err));
    buffer_free(&file);
    if (!ok && err->code == ERROR_MALFORMED)
        error_append(err, "; if the directory is this node's, %sdelete its file '" STORE_OWNER "'",
                     status == EACCES ? "correct its permissions, or " : "");
    return ok || FAIL_IN(err, "state directory %s", store->disk->path);
}
