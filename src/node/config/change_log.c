#include "node/config/change_log.h"

#include "node/roles.h"

#include <inttypes.h>
#include <stdio.h>

static const char *name_of_key(const struct node *node, const struct client_entry *client)
{
    const struct node_key *key = keyring_key(&node->ring, &client->key_id);
    return key != NULL ? key->entry.name : NULL;
}

/* Without a policy there is only one signer, and no name. */
static void report(const struct node *node, const struct entry *cause, struct node_event event)
{
    const struct chain *chain = &node->ring.chain;
    char by[ADMIN_LIST_SIZE];
    if (cause == NULL) {
        (void)snprintf(by, sizeof(by), "policy %" PRIu64, chain_version(chain));
        event.by = by;
    } else if (chain->newest != NULL) {
        event.by = entry_signer_names(cause, chain, by);
    }
    event.caught_up = node->is_catching_up;
    keyring_report(&node->ring, &event);
}

static void log_roster(struct node *node, const struct entry *entry, const struct roster *before)
{
    const struct roster *roster = &node->ring.roster;
    char names[NAME_LIST_SIZE];
    node_log(node, LOG_LEVEL_EVENT, "roster %" PRIu64 ": nodes %s", entry->generation,
             roster_names(roster, roster->nodes, names));
    report(node, entry,
           (struct node_event){EVENT_ROSTER, .generation = entry->generation, .detail = names,
                               .roster_before = before, .roster = roster});
}

static void log_key(const struct node *node, const struct config_item *item)
{
    const struct key_entry *key = &item->key->entry;
    char detail[NAME_SIZE];
    (void)snprintf(detail, sizeof(detail), "%s, threshold %u", key->scheme->name, key->threshold);
    report(node, item->entry,
           (struct node_event){EVENT_KEY, .key = key->name, .generation = item->entry->generation,
                               .detail = detail});
}

/* A grant gives nothing without its key, or if an entry of format 2 has taken its place. */
static void log_grant(const struct node *node, const struct config_item *item)
{
    const struct client_entry *client = item->client;
    const char *key = name_of_key(node, client);
    char detail[NAME_SIZE];
    if (key == NULL || keyring_grant(&node->ring, &client->key_id, &client->pin) != item)
        return;
    (void)snprintf(detail, sizeof(detail), "%s%srate %" PRIu32,
                   (client->rights & RIGHT_SIGN) != 0 ? "sign, " : "",
                   (client->rights & RIGHT_DECRYPT) != 0 ? "decrypt, " : "", client->rate);
    report(node, item->entry,
           (struct node_event){EVENT_GRANT, .key = key, .client = client->name, .pin = &client->pin,
                               .generation = item->entry->generation, .detail = detail});
}

void change_log_entry(struct node *node, const struct config_item *item,
                      const struct roster *before)
{
    if (item->entry->kind == ENTRY_ROSTER)
        log_roster(node, item->entry, before);
    else if (item->key != NULL)
        log_key(node, item);
    else if (item->client != NULL)
        log_grant(node, item);
}

void change_log_early_grants(struct node *node, const struct config_item *key)
{
    const struct keyring *ring = &node->ring;
    if (ring->observe == NULL || key->place.key->totals.clients == 0)
        return;
    for (size_t i = 0; i < ring->items.count; i++) {
        const struct config_item *item = ring->items.rows[i];
        if (item->client != NULL && item->place.key == key->place.key)
            log_grant(node, item);
    }
}

void change_log_removal(struct node *node, const struct config_item *item,
                        const struct entry *tombstone)
{
    const struct client_entry *client = item->client;
    if (item->key != NULL) {
        node_log(node, LOG_LEVEL_EVENT, "key %s: deleted", item->key->entry.name);
        report(node, tombstone, (struct node_event){EVENT_DELETE, .key = item->key->entry.name});
    } else if (client != NULL) {
        const char *key = name_of_key(node, client);
        node_log(node, LOG_LEVEL_EVENT, "client %s: revoked", client->name);
        /* Otherwise the grant has had no event, or has ended with its key. */
        if (key != NULL || !node->is_catching_up)
            report(node, tombstone,
                   (struct node_event){EVENT_REVOKE, .key = key, .client = client->name,
                                       .pin = &client->pin});
    }
}
