#include "node/config/rights.h"

#include "crypto/context.h"
#include "node/roles.h"
#include "node/staging.h"
#include "protocol/policy_message.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* One signer must not fill the config until no manifest, and so no policy, can remove it. */
#define ITEMS_WITHOUT_QUORUM_MAX (MANIFEST_DIGESTS_MAX / 2)
/* Key entries are the large ones. A node that lags may still have many that were deleted. */
#define KEYS_WITHOUT_QUORUM_MAX ((size_t)2 * CLUSTER_KEYS_MAX)

/* QUORUM_LINKS_MAX if there is none. Link 0 finds a free slot. */
static size_t find_quorum_link(const struct keyring *ring, link_id link)
{
    size_t at = 0;
    while (at < QUORUM_LINKS_MAX && ring->quorum_links[at].link != link)
        at++;
    return at;
}

static standing standing_of(const struct node *node, const struct inbound_request *call)
{
    static const standing of_role[] = {[ROLE_CLIENT] = AS_CLIENT,
                                       [ROLE_NODE] = AS_NODE,
                                       [ROLE_CRON] = AS_CRON,
                                       [ROLE_ISSUER] = AS_ISSUER};
    const struct keyring *ring = &node->ring;
    if (call->role != ROLE_ADMIN)
        return AS_ANYONE | of_role[call->role];
    if (chain_admin_name(&ring->chain, &call->pin) == NULL)
        return AS_ANYONE | (keyring_is_incoming(ring, &call->pin) ? AS_INCOMING_ADMIN : 0U) |
               (keyring_is_tester(ring, &call->pin) ? AS_TESTER : 0U);
    bool is_quorum =
        chain_quorum(&ring->chain) == 1 || find_quorum_link(ring, call->link) < QUORUM_LINKS_MAX;
    return AS_ANYONE | AS_ADMIN | (is_quorum ? AS_QUORUM : 0U);
}

bool rights_check(const struct node *node, const struct inbound_request *call, standing allowed,
                  const char *action, struct error *err)
{
    standing own = standing_of(node, call);
    const struct policy *unsaved = node->ring.news.unsaved;
    /* That policy may be the one that takes these rights away. */
    if (unsaved != NULL && (own & allowed) != 0 && (allowed & AS_QUORUM) != 0)
        return FAIL(err, ERROR_STORAGE, "it cannot store policy %" PRIu64 ", so nobody may %s",
                    unsaved->terms.version, action);
    if ((own & allowed) != 0)
        return true;
    if ((own & AS_ADMIN) != 0 && (allowed & AS_QUORUM) != 0)
        return FAIL(err, ERROR_DENIED, "it takes %u admins to %s", chain_quorum(&node->ring.chain),
                    action);
    return FAIL(err, ERROR_DENIED, "%s may not %s",
                call->role == ROLE_UNKNOWN ? "a peer from outside the cluster" : "this role",
                action);
}

const char *rights_holders(const struct node *node, const struct inbound_request *call,
                           char text[static ADMIN_LIST_SIZE])
{
    const struct keyring *ring = &node->ring;
    size_t at = find_quorum_link(ring, call->link);
    if (ring->chain.newest == NULL)
        return NULL;
    if (at < QUORUM_LINKS_MAX)
        return policy_admin_names(&ring->chain.newest->terms, ring->quorum_links[at].admins, text);
    if (call->role == ROLE_ADMIN)
        return chain_admin_name(&ring->chain, &call->pin);
    keyring_describe(ring, &call->pin, text);
    return text;
}

static void set_quorum_link(struct keyring *ring, size_t at, struct quorum_link quorum)
{
    keyring_lock(ring);
    ring->quorum_links[at] = quorum;
    keyring_unlock(ring);
}

