#include "node/admin.h"

#include "node/config/merge.h"
#include "node/config/rights.h"
#include "node/peers/distance.h"
#include "node/runs/keygen.h"
#include "node/staging.h"
#include "protocol/admin_message.h"

#include <inttypes.h>
#include <stdlib.h>

#define LOCK_IDLE_MAX 60000
#define WAIVER_PERIOD 10000
/* Longer than a dealer waits for another node, during which it says nothing to this one. */
#define DEAL_LINK_IDLE_MAX 20000
/* Once the dealt share is erased. A running dealer polls again as soon as it has all answers. */
#define ERASED_DEAL_LINK_IDLE_MAX 1000

static struct deal_link *find_deal_link(struct node *node, link_id link)
{
    for (size_t i = 0; i < DEAL_LINKS_MAX; i++) {
        if (node->deal_links[i].link == link)
            return &node->deal_links[i];
    }
    return NULL;
}

void admin_note_activity(struct node *node, link_id link)
{
    struct deal_link *dealt = find_deal_link(node, link);
    if (dealt != NULL)
        dealt->heard_at = node->now;
    if (node->admin_lock.holder == link)
        node->admin_lock.used_at = node->now;
}

static void unlock(struct node *node, link_id link)
{
    if (node->admin_lock.holder == link)
        node->admin_lock.holder = 0;
}

void admin_link_closed(struct node *node, link_id link)
{
    struct deal_link *dealt = find_deal_link(node, link);
    if (dealt != NULL)
        dealt->link = 0;
    unlock(node, link);
    rights_link_closed(node, link);
}

void admin_tick(struct node *node)
{
    for (size_t i = 0; i < DEAL_LINKS_MAX; i++) {
        const struct deal_link *dealt = &node->deal_links[i];
        if (dealt->link == 0)
            continue;
        const struct node_key *key = keyring_key(&node->ring, &dealt->key_id);
        bool is_held = key != NULL && key_held_share(key, &dealt->epoch_id) != NULL;
        millis idle_max =
            is_held ? DEAL_LINK_IDLE_MAX : mesh_patience(node, ERASED_DEAL_LINK_IDLE_MAX, 2);
        if (node_is_due(node, dealt->heard_at + idle_max)) {
            node->network.close(node->network.context, dealt->link);
            admin_link_closed(node, dealt->link);
        }
    }
}

/* Only a link's first deal is noted, since that share is erased before any later one. */
static void note_deal_link(struct node *node, link_id link, const struct record *record)
{
    struct deal_link *slot = find_deal_link(node, link) == NULL ? find_deal_link(node, 0) : NULL;
    if (slot != NULL)
        *slot = (struct deal_link){link, node->now, record->key.id, record->epoch.id};
}

bool admin_serve_lock(struct node *node, struct inbound_request *call, struct error *err)
{
    struct admin_lock *lock = &node->admin_lock;
    bool acquire = get_lock(&call->message.body);
    if (!message_done(&call->message, err) ||
        (acquire && !rights_check(node, call, AS_QUORUM, "lock", err)))
        return false;
    if (!acquire)
        unlock(node, call->link);
    else if (lock->holder == 0 || node->now - lock->used_at >= LOCK_IDLE_MAX)
        *lock = (struct admin_lock){.holder = call->link, .used_at = node->now};
    put_lock(&call->reply, lock->holder == call->link);
    return true;
}

bool admin_serve_store(struct node *node, struct inbound_request *call, struct error *err)
{
    struct span encoded = get_store_request(&call->message.body);
    struct entry *entry = message_done(&call->message, err) ? entry_parse(encoded, err) : NULL;
    struct config_item *item = entry != NULL && rights_check_store(node, call, entry, err)
                                   ? merge_entry(node, encoded, err)
                                   : NULL;
    free(entry);
    return item != NULL && merge_save(node, item, err);
}

static bool check_deal(const struct node *node, const struct record *record, struct span share,
                       struct error *err)
{
    const struct epoch *epoch = &record->epoch;
    if (record->fields.reshares != 0 || !set_has(record->fields.members, node->self) ||
        set_size(record->fields.members) < rule_quorum(set_size(epoch->nodes), epoch->threshold))
        return FAIL(err, ERROR_MALFORMED, "the record is not a deal to this node and a quorum");
    return record_accepts_share(record, node->self, share) ||
           FAIL(err, ERROR_WRONG_ANSWER, "the dealt share does not match its commitments");
}

static bool stage_deal(struct node *node, struct record *record, struct span share,
                       const char *dealer, struct error *err)
{
    struct node_key *key = merge_record(node, record, err);
    if (key == NULL)
        return false;
    if (key->entry.generation != record->key.generation)
        return FAIL(err, ERROR_CONFLICT, "key %s has been dealt again since", key->entry.name);
    if (!epoch_stage(node, key, record, share, err))
        return false;
    node_log(node, LOG_LEVEL_EVENT, "key %s: %s dealt epoch %" PRIu64, key->entry.name,
             dealer != NULL ? dealer : "the admin", record->epoch.number);
    return true;
}

bool admin_serve_deal(struct node *node, struct inbound_request *call, struct error *err)
{
    struct deal_request deal;
    char by[ADMIN_LIST_SIZE];
    get_deal_request(&call->message.body, &deal);
    struct span share = deal.share;
    struct record *record = message_done(&call->message, err)
                                ? record_verify(deal.record, &node->ring.chain, err)
                                : NULL;
    bool is_generated = record != NULL && keygen_has_made(&node->keygen, record);
    if (record != NULL && share.len > 0)
        note_deal_link(node, call->link, record);
    else if (is_generated)
        share = buffer_span(&node->keygen.result.share);
    bool ok = record != NULL && rights_check_deal(node, call, record, err) &&
              check_deal(node, record, share, err) &&
              stage_deal(node, record, share, rights_holders(node, call, by), err);
    if (ok && is_generated)
        keygen_forget(&node->keygen);
    record_release(record);
    return ok;
}

static void permit_key(struct node *node, struct node_key *key, bool waives_witnesses,
                       const char *by)
{
    bool is_full = staging_is_full(node, key);
    if (waives_witnesses || is_full)
        keyring_report(&node->ring,
                       &(struct node_event){EVENT_PERMIT, .key = key->entry.name, .by = by,
                                            .detail = waives_witnesses ? "an unsafe heal"
                                                                       : "one more staged epoch"});
    if (is_full) {
        key->may_exceed_staging = true;
        keyring_touch(&node->ring, key->item);
    }
    if (waives_witnesses) {
        key->heal = (struct heal_history){.waived_until =
                                              node->now + mesh_patience(node, WAIVER_PERIOD, 6)};
        key->waivers = (uint16_t)earliest(key->waivers + 1, UINT16_MAX);
    }
}

bool admin_serve_permit(struct node *node, struct inbound_request *call, struct error *err)
{
    struct permit_request permit;
    char by[ADMIN_LIST_SIZE];
    get_permit_request(&call->message.body, &permit);
    for (struct reader in = reader_of(permit.key_ids); reader_has_more(&in);) {
        struct id key_id = get_id(&in);
        struct node_key *key = keyring_key(&node->ring, &key_id);
        if (key != NULL)
            permit_key(node, key, permit.waives_witnesses, rights_holders(node, call, by));
    }
    node_poll_soon(node);
    return message_done(&call->message, err);
}
