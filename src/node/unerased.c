#include "node/unerased.h"

#include "node/config/merge.h"

bool unerased_restore_epoch(struct node *node, struct span encoded)
{
    static const uint8_t no_share[1];
    struct error err;
    struct record *record = record_verify(encoded, &node->ring.admin, &err);
    struct node_key *key = record != NULL ? keyring_key(&node->ring, &record->key.id) : NULL;
    bool ok = key != NULL && !key_may_use(key, &record->epoch) &&
              key_held_share(key, &record->epoch.id) == NULL &&
              keyring_hold(&node->ring, key, record, SPAN_OF(no_share), node->now,
                           node->now + node->date_offset, &err);
    record_release(record);
    return ok;
}

void unerased_note_failure(struct node *node, const struct error *why)
{
    merge_note_write_failure(node, why);
}