bool rights_serve_quorum(struct node *node, struct inbound_request *call, struct error *err)
{
    struct keyring *ring = &node->ring;
    struct id hash;
    struct id tester = get_id(&call->message.body);
    struct span signatures = get_signatures(&call->message.body);
    if (!message_done(&call->message, err))
        return false;
    /* The host gives no exporter for a client's link, so its signatures would fit other links. */
    if (id_is_zero(&call->exporter))
        return FAIL(err, ERROR_DENIED, "this link cannot be given a quorum's rights; dial again");
    if (!quorum_hash(chain_hash(&ring->chain), &call->exporter, &tester, &hash))
        return FAIL_OPENSSL(err, "hash");

    struct policy_terms terms;
    char names[ADMIN_LIST_SIZE];
    chain_terms(&ring->chain, &terms);
    admin_set admins = policy_signers(&terms, signatures, &hash);
    if (!policy_is_quorum(&terms, admins))
        return FAIL(err, ERROR_DENIED, "policy %" PRIu64 " needs %u admins, and this link has %s",
                    terms.version, terms.quorum, policy_admin_names(&terms, admins, names));
    rights_link_closed(node, call->link);
    size_t at = find_quorum_link(ring, 0);
    if (at == QUORUM_LINKS_MAX)
        return FAIL(err, ERROR_BUSY, "%d links have a quorum's rights already", QUORUM_LINKS_MAX);
    set_quorum_link(ring, at, (struct quorum_link){call->link, admins, tester});
    return true;
}

void rights_link_closed(struct node *node, link_id link)
{
    size_t at = find_quorum_link(&node->ring, link);
    if (at < QUORUM_LINKS_MAX)
        set_quorum_link(&node->ring, at, (struct quorum_link){0});
}

static const struct policy_issuer *issuer_of(const struct node *node,
                                             const struct inbound_request *call)
{
    return call->role == ROLE_ISSUER ? chain_issuer(&node->ring.chain, &call->pin) : NULL;
}

/* A key that this node lacks has no name to check, but its id follows from the owner. */
static bool is_about_own_key(const struct node *node, const struct policy_issuer *issuer,
                             const struct entry *entry)
{
    const struct node_key *key = keyring_key(&node->ring, &entry->key_id);
    if (key != NULL)
        return issuer_owns(issuer, &key->entry);
    return strcmp(entry->origin.owner.name, issuer->name) == 0;
}

/* It stays beside its revocation, which a peer may find not valid. */
static bool is_revoked_grant_of_format_1(const struct keyring *ring, const struct config_item *item)
{
    if (item->client == NULL || item->entry->origin.signer != SIGNER_FIRST_ADMIN)
        return false;
    const struct config_item *grant =
        keyring_grant(ring, &item->client->key_id, &item->client->pin);
    return grant != NULL && grant->client == NULL;
}

bool rights_may_see(const struct node *node, const struct inbound_request *call,
                    const struct config_item *item)
{
    const struct policy_issuer *issuer = issuer_of(node, call);
    if (call->role == ROLE_NODE)
        return !is_revoked_grant_of_format_1(&node->ring, item);
    /*
     * A dealer of 0.1.0 gives up on a node that reports a newer kind of key, and cron must go on
     * resharing the others. An admin who did not see the key could remove its nodes.
     */
    if (call->role == ROLE_CRON && !call->speaks_v2 && item->key != NULL)
        return scheme_is_in_0_1_0(item->key->entry.scheme);
    return issuer == NULL || item->entry->kind == ENTRY_ROSTER ||
           is_about_own_key(node, issuer, item->entry);
}

bool rights_visible_totals(const struct node *node, const struct inbound_request *call,
                           struct config_totals *totals, struct error *err)
{
    const struct policy_issuer *issuer = issuer_of(node, call);
    *totals = node->ring.index.totals;
    return issuer == NULL || index_totals_of_issuer(&node->ring.index, issuer->name, totals, err);
}

static bool check_owner(const struct policy_issuer *issuer, bool is_owner, struct error *err)
{
    return is_owner ||
           FAIL(err, ERROR_DENIED, "issuer %s may only change keys that it made, named %s...",
                issuer->name, issuer->prefix);
}

bool rights_config_is_full(const struct node *node)
{
    return node->ring.items.count >= ITEMS_WITHOUT_QUORUM_MAX;
}

