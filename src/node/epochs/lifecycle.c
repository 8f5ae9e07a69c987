#include "node/epochs/lifecycle.h"

#include "node/config/merge.h"
#include "node/runs/heal.h"
#include "protocol/admin_message.h"

#include <inttypes.h>
#include <stdlib.h>

#define ERASE_RETRY_PERIOD 1000

static bool is_above_adopted(const struct node_key *key, const struct epoch *epoch)
{
    return key->adopted == NULL || epoch_compare(epoch, &key->adopted->epoch) > 0;
}

static void report_epoch(const struct node *node, enum event_kind kind, const struct record *record)
{
    keyring_report(&node->ring, &(struct node_event){kind, .key = record->key.name,
                                                     .epoch = record->epoch.number});
}

bool epoch_stage(struct node *node, struct node_key *key, struct record *record, struct span share,
                 struct error *err)
{
    if (key_held_share(key, &record->epoch.id) != NULL)
        return true;
    if (!key_may_use(key, &record->epoch))
        return FAIL(err, ERROR_CONFLICT, "it has adopted a higher epoch");
    millis date = node->now + node->date_offset;
    if (!node->storage.save_share(node->storage.context, record, share, date, err)) {
        merge_note_write_failure(node, err);
        return false;
    }
    report_epoch(node, EVENT_STAGE, record);
    mesh_hint(node);
    poll_soon(node);
    return keyring_hold(&node->ring, key, record, share, node->now, date, err);
}

/* Rivals of the adopted epoch may outrank it by their ids, which a dishonest member can steer. */
static bool comes_after_adopted(const struct node_key *key, const struct epoch *epoch)
{
    if (key->adopted == NULL)
        return true;
    struct epoch rival = *epoch;
    rival.id = key->adopted->epoch.id;
    return is_above_adopted(key, &rival);
}

