#include "node/config/merge.h"

#include "node/peers/mesh.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *name_of_key(const struct node *node, const struct client_entry *client)
{
    const struct node_key *key = keyring_key(&node->ring, &client->key_id);
    return key != NULL ? key->entry.name : NULL;
}

static void log_change(struct node *node, const struct config_item *item)
{
    char detail[NAME_LIST_SIZE];
    struct node_event event = {.generation = item->entry->generation, .detail = detail};
    const struct client_entry *client = item->client;
    if (item->entry->kind == ENTRY_ROSTER) {
        event.kind = EVENT_ROSTER;
        node_log(node, LOG_LEVEL_EVENT, "roster %" PRIu64 ": nodes %s", event.generation,
                 roster_names(&node->ring.roster, node->ring.roster.nodes, detail));
    } else if (item->key != NULL) {
        event.kind = EVENT_KEY;
        event.key = item->key->entry.name;
        (void)snprintf(detail, sizeof(detail), "%s, threshold %u", item->key->entry.scheme->name,
                       item->key->entry.threshold);
    } else if (client != NULL) {
        event.kind = EVENT_GRANT;
        event.key = name_of_key(node, client);
        event.client = client->name;
        event.pin = &item->subject;
        (void)snprintf(detail, sizeof(detail), "%s%srate %" PRIu32,
                       (client->rights & RIGHT_SIGN) != 0 ? "sign, " : "",
                       (client->rights & RIGHT_DECRYPT) != 0 ? "decrypt, " : "", client->rate);
    } else {
        return;
    }
    keyring_report(&node->ring, &event);
}

static void log_removal(struct node *node, const struct config_item *item)
{
    if (item->key != NULL) {
        node_log(node, LOG_LEVEL_EVENT, "key %s: deleted", item->key->entry.name);
        keyring_report(&node->ring,
                       &(struct node_event){EVENT_DELETE, .key = item->key->entry.name});
    } else if (item->client != NULL) {
        node_log(node, LOG_LEVEL_EVENT, "client %s: revoked", item->client->name);
        keyring_report(&node->ring,
                       &(struct node_event){EVENT_REVOKE, .key = name_of_key(node, item->client),
                                            .client = item->client->name, .pin = &item->subject});
    }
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
    FOR_EACH_NODE (i, node_peers(node) == 0 ? ALL_NODES : roster_difference(before, roster))
        mesh_forget(node, i);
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
    const struct config_item *known = table_find(&node->ring.items, &entry->subject);
    if (node->started && known != NULL && entry->kind == ENTRY_TOMBSTONE)
        log_removal(node, known);
    struct config_item *item = keyring_install(&node->ring, entry, err);
    if (item == NULL)
        return NULL;
    item->unsaved = true;
    if (!node->started)
        return item;

    struct error write_error;
    log_change(node, item);
    if (!merge_save(node, item, &write_error))
        node_log(node, LOG_LEVEL_REFUSAL, "a config change holds in memory only for now");
    if (item->entry->kind == ENTRY_ROSTER)
        follow_roster(node, &before);
    mesh_hint(node);
    return item;
}

struct config_item *merge_entry(struct node *node, struct span encoded, struct error *err)
{
    struct entry *entry = entry_parse(encoded, err);
    if (entry == NULL)
        return NULL;
    struct config_item *known = table_find(&node->ring.items, &entry->subject);
    if (known != NULL && !entry_beats(entry, known->entry)) {
        free(entry);
        return known;
    }
    if (entry_is_valid(entry, &node->ring.chain, err))
        return install(node, entry, err);
    free(entry);
    return NULL;
}

struct node_key *merge_record(struct node *node, const struct record *record, struct error *err)
{
    struct config_item *item = merge_entry(node, record->fields.roster_entry->encoded, err) != NULL
                                   ? merge_entry(node, record->fields.key_entry->encoded, err)
                                   : NULL;
    if (item != NULL && item->key == NULL)
        error_set(err, ERROR_REVOKED, "key %s has been deleted", record->key.name);
    return item != NULL ? item->key : NULL;
}

static bool merge_roster(struct node *node, struct span encoded, struct error *err)
{
    struct entry *entry = entry_parse(encoded, err);
    bool ok = entry != NULL &&
              (entry->kind == ENTRY_ROSTER || FAIL(err, ERROR_MALFORMED, "that is not a roster"));
    free(entry);
    return ok && merge_entry(node, encoded, err) != NULL;
}

/* The offered roster may be what makes the peer known, so its role is looked up afterwards. */
bool merge_serve_roster(struct node *node, struct inbound_request *call, struct error *err)
{
    struct span offered = get_blob(&call->message.body);
    if (!message_done(&call->message, err) || !merge_roster(node, offered, err))
        return false;
    if (keyring_role(&node->ring, &call->pin) == ROLE_UNKNOWN)
        return FAIL(err, ERROR_DENIED,
                    "this identity is not in the cluster, or was replaced or revoked");
    struct span own = node->ring.roster_entry->encoded;
    put_blob(&call->reply, span_equal_var(own, offered) ? NO_BYTES : own);
    return true;
}

bool merge_take_roster(struct node *node, unsigned peer, struct message *reply, struct error *err)
{
    struct span roster = get_blob(&reply->body);
    return message_done(reply, err) && (roster.len == 0 || merge_roster(node, roster, err)) &&
           (mesh_is_open(node, peer) ||
            FAIL(err, ERROR_WRONG_PEER, "its key is not the one in the roster"));
}

void merge_tick(struct node *node)
{
    struct error err;
    if (!node->write_failed || !node_is_due(node, node->retry_writes_at))
        return;
    millis retry_at = node->now + WRITE_RETRY_PERIOD;
    node->retry_writes_at = node->now;
    if (node->storage.try_write(node->storage.context, &err))
        merge_save_pending(node);
    else
        node->retry_writes_at = retry_at;
    if (node_is_due(node, node->retry_writes_at)) {
        node->write_failed = false;
        node_log(node, LOG_LEVEL_EVENT, "the state directory can be written again");
    }
}

void merge_take_notice(struct node *node, unsigned peer, const struct policy_head *head)
{
    node_set_alarm(node, ALARM_POLICY_FORK, peer,
                   chain_contradicts(&node->ring.chain, head->version, &head->hash));
}
