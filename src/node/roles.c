#include "node/roles.h"

#include <stdio.h>

/* Format 1 names a client by its pin alone. Its tombstone is final, and its grant gives way. */
struct config_item *keyring_grant(const struct keyring *ring, const struct id *key_id,
                                  const struct id *pin)
{
    struct config_item *of_pin = table_find(&ring->items, pin);
    if (of_pin != NULL && of_pin->entry->kind == ENTRY_TOMBSTONE)
        return of_pin;
    const struct pin_grants *grants = table_find(&ring->pins, pin);
    const struct pin_grant *grant = grants != NULL ? table_find(&grants->by_key, key_id) : NULL;
    if (grant != NULL)
        return grant->item;
    bool is_granted = of_pin != NULL && of_pin->client != NULL &&
                      id_compare_var(&of_pin->client->pin, pin) == 0 &&
                      id_compare_var(&of_pin->client->key_id, key_id) == 0;
    return is_granted ? of_pin : NULL;
}

static struct config_item *live_grant(const struct keyring *ring, const struct id *key_id,
                                      const struct id *pin)
{
    struct config_item *item = keyring_grant(ring, key_id, pin);
    return item != NULL && item->client != NULL && keyring_key(ring, key_id) != NULL ? item : NULL;
}

struct config_item *keyring_client(const struct keyring *ring, const struct id *pin)
{
    const struct config_item *of_pin = table_find(&ring->items, pin);
    const struct pin_grants *grants = table_find(&ring->pins, pin);
    struct config_item *found = of_pin != NULL && of_pin->client != NULL
                                    ? live_grant(ring, &of_pin->client->key_id, pin)
                                    : NULL;
    for (size_t i = 0; found == NULL && grants != NULL && i < grants->by_key.count; i++) {
        const struct pin_grant *grant = grants->by_key.rows[i];
        found = grant->item->client != NULL ? live_grant(ring, &grant->key_id, pin) : NULL;
    }
    return found;
}

bool keyring_names_pin(const struct keyring *ring, const struct id *pin)
{
    return table_find(&ring->items, pin) != NULL || table_find(&ring->pins, pin) != NULL;
}

bool keyring_is_tester(const struct keyring *ring, const struct id *pin)
{
    for (size_t i = 0; i < QUORUM_LINKS_MAX; i++) {
        const struct quorum_link *quorum = &ring->quorum_links[i];
        if (quorum->link != 0 && id_compare_var(&quorum->tester, pin) == 0)
            return !id_is_zero(pin);
    }
    return false;
}

bool keyring_is_incoming(const struct keyring *ring, const struct id *pin)
{
    const struct policy *proposed = ring->news.proposed;
    return proposed != NULL && policy_find_admin(&proposed->terms, pin) != NULL;
}

bool keyring_needs_no_grant(const struct keyring *ring, const struct id *key_id,
                            const struct id *pin)
{
    /* The policy that waits for the disk may be the one that retires this peer. */
    if (ring->news.unsaved != NULL)
        return false;
    const struct policy_issuer *issuer = chain_issuer(&ring->chain, pin);
    const struct node_key *key = issuer != NULL ? keyring_key(ring, key_id) : NULL;
    return (key != NULL && issuer_owns(issuer, &key->entry)) ||
           (chain_quorum(&ring->chain) == 1 && chain_admin_name(&ring->chain, pin) != NULL) ||
           keyring_is_tester(ring, pin);
}

enum role keyring_role(const struct keyring *ring, const struct id *pin)
{
    if (chain_admin_name(&ring->chain, pin) != NULL)
        return ROLE_ADMIN;
    if (id_compare_var(pin, &ring->roster.cron) == 0)
        return ROLE_CRON;
    if (roster_find_pin(&ring->roster, pin) != 0)
        return ROLE_NODE;
    if (chain_issuer(&ring->chain, pin) != NULL)
        return ROLE_ISSUER;
    if (keyring_is_incoming(ring, pin) || keyring_is_tester(ring, pin))
        return ROLE_ADMIN;
    return keyring_client(ring, pin) != NULL ? ROLE_CLIENT : ROLE_UNKNOWN;
}

/* NULL if the role says it all. */
static const char *name_in_role(const struct keyring *ring, enum role role, const struct id *pin)
{
    switch (role) {
    case ROLE_NODE:
        return ring->roster.node[roster_find_pin(&ring->roster, pin)].name;
    case ROLE_CLIENT:
        return keyring_client(ring, pin)->client->name;
    case ROLE_ISSUER:
        return chain_issuer(&ring->chain, pin)->name;
    case ROLE_ADMIN:
        return ring->chain.newest != NULL ? chain_admin_name(&ring->chain, pin) : NULL;
    default:
        return NULL;
    }
}

/* A client entry of the pin, even if its key is gone. */
static const struct client_entry *former_client(const struct keyring *ring, const struct id *pin)
{
    const struct pin_grants *grants = table_find(&ring->pins, pin);
    const struct config_item *item = grants != NULL
                                         ? ((const struct pin_grant *)grants->by_key.rows[0])->item
                                         : table_find(&ring->items, pin);
    return item != NULL ? item->client : NULL;
}

void keyring_describe(const struct keyring *ring, const struct id *pin,
                      char text[static PEER_NAME_SIZE])
{
    enum role role = keyring_role(ring, pin);
    const char *name = name_in_role(ring, role, pin);
    const struct client_entry *former = role == ROLE_UNKNOWN ? former_client(ring, pin) : NULL;
    char hex[ID_HEX_SIZE];
    id_to_hex(pin, hex);
    if (name != NULL)
        (void)snprintf(text, PEER_NAME_SIZE, "%s %s", role_name(role), name);
    else if (former != NULL)
        (void)snprintf(text, PEER_NAME_SIZE, "client %s", former->name);
    else if (role == ROLE_UNKNOWN)
        (void)snprintf(text, PEER_NAME_SIZE, "unknown peer %.8s", hex);
    else
        (void)snprintf(text, PEER_NAME_SIZE, "%s", role_name(role));
}
