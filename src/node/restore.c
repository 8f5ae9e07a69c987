/* Taking back the policies, entries, shares and adoptions that a node stored before it stopped. */
#include "node/config/merge.h"
#include "node/node.h"
#include "node/peers/link_keys.h"

#include <stdlib.h>

bool node_restore_entry(struct node *node, struct span entry, struct error *err)
{
    struct config_item *item = merge_stored_entry(node, entry, err);
    if (item != NULL && span_equal_var(item->entry->encoded, entry))
        item->unsaved = false;
    return item != NULL;
}

bool node_restore_share(struct node *node, struct span encoded, struct span share, millis date,
                        struct error *err)
{
    struct record *record = record_verify(encoded, NULL, err);
    struct node_key *key = record != NULL ? merge_stored_record(node, record, err) : NULL;
    bool ok = key != NULL &&
              (record_accepts_share(record, node->self, share) ||
               FAIL(err, ERROR_MALFORMED, "the share of key %s does not match its commitments",
                    record->key.name)) &&
              (key_held_share(key, &record->epoch.id) == NULL ||
               FAIL(err, ERROR_MALFORMED, "another file holds the same epoch")) &&
              keyring_hold(&node->ring, key, record, share, node->now,
                           earliest(date, node->now + node->date_offset), err);
    record_release(record);
    return ok;
}

bool node_restore_adopted(struct node *node, struct span encoded, struct error *err)
{
    struct record *record = record_verify(encoded, NULL, err);
    struct node_key *key = record != NULL ? merge_stored_record(node, record, err) : NULL;
    if (key != NULL && key_may_use(key, &record->epoch))
        keyring_adopt(&node->ring, key, record);
    record_release(record);
    return key != NULL;
}

bool node_restore_unerased(struct node *node, struct span encoded)
{
    static const uint8_t no_share[1];
    struct error err;
    const struct chain *chain = &node->ring.chain;
    struct record *record = record_verify(encoded, chain->newest == NULL ? chain : NULL, &err);
    struct node_key *key = record != NULL ? keyring_key(&node->ring, &record->key.id) : NULL;
    bool ok = key != NULL && !key_may_use(key, &record->epoch) &&
              key_held_share(key, &record->epoch.id) == NULL &&
              keyring_hold(&node->ring, key, record, SPAN_OF(no_share), node->now,
                           node->now + node->date_offset, &err);
    record_release(record);
    return ok;
}

static bool begins(const struct chain *start, const struct chain *whole)
{
    return chain_version(start) <= chain_version(whole) &&
           !chain_contradicts(whole, chain_version(start), chain_hash(start));
}

static bool predates_policy(const struct roster *roster, const struct policy *policy)
{
    struct error ignored;
    struct entry *entry = policy != NULL ? entry_parse(policy->terms.roster, &ignored) : NULL;
    bool predates = entry != NULL && roster->generation <= entry->generation;
    free(entry);
    return predates;
}

/*
 * A role file with a new pin overrides the directory, which is the cure for a fork. The file that
 * it replaced has another pin too, but must not turn the policy back.
 */
static bool prefers_stored(const struct node *node, const struct chain *stored, bool is_own_pin)
{
    const struct chain *given = &node->ring.chain;
    if (begins(stored, given))
        return false;
    return is_own_pin ||
           (begins(given, stored) && predates_policy(&node->ring.roster, stored->newest));
}

bool node_restore_policies(struct node *node, const struct id *pin, struct reader *chain,
                           struct error *err)
{
    struct keyring *ring = &node->ring;
    struct chain stored = {.cluster = ring->chain.cluster};
    bool is_own_pin = id_equal(pin, &node->pin);
    bool ok = get_chain(chain, &stored, false, err) &&
              (reader_done(chain) || FAIL(err, ERROR_MALFORMED, "the file is malformed"));
    if (ok && prefers_stored(node, &stored, is_own_pin)) {
        struct policy *given = ring->chain.newest;
        keyring_lock(ring);
        ring->chain.newest = stored.newest;
        keyring_unlock(ring);
        stored.newest = given;
        ring->news.is_chain_unsaved = !is_own_pin;
        ok = merge_roster_of_policy(node, err);
    } else if (ok) {
        ring->news.is_chain_unsaved = !is_own_pin || !begins(&ring->chain, &stored);
    }
    chain_free(&stored);
    return ok;
}

bool node_restore_manifest_page(struct node *node, struct span page, struct error *err)
{
    struct chain *chain = &node->ring.chain;
    if (chain->newest != NULL) {
        bool ok = manifest_take_page(&chain->manifest, &chain->newest->terms, page, NULL, err);
        if (ok || err->code != ERROR_CONFLICT)
            return ok;
    }
    return FAIL(err, ERROR_REVOKED, "the page is of another policy");
}

bool node_restore_link_keys(struct node *node, struct span keys, struct error *err)
{
    return link_keys_restore(node, keys, err);
}

bool node_restore_roster_notes(struct node *node, struct span notes, struct error *err)
{
    return roster_notes_decode(&node->notes, notes, UINT64_MAX, err);
}