/* Only the newest generations count, so that a new roster or a deal always finds room. */
bool staging_is_full(const struct node *node, const struct node_key *key)
{
    unsigned staged = 0;
    for (const struct held_share *held_share = key->held; held_share != NULL;
         held_share = held_share->lower) {
        const struct epoch *epoch = &held_share->record->epoch;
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

struct record *key_find_record(const struct node_key *key, const struct id *epoch_id)
{
    const struct held_share *held_share = key_held_share(key, epoch_id);
    if (held_share != NULL)
        return held_share->record;
    for (const struct peer_record *seen = key->peer_records; seen != NULL; seen = seen->next) {
        if (id_compare(&seen->record->epoch.id, epoch_id) == 0)
            return seen->record;
    }
    bool adopted = key->adopted != NULL && id_compare(&key->adopted->epoch.id, epoch_id) == 0;
    return adopted ? key->adopted : NULL;
}

bool lifecycle_serve_fetch(struct node *node, struct inbound_request *call, struct error *err)
{
    struct fetch_request fetch;
    get_fetch_request(&call->message.body, &fetch);
    if (!message_done(&call->message, err))
        return false;
    const struct node_key *key = keyring_key(&node->ring, &fetch.key_id);
    const struct record *record = key != NULL ? key_find_record(key, &fetch.epoch_id) : NULL;
    put_blob(&call->reply, record != NULL ? buffer_span(&record->encoded) : NO_BYTES);
    return true;
}

/* No epoch matters that fewer than two nodes hold, so one liar cannot make this node keep any. */
static bool is_worth_knowing(const struct node *node, const struct node_key *key,
                             const struct epoch *epoch)
{
    return is_above_adopted(key, epoch) && key_held_share(key, &epoch->id) == NULL &&
           set_size(epoch_support(node, key, ALL_NODES, &epoch->id).holders) >= 2;
}

bool lifecycle_take_record(struct node *node, struct message *reply, struct error *err)
{
    struct span encoded = get_blob(&reply->body);
    if (!message_done(reply, err) || encoded.len == 0)
        return reader_done(&reply->body);
    struct record *record = record_verify(encoded, &node->ring.admin, err);
    if (record == NULL)
        return false;
    struct node_key *key = merge_record(node, record, err);
    bool wanted = key != NULL && key_find_record(key, &record->epoch.id) == NULL &&
                  is_worth_knowing(node, key, &record->epoch);
    struct peer_record *peer_record = wanted ? malloc(sizeof(*peer_record)) : NULL;
    if (peer_record == NULL) {
        record_release(record);
        return true;
    }
    *peer_record = (struct peer_record){.next = key->peer_records, .record = record};
    key->peer_records = peer_record;
    key->needs_update = true;
    return true;
}

/* Each round asks another of the holders, in case one of them will not answer. */
static bool is_turn_of(const struct node *node, unsigned peer, node_set holders)
{
    unsigned place = set_size(holders & (node_bit(peer) - 1));
    return set_size(holders) >= 2 && node->polling.round % set_size(holders) == place;
}

/*
 * A node fetches once while a round's answers come in, and once when it has them all. With only the
 * first, liars who answer fastest could spend every fetch on an epoch that does not exist.
 */
static uint64_t fetch_phase(const struct polling *polling)
{
    return 2 * polling->round + (polling->waiting == 0);
}

/* Returns true if a peer lists an epoch above the adopted one. */
static bool fetch_unknown_records(struct node *node, struct node_key *key)
{
    bool may_fetch = key->fetched_in_phase != fetch_phase(&node->polling);
    bool any_higher = false;
    FOR_EACH_NODE (peer, node_peers(node)) {
        const struct peer_epochs *report = key->reports[peer];
        for (unsigned i = 0; report != NULL && i < report->count; i++) {
            const struct id *id = &report->held[i].id;
            if (!is_above_adopted(key, &report->held[i]))
                continue;
            any_higher = true;
            if (!may_fetch || !set_has(node->polling.fresh, peer) ||
                key_find_record(key, id) != NULL ||
                !is_turn_of(node, peer, epoch_support(node, key, node->polling.fresh, id).holders))
                continue;
            struct buffer request = {0};
            put_request_header(&request, MESSAGE_FETCH, 0);
            put_fetch_request(&request, &(struct fetch_request){key->entry.id, *id});
            mesh_send(node, peer, &request);
            key->fetched_in_phase = fetch_phase(&node->polling);
        }
    }
    return any_higher;
}

static struct record *higher_adoptable(const struct node *node, const struct node_key *key,
                                       struct record *best, struct record *record)
{
    const struct epoch *epoch = &record->epoch;
    bool wins = is_above_adopted(key, epoch) &&
                (best == NULL || epoch_compare(epoch, &best->epoch) > 0) &&
                rule_adopts(epoch, epoch_support(node, key, node->polling.fresh, &epoch->id));
    return wins ? record : best;
}

static void adopt_highest(struct node *node, struct node_key *key)
{
    struct record *best = NULL;
    for (const struct held_share *held_share = key->held; held_share != NULL;
         held_share = held_share->lower)
        best = higher_adoptable(node, key, best, held_share->record);
    for (const struct peer_record *seen = key->peer_records; seen != NULL; seen = seen->next)
        best = higher_adoptable(node, key, best, seen->record);
    if (best == NULL || refill_delays_adoption(node, key, best))
        return;

    struct error err;
    if (!node->storage.save_adopted(node->storage.context, best, &err)) {
        merge_note_write_failure(node, &err);
        return;
    }
    keyring_adopt(&node->ring, key, best);
    report_epoch(node, EVENT_ADOPT, best);
    node_wake_now(node); /* runs on the epochs below must end */
    node_log(node, LOG_LEVEL_EVENT, "key %s: adopted epoch %" PRIu64, key->entry.name,
             best->epoch.number);
}

/*
 * An epoch stays listed until its file is overwritten, so that status shows who has not erased.
 * Only the first failure casts doubt on the disk: one bad block must not hold up every reshare.
 */
static void erase_lower(struct node *node, struct node_key *key)
{
    struct error err;
    bool failed = false;
    if (!node_is_due(node, key->erase_again_at))
        return;
    for (struct held_share *held_share = key->held, *next = NULL; held_share != NULL;
         held_share = next) {
        next = held_share->lower;
        if (key->adopted == NULL || !rule_erases(&held_share->record->epoch, &key->adopted->epoch))
            continue;
        if (node->storage.erase_share(node->storage.context, held_share->record, &err)) {
            report_epoch(node, EVENT_ERASE, held_share->record);
            keyring_drop(&node->ring, key, held_share);
        } else {
            failed = true;
        }
    }
    if (failed && key->erase_again_at == 0)
        merge_note_write_failure(node, &err);
    key->erase_again_at = failed ? node->now + ERASE_RETRY_PERIOD : 0;
    if (failed)
        (void)node_is_due(node, key->erase_again_at);
}

static void prune_peer_records(const struct node *node, struct node_key *key)
{
    for (struct peer_record **place = &key->peer_records; *place != NULL;) {
        struct peer_record *peer_record = *place;
        if (is_worth_knowing(node, key, &peer_record->record->epoch)) {
            place = &peer_record->next;
            continue;
        }
        *place = peer_record->next;
        record_release(peer_record->record);
        free(peer_record);
    }
}

static bool holds_only_adopted(const struct node_key *key)
{
    return key->adopted != NULL && key->held != NULL && key->held->lower == NULL &&
           epoch_compare(&key->held->record->epoch, &key->adopted->epoch) == 0;
}

static void update_epochs(struct node *node, struct node_key *key)
{
    if (!node->write_failed)
        adopt_highest(node, key);
    erase_lower(node, key);
    if (!node->write_failed)
        heal_if_needed(node, key);
    prune_peer_records(node, key);
    bool higher_exists = fetch_unknown_records(node, key);
    key->needs_update = higher_exists || !holds_only_adopted(key);
}

void lifecycle_tick(struct node *node)
{
    struct node_key *key = NULL;
    for (size_t at = 0; (key = keyring_next_key(&node->ring, &at)) != NULL;) {
        if (key->needs_update)
            update_epochs(node, key);
    }
}
