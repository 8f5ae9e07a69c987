#include "node/config_log.h"

#include "node/host.h"

#include <inttypes.h>
#include <stdio.h>

static const char *name_of_key(const struct node *node, const struct client_entry *client)
{
    const struct node_key *key = keyring_key(&node->ring, &client->key_id);
    return key != NULL ? key->entry.name : NULL;
}

void announce_change(struct node *node, const struct config_item *item)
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

void announce_removal(struct node *node, const struct config_item *item)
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
