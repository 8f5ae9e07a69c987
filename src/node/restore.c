/* Taking back the entries, shares and adoptions that a node stored before it stopped. */
#include "node/config/merge.h"
#include "node/node.h"
#include "node/peers/link_keys.h"

bool node_restore_entry(struct node *node, struct span entry, struct error *err)
{
    struct config_item *item = merge_entry(node, entry, err);
    if (item != NULL && span_equal_var(item->entry->encoded, entry))
        item->unsaved = false;
    return item != NULL;
}

bool node_restore_share(struct node *node, struct span encoded, struct span share, millis date,
                        struct error *err)
{
    struct record *record = record_verify(encoded, &node->ring.chain, err);
    struct node_key *key = record != NULL ? merge_record(node, record, err) : NULL;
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
    struct record *record = record_verify(encoded, &node->ring.chain, err);
    struct node_key *key = record != NULL ? merge_record(node, record, err) : NULL;
    if (key != NULL && key_may_use(key, &record->epoch))
        keyring_adopt(&node->ring, key, record);
    record_release(record);
    return key != NULL;
}

bool node_restore_unerased(struct node *node, struct span encoded)
{
    static const uint8_t no_share[1];
    struct error err;
    struct record *record = record_verify(encoded, &node->ring.chain, &err);
    struct node_key *key = record != NULL ? keyring_key(&node->ring, &record->key.id) : NULL;
    bool ok = key != NULL && !key_may_use(key, &record->epoch) &&
              key_held_share(key, &record->epoch.id) == NULL &&
              keyring_hold(&node->ring, key, record, SPAN_OF(no_share), node->now,
                           node->now + node->date_offset, &err);
    record_release(record);
    return ok;
}

bool node_restore_policies(struct node *node, const struct id *pin, struct reader *chain,
                           struct error *err)
{
    (void)node;
    (void)pin;
    (void)chain;
    return FAIL(err, ERROR_UNSUPPORTED, "this version cannot do that");
}

bool node_restore_manifest_page(struct node *node, struct span page, struct error *err)
{
    (void)node;
    (void)page;
    return FAIL(err, ERROR_UNSUPPORTED, "this version cannot do that");
}

bool node_restore_link_keys(struct node *node, struct span keys, struct error *err)
{
    return link_keys_restore(node, keys, err);
}
