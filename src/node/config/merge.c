#include "node/config/merge.h"

#include "node/config/change_log.h"
#include "node/config/rights.h"
#include "node/peers/mesh.h"
#include "node/roles.h"

#include <stdlib.h>
#include <string.h>

/* What the entry would take the place of. A revocation of format 2 also ends a grant of format 1.
 */
static const struct config_item *item_ended_by(const struct node *node, const struct entry *entry)
{
    return id_is_zero(&entry->pin) ? table_find(&node->ring.items, &entry->subject)
                                   : keyring_grant(&node->ring, &entry->key_id, &entry->pin);
}

/* A tombstone is saved only once the key's shares are gone too. */
bool merge_save(struct node *node, struct config_item *item, struct error *err)
{
    const struct node_storage *storage = &node->storage;
    if (!item->unsaved)
        return true;
    bool ok = storage->save_entry(storage->context, item->entry, err);
    if (item->entry->kind == ENTRY_TOMBSTONE)
        ok = storage->erase_key(storage->context, &item->subject, err) && ok;
    item->unsaved = !ok;
    if (!ok)
        node_note_write_failure(node, err);
    return ok;
}

void merge_save_pending(struct node *node)
{
    struct error err;
    for (size_t i = 0; i < node->ring.items.count; i++) {
        if (!merge_save(node, node->ring.items.rows[i], &err))
            return;
    }
}

static void follow_roster(struct node *node, const struct roster *before)
{
    const struct roster *roster = &node->ring.roster;
    if (node_peers(node) == 0)
        node_log(node, LOG_LEVEL_WARNING, "this node was removed or replaced; stop it and wipe it");
    FOR_EACH_NODE (i, node_peers(node) == 0 ? ALL_NODES : roster_difference(before, roster)) {
        mesh_forget(node, i);
        node_set_alarm(node, ALARM_POLICY_FORK, i, false);
        node->ring.news.peer[i].version = 0;
    }
    /* A key that was full under the old roster has room again. */
    FOR_EACH_KEY (key, &node->ring) {
        if (key->held != NULL && key->held->lower != NULL)
            keyring_touch(&node->ring, key->item);
    }
    node_poll_soon(node);
}

static struct config_item *install(struct node *node, struct entry *entry, struct error *err)
{
    struct roster before = node->ring.roster;
    bool is_first = table_find(&node->ring.items, &entry->subject) == NULL;
    const struct config_item *ended = item_ended_by(node, entry);
    if (node->started && ended != NULL && entry->kind == ENTRY_TOMBSTONE)
        change_log_removal(node, ended, entry);
    struct config_item *item = keyring_install(&node->ring, entry, err);
    if (item == NULL)
        return NULL;
    item->unsaved = true;
    if (!node->started)
        return item;

    struct error write_error;
    change_log_entry(node, item, &before);
    if (is_first && item->key != NULL)
        change_log_early_grants(node, item);
    if (!merge_save(node, item, &write_error))
        node_log(node, LOG_LEVEL_REFUSAL, "a config change holds in memory only for now");
    if (item->entry->kind == ENTRY_ROSTER)
        follow_roster(node, &before);
    mesh_hint(node);
    return item;
}

/* An issuer can deal two keys under one id to different nodes, and their polls must survive that.
 */
static bool check_same_key(const struct node_key *known, const struct key_entry *key,
                           struct error *err)
{
    return key_entry_same_key(&known->entry, key) ||
           FAIL(err, ERROR_DENIED, "key %s has another public key, and keeps it",
                known->entry.name);
}

static bool check_key_entry(const struct node *node, const struct entry *entry, struct error *err)
{
    const struct node_key *known = keyring_key(&node->ring, &entry->subject);
    struct key_entry key;
    return entry->kind != ENTRY_KEY || known == NULL ||
           (key_entry_decode(&key, entry, err) && check_same_key(known, &key, err));
}

/* The policy that waits for the disk may retire the signer, so only a revocation cannot wait. */
static bool check_arrival(const struct node *node, const struct entry *entry, struct error *err)
{
    if (!entry_is_valid(entry, &node->ring.chain, err) || !rights_check_arrival(node, entry, err) ||
        !check_key_entry(node, entry, err))
        return false;
    const struct config_item *ended = item_ended_by(node, entry);
    return node->ring.news.unsaved == NULL ||
           (entry->kind == ENTRY_TOMBSTONE && ended != NULL && ended->client != NULL) ||
           FAIL(err, ERROR_DENIED, "it takes no change until it can store the next policy");
}