static bool check_room(const struct node *node, const struct entry *entry, struct error *err)
{
    const struct keyring *ring = &node->ring;
    const struct config_item *grant = keyring_grant(ring, &entry->key_id, &entry->pin);
    if ((entry->origin.signer != SIGNER_ISSUER && entry->origin.signer != SIGNER_ADMIN) ||
        table_find(&ring->items, &entry->subject) != NULL ||
        (entry->kind == ENTRY_TOMBSTONE && grant != NULL && grant->client != NULL) ||
        entry_is_listed(entry, &ring->chain))
        return true;
    return (!rights_config_is_full(node) &&
            (entry->kind != ENTRY_KEY || ring->keys.count < KEYS_WITHOUT_QUORUM_MAX)) ||
           FAIL(err, ERROR_DENIED, "the config has %zu entries, so only a quorum may add one",
                ring->items.count);
}

bool rights_check_arrival(const struct node *node, const struct entry *entry, struct error *err)
{
    const struct node_key *key = keyring_key(&node->ring, &entry->key_id);
    if (key != NULL && !entry_fits_key(entry, &key->entry, &node->ring.chain))
        return FAIL(err, ERROR_DENIED,
                    "issuer %s may only change keys that have its prefix, unlike %s",
                    entry->origin.owner.name, key->entry.name);
    return check_room(node, entry, err);
}

bool rights_check_store(const struct node *node, const struct inbound_request *call,
                        const struct entry *entry, struct error *err)
{
    const struct policy_issuer *issuer = issuer_of(node, call);
    if (issuer != NULL && entry->kind == ENTRY_KEY)
        return FAIL(err, ERROR_DENIED, "an issuer may bring a key entry only in a deal");
    return issuer == NULL || check_owner(issuer, is_about_own_key(node, issuer, entry), err);
}

static bool check_cap_and_name(const struct node *node, const struct policy_issuer *issuer,
                               const struct key_entry *dealt, struct error *err)
{
    struct id topic;
    struct config_totals owned;
    if (!(topic_of_name(NULL, dealt->name, &topic) || FAIL_OPENSSL(err, "hash")) ||
        !index_totals_of_issuer(&node->ring.index, issuer->name, &owned, err))
        return false;
    for (const struct index_place *place = index_first(&node->ring.index, &topic); place != NULL;
         place = LIST_NEXT(place, on_topic)) {
        if (place->kind == ENTRY_KEY && !id_equal(&place->subject, &dealt->id))
            return FAIL(err, ERROR_CONFLICT, "another key is named %s", dealt->name);
    }
    uint32_t others = owned.keys - (keyring_key(&node->ring, &dealt->id) != NULL);
    /* The key's own entry may have come from a peer first, so it is no sign of an earlier deal. */
    return others < issuer->keys_max ||
           FAIL(err, ERROR_DENIED,
                "issuer %s has reached its limit of %" PRIu32 " keys; delete one first",
                issuer->name, issuer->keys_max);
}

/* Deals are not held to the limit on staged epochs, but an issuer must not fill the disk. */
static bool check_staged(const struct node_key *key, struct error *err)
{
    unsigned count = 0;
    FOR_EACH_HELD (held, key)
        count++;
    return count < STAGED_EPOCHS_MAX ||
           FAIL(err, ERROR_BUSY, "it holds %u epochs of key %s already", count, key->entry.name);
}

bool rights_check_deal(const struct node *node, const struct inbound_request *call,
                       const struct record *record, struct error *err)
{
    const struct policy_issuer *issuer = issuer_of(node, call);
    if (issuer == NULL)
        return true;
    const struct entry *entry = record->fields.key_entry;
    const struct node_key *key = keyring_key(&node->ring, &record->key.id);
    bool is_owner = issuer_owns(issuer, &record->key) && is_about_own_key(node, issuer, entry);
    return check_owner(issuer, is_owner, err) &&
           check_cap_and_name(node, issuer, &record->key, err) &&
           (key == NULL || check_staged(key, err));
}

bool rights_check_generation(const struct node *node, const struct inbound_request *call,
                             const struct id *key_id, const struct id *nonce, struct error *err)
{
    const struct policy_issuer *issuer = issuer_of(node, call);
    if (issuer == NULL)
        return true;
    struct id owned;
    struct key_owner owner = {.nonce = *nonce};
    (void)snprintf(owner.name, sizeof(owner.name), "%s", issuer->name);
    return (owned_key_id(&owner, &owned) || FAIL_OPENSSL(err, "hash")) &&
           check_owner(issuer, id_equal(&owned, key_id), err);
}
