#include "node/staging.h"

#include "node/peers/mesh.h"

bool epoch_stage(struct node *node, struct node_key *key, struct record *record, struct span share,
                 struct error *err)
{
    if (key_held_share(key, &record->epoch.id) != NULL)
        return true;
    if (!key_may_use(key, &record->epoch))
        return FAIL(err, ERROR_CONFLICT, "it has adopted a higher epoch");
    millis date = node->now + node->date_offset;
    if (!node->storage.save_share(node->storage.context, record, share, date, err)) {
        node_note_write_failure(node, err);
        return false;
    }
    keyring_report_epoch(&node->ring, EVENT_STAGE, record);
    mesh_hint(node);
    node_poll_soon(node);
    return keyring_hold(&node->ring, key, record, share, node->now, date, err);
}

/* Ignores the id: a dishonest member can choose ids so that siblings outrank the adopted epoch. */
static bool comes_after_adopted(const struct node_key *key, const struct epoch *epoch)
{
    if (key->adopted == NULL)
        return true;
    struct epoch rival = *epoch;
    rival.id = key->adopted->epoch.id;
    return key_is_below(key, &rival);
}

/* Only the newest generations count, so that a new roster or a deal always finds room. */
bool staging_is_full(const struct node *node, const struct node_key *key)
{
    unsigned staged = 0;
    FOR_EACH_HELD (held, key) {
        const struct epoch *epoch = &held->record->epoch;
        staged += comes_after_adopted(key, epoch) &&
                  epoch->key_generation == key->entry.generation &&
                  epoch->roster_generation == node->ring.roster.generation;
    }
    return staged >= STAGED_EPOCHS_MAX && !key->may_exceed_staging;
}

struct support epoch_support(const struct node *node, const struct node_key *key, node_set peers,
                             const struct id *epoch_id)
{
    struct support support = {0};
    FOR_EACH_NODE (i, peers) {
        support.holders |= peer_epochs_list(key->reports[i], epoch_id) ? node_bit(i) : 0;
        support.adopters |= peer_epochs_adopted(key->reports[i], epoch_id) ? node_bit(i) : 0;
    }
    if (key_held_share(key, epoch_id) != NULL)
        support.holders |= node_bit(node->self);
    return support;
}

static struct record *higher_of(const struct node *node, const struct node_key *key,
                                record_test *suits, struct record *best, struct record *record)
{
    bool wins = record != NULL && key_may_use(key, &record->epoch) &&
                (best == NULL || epoch_compare(&record->epoch, &best->epoch) > 0) &&
                suits(node, key, record);
    return wins ? record : best;
}

struct record *key_highest_record(const struct node *node, const struct node_key *key,
                                  record_test *suits)
{
    struct record *best = higher_of(node, key, suits, NULL, key->adopted);
    FOR_EACH_HELD (held, key)
        best = higher_of(node, key, suits, best, held->record);
    for (size_t i = 0; i < key->peer_records.count; i++)
        best = higher_of(node, key, suits, best, key->peer_records.rows[i]);
    return best;
}

void put_own_epochs(struct buffer *out, const struct node *node, const struct node_key *key)
{
    const struct epoch *adopted = key->adopted != NULL ? &key->adopted->epoch : NULL;
    const struct held_share *held = adopted != NULL ? key_held_share(key, &adopted->id) : NULL;
    put_peer_epochs_header(out, adopted, held != NULL ? held->date : 0, staging_is_full(node, key));
    put_held_epochs(out, key);
}

unsigned reshare_quorum(const struct epoch *parent, const struct roster *roster)
{
    return rule_quorum(set_size(roster->nodes & parent->eligible), parent->threshold);
}