/* Under a policy, merge_drop_ended decides what stays. */
static bool check_stored(const struct node *node, const struct entry *entry, struct error *err)
{
    return node->ring.chain.newest != NULL || entry->origin.signer != SIGNER_FIRST_ADMIN ||
           entry_is_valid(entry, &node->ring.chain, err);
}

static void drop(struct node *node, struct config_item *item);

static bool is_stray_grant(const struct keyring *ring, const struct config_item *item)
{
    const struct node_key *key =
        item->client != NULL ? keyring_key(ring, &item->client->key_id) : NULL;
    return key != NULL && !entry_fits_key(item->entry, &key->entry, &ring->chain);
}

static bool has_issuer_of_other_prefix(const struct chain *chain, const struct key_entry *key)
{
    for (unsigned i = 0; chain->newest != NULL && i < chain->newest->terms.issuer_count; i++) {
        const struct policy_issuer *issuer = &chain->newest->terms.issuers[i];
        if (strcmp(issuer->name, key->owner.name) == 0)
            return !issuer_owns(issuer, key);
    }
    return false;
}

/* What came before the item was judged without it. */
static void follow_new_subject(struct node *node, const struct config_item *item)
{
    struct keyring *ring = &node->ring;
    /* The client's revocation may have found no room, so the peers are polled from the start. */
    if (item->client != NULL && rights_config_is_full(node))
        node->signals.policy_changed = true;
    if (item->key == NULL || !has_issuer_of_other_prefix(&ring->chain, &item->key->entry) ||
        !chain_has_manifest(&ring->chain))
        return;
    for (size_t i = ring->items.count; i-- > 0;) {
        struct config_item *other = ring->items.rows[i];
        if (id_equal(&other->entry->key_id, &item->subject) && is_stray_grant(ring, other)) {
            drop(node, other);
            node->signals.policy_changed = true; /* it may have displaced a rightful entry */
        }
    }
}

typedef bool entry_check(const struct node *node, const struct entry *entry, struct error *err);

static struct config_item *merge(struct node *node, struct span encoded, entry_check *check,
                                 struct error *err)
{
    struct entry *entry = entry_parse(encoded, err);
    if (entry == NULL)
        return NULL;
    struct config_item *known = table_find(&node->ring.items, &entry->subject);
    bool wins = known == NULL || entry_outranks(entry, known->entry, &node->ring.chain);
    bool ok = !wins || check(node, entry, err);
    if (ok && wins && known != NULL && entry->kind == ENTRY_ROSTER)
        wins = roster_may_be_in_force(entry, &node->ring.chain);
    if (!ok || !wins) {
        free(entry);
        return ok ? known : NULL;
    }
    struct config_item *item = install(node, entry, err);
    if (item != NULL && known == NULL && node->started)
        follow_new_subject(node, item);
    return item;
}

struct config_item *merge_entry(struct node *node, struct span encoded, struct error *err)
{
    return merge(node, encoded, check_arrival, err);
}

struct config_item *merge_stored_entry(struct node *node, struct span encoded, struct error *err)
{
    return merge(node, encoded, check_stored, err);
}

static struct node_key *merge_both(struct node *node, const struct record *record,
                                   entry_check *check, struct error *err)
{
    struct config_item *item = merge(node, record->fields.roster_entry->encoded, check, err) != NULL
                                   ? merge(node, record->fields.key_entry->encoded, check, err)
                                   : NULL;
    if (item != NULL && item->key == NULL)
        error_set(err, ERROR_REVOKED, "key %s has been deleted", record->key.name);
    return item != NULL ? item->key : NULL;
}

struct node_key *merge_record(struct node *node, const struct record *record, struct error *err)
{
    struct node_key *key = merge_both(node, record, check_arrival, err);
    return key != NULL && check_same_key(key, &record->key, err) ? key : NULL;
}

struct node_key *merge_stored_record(struct node *node, const struct record *record,
                                     struct error *err)
{
    return check_stored(node, record->fields.key_entry, err) &&
                   check_stored(node, record->fields.roster_entry, err)
               ? merge_both(node, record, check_stored, err)
               : NULL;
}

