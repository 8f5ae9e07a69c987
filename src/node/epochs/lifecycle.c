#include "node/epochs/lifecycle.h"

#include "node/config/merge.h"
#include "node/config/rights.h"
#include "node/peers/mesh.h"
#include "node/runs/heal.h"
#include "protocol/admin_message.h"

#include <inttypes.h>

#define ERASE_RETRY_PERIOD 1000

bool lifecycle_serve_fetch(struct node *node, struct inbound_request *call, struct error *err)
{
    struct fetch_request fetch;
    get_fetch_request(&call->message.body, &fetch);
    if (!message_done(&call->message, err))
        return false;
    const struct node_key *key = keyring_key(&node->ring, &fetch.key_id);
    /* Cron needs records only for a backup, which needs a policy. */
    if (node->ring.chain.newest == NULL &&
        !rights_check(node, call, AS_NODE | AS_ADMIN | AS_INCOMING_ADMIN, "fetch a record", err))
        return false;
    if (key != NULL && !rights_may_see(node, call, key->item))
        return FAIL(err, ERROR_DENIED, "the key is not this issuer's");
    const struct record *record = key != NULL ? key_find_record(key, &fetch.epoch_id) : NULL;
    put_blob(&call->reply, record != NULL ? buffer_span(&record->encoded) : NO_BYTES);
    return true;
}

/* A record is kept only while two nodes hold its epoch, so one liar cannot fill memory. */
static bool is_worth_knowing(const struct node *node, const struct node_key *key,
                             const struct epoch *epoch)
{
    return key_is_below(key, epoch) && key_held_share(key, &epoch->id) == NULL &&
           set_size(epoch_support(node, key, ALL_NODES, &epoch->id).holders) >= 2;
}

bool lifecycle_take_record(struct node *node, unsigned peer, struct message *reply,
                           struct error *err)
{
    struct span encoded = get_blob(&reply->body);
    if (!message_done(reply, err) || encoded.len == 0)
        return reader_done(&reply->body);
    struct record *record = record_verify(encoded, &node->ring.chain, err);
    /* The peer keeps its records, even if they are not valid under this node's policy. */
    if (record == NULL)
        return err->code == ERROR_DENIED &&
               (node->ring.chain.newest != NULL || merge_is_behind(node, peer));
    struct node_key *key = merge_record(node, record, err);
    bool wanted = key != NULL && key_find_record(key, &record->epoch.id) == NULL &&
                  is_worth_knowing(node, key, &record->epoch);
    if (wanted && table_insert(&key->peer_records, record))
        keyring_needs_update(&node->ring, key, true);
    else
        record_release(record);
    return true;
}

/* Each round asks another of the holders, in case one of them will not answer. */
static bool is_turn_of(const struct node *node, unsigned peer, node_set holders)
{
    unsigned place = set_size(holders & (node_bit(peer) - 1));
    return set_size(holders) >= 2 && node->peers.round % set_size(holders) == place;
}

/*
 * A node fetches once while a round's answers come in, and once when it has them all. With only the
 * first, liars who answer fastest could spend every fetch on an epoch that does not exist.
 */
static uint64_t fetch_phase(const struct peer_view *peers)
{
    return 2 * peers->round + (peers->waiting == 0);
}

/* Returns true if a peer lists an epoch above the adopted one. */
static bool fetch_unknown_records(struct node *node, struct node_key *key)
{
    bool may_fetch = key->fetched_in_phase != fetch_phase(&node->peers);
    bool any_higher = false;
    FOR_EACH_NODE (peer, node_peers(node)) {
        const struct peer_epochs *report = key->reports[peer];
        for (unsigned i = 0; report != NULL && i < report->count; i++) {
            const struct id *id = &report->held[i].id;
            if (!key_is_below(key, &report->held[i]))
                continue;
            any_higher = true;
            if (!may_fetch || !set_has(node->peers.fresh, peer) ||
                key_find_record(key, id) != NULL ||
                !is_turn_of(node, peer, epoch_support(node, key, node->peers.fresh, id).holders))
                continue;
            struct buffer request = {0};
            put_request_header(&request, MESSAGE_FETCH, 0);
            put_fetch_request(&request, &(struct fetch_request){key->entry.id, *id});
            mesh_send(node, peer, &request);
            key->fetched_in_phase = fetch_phase(&node->peers);
        }
    }
    return any_higher;
}

static bool is_adoptable(const struct node *node, const struct node_key *key,
                         const struct record *record)
{
    const struct epoch *epoch = &record->epoch;
    return key_is_below(key, epoch) &&
           rule_adopts(epoch, epoch_support(node, key, node->peers.fresh, &epoch->id));
}

static void adopt_highest(struct node *node, struct node_key *key)
{
    struct record *best = key_highest_record(node, key, is_adoptable);
    if (best == NULL ||
        (key->signer->delays_adoption != NULL && key->signer->delays_adoption(node, key, best)))
        return;

    struct error err;
    if (!node->storage.save_adopted(node->storage.context, best, &err)) {
        node_note_write_failure(node, &err);
        return;
    }
    keyring_adopt(&node->ring, key, best);
    keyring_report_epoch(&node->ring, EVENT_ADOPT, best);
    node_wake_now(node); /* runs on the epochs below must end */
    node_log(node, LOG_LEVEL_EVENT, "key %s: adopted epoch %" PRIu64, key->entry.name,
             best->epoch.number);
}

/*
 * An epoch stays listed until its file is overwritten, so that status shows who has not erased.
 * Only the first failure marks the disk as failing: one bad block must not hold up every reshare.
 */
static void erase_lower(struct node *node, struct node_key *key)
{
    struct error err;
    bool failed = false;
    if (!node_is_due(node, key->erase_again_at))
        return;
    for (struct held_share *held = key->held, *next = NULL; held != NULL; held = next) {
        next = held->lower;
        if (key->adopted == NULL || !rule_erases(&held->record->epoch, &key->adopted->epoch))
            continue;
        if (node->storage.erase_share(node->storage.context, held->record, &err)) {
            keyring_report_epoch(&node->ring, EVENT_ERASE, held->record);
            keyring_drop(&node->ring, key, held);
        } else {
            failed = true;
        }
    }
    if (failed && key->erase_again_at == 0)
        node_note_write_failure(node, &err);
    key->erase_again_at = failed ? node->now + ERASE_RETRY_PERIOD : 0;
    if (failed)
        (void)node_is_due(node, key->erase_again_at);
}

static void prune_peer_records(const struct node *node, struct node_key *key)
{
    for (size_t i = key->peer_records.count; i-- > 0;) {
        struct record *record = key->peer_records.rows[i];
        if (is_worth_knowing(node, key, &record->epoch))
            continue;
        table_remove(&key->peer_records, &record->epoch.id);
        record_release(record);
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
    keyring_needs_update(&node->ring, key, higher_exists || !holds_only_adopted(key));
}

void lifecycle_tick(struct node *node)
{
    struct node_key *next = NULL;
    for (struct node_key *key = TAILQ_FIRST(&node->ring.unsettled); key != NULL; key = next) {
        next = TAILQ_NEXT(key, unsettled);
        update_epochs(node, key);
    }
}