static bool fall_back_to(struct node *node, const struct entry *present, struct span encoded,
                         struct error *err)
{
    if (span_equal_var(present->encoded, encoded))
        return true;
    struct entry *entry = entry_parse(encoded, err);
    return entry != NULL && install(node, entry, err) != NULL;
}

bool merge_roster_of_policy(struct node *node, struct error *err)
{
    return fall_back_to(node, node->ring.roster_entry, node->ring.chain.newest->terms.roster, err);
}

/* The highest key entry in the records on this node's disk, or NULL. */
static const struct entry *best_recorded_entry(const struct node_key *key)
{
    const struct entry *best = key->adopted != NULL ? key->adopted->fields.key_entry : NULL;
    FOR_EACH_HELD (held, key) {
        if (entry_beats(held->record->fields.key_entry, best))
            best = held->record->fields.key_entry;
    }
    return best;
}

static void drop(struct node *node, struct config_item *item)
{
    struct error err;
    const struct entry *recorded = item->key != NULL ? best_recorded_entry(item->key) : NULL;
    if (recorded != NULL) {
        if (!fall_back_to(node, item->entry, recorded->encoded, &err))
            node_log(node, LOG_LEVEL_WARNING, "key %s: %s", item->key->entry.name, err.text);
        return;
    }
    change_log_removal(node, item, NULL);
    /* If the file stays, the next start drops it again. */
    if (!node->storage.erase_entry(node->storage.context, &item->subject, &err))
        node_note_write_failure(node, &err);
    keyring_remove(&node->ring, item);
}

static bool has_ended(const struct chain *chain, const struct entry *entry)
{
    struct error why;
    bool was_checked = chain->newest == NULL && entry->origin.signer == SIGNER_FIRST_ADMIN;
    return (entry->kind == ENTRY_KEY || entry->kind == ENTRY_CLIENT) && !was_checked &&
           !entry_is_valid(entry, chain, &why);
}

void merge_drop_ended(struct node *node)
{
    if (!chain_has_manifest(&node->ring.chain))
        return;
    for (size_t i = node->ring.items.count; i-- > 0;) {
        struct config_item *item = node->ring.items.rows[i];
        if (has_ended(&node->ring.chain, item->entry) || is_stray_grant(&node->ring, item))
            drop(node, item);
    }
}

bool merge_roster(struct node *node, struct span encoded, struct error *err)
{
    struct entry *entry = entry_parse(encoded, err);
    bool ok = entry != NULL &&
              (entry->kind == ENTRY_ROSTER || FAIL(err, ERROR_MALFORMED, "that is not a roster"));
    bool may_differ = ok && (node->ring.chain.newest != NULL || node->ring.news.unsaved != NULL ||
                             entry->origin.signer != SIGNER_FIRST_ADMIN);
    free(entry);
    return ok &&
           (merge_entry(node, encoded, err) != NULL || (may_differ && err->code == ERROR_DENIED));
}

/* The offered roster may be what makes the peer known, so its role is looked up afterwards. */
bool merge_serve_roster(struct node *node, struct inbound_request *call, struct error *err)
{
    struct span offered = get_blob(&call->message.body);
    bool is_keep_alive = call->speaks_v2 && offered.len == 0;
    if (!message_done(&call->message, err) || (!is_keep_alive && !merge_roster(node, offered, err)))
        return false;
    if (keyring_role(&node->ring, &call->pin) == ROLE_UNKNOWN)
        return FAIL(err, ERROR_DENIED,
                    "this identity is not in the cluster, or was replaced or revoked");
    /* A peer that sends this message has no policy, and so cannot verify format 2. */
    const struct entry *own = node->ring.roster_entry;
    bool is_of_use = !is_keep_alive && own->origin.signer == SIGNER_FIRST_ADMIN &&
                     !span_equal_var(own->encoded, offered);
    put_blob(&call->reply, is_of_use ? own->encoded : NO_BYTES);
    return true;
}

bool merge_take_roster(struct node *node, unsigned peer, struct message *reply, struct error *err)
{
    struct span roster = get_blob(&reply->body);
    return message_done(reply, err) && (roster.len == 0 || merge_roster(node, roster, err)) &&
           (mesh_is_open(node, peer) ||
            FAIL(err, ERROR_WRONG_PEER, "its key is not the one in the roster"));
}
