#include "node/keyring.h"

#include <stdlib.h>
#include <string.h>

void keyring_init(struct keyring *ring, const struct id *cluster,
                  const struct signer_ops *const *signers)
{
    *ring = (struct keyring){
        .lock = PTHREAD_MUTEX_INITIALIZER, .signers = signers, .chain.cluster = *cluster};
    TAILQ_INIT(&ring->changes);
    TAILQ_INIT(&ring->unsettled);
    stock_index_init(&ring->stocks);
    nonce_pools_init(&ring->nonces);
}

void keyring_lock(struct keyring *ring)
{
    (void)pthread_mutex_lock(&ring->lock);
}

void keyring_unlock(struct keyring *ring)
{
    (void)pthread_mutex_unlock(&ring->lock);
}

static void held_share_free(struct held_share *held)
{
    record_release(held->record);
    buffer_free(&held->share.ciphertext);
    free(held);
}

static void key_free(struct node_key *key)
{
    if (key == NULL)
        return;
    while (key->held != NULL) {
        struct held_share *held = key->held;
        key->held = held->lower;
        held_share_free(held);
    }
    for (size_t i = 0; i < key->peer_records.count; i++)
        record_release(key->peer_records.rows[i]);
    table_free(&key->peer_records);
    FOR_EACH_NODE (i, ALL_NODES)
        free(key->reports[i]);
    if (key->signer_state != NULL)
        key->signer->state_free(key->signer_state);
    record_release(key->adopted);
    free(key);
}

void keyring_needs_update(struct keyring *ring, struct node_key *key, bool is_needed)
{
    if (is_needed && !key->needs_update)
        TAILQ_INSERT_TAIL(&ring->unsettled, key, unsettled);
    else if (!is_needed && key->needs_update)
        TAILQ_REMOVE(&ring->unsettled, key, unsettled);
    key->needs_update = is_needed;
}

static void item_clear(struct keyring *ring, struct config_item *item)
{
    if (item->key != NULL)
        keyring_needs_update(ring, item->key, false);
    table_remove(&ring->keys, &item->subject);
    key_free(item->key);
    free(item->client);
    free(item->entry);
    item->key = NULL;
    item->client = NULL;
    item->entry = NULL;
}

static bool index_grant(struct keyring *ring, struct config_item *item, const struct entry *entry)
{
    if (id_is_zero(&entry->pin) || item->grant.item != NULL)
        return true;
    struct pin_grants *grants = table_find_or_add(&ring->pins, &entry->pin, sizeof(*grants));
    item->grant = (struct pin_grant){entry->key_id, item};
    return grants != NULL && table_insert(&grants->by_key, &item->grant);
}

static void find_newest(struct keyring *ring)
{
    ring->newest = NULL;
    for (size_t i = 0; i < ring->items.count; i++) {
        const struct config_item *item = ring->items.rows[i];
        if (ring->newest == NULL || item->entry->generation > ring->newest->entry->generation)
            ring->newest = item;
    }
}

static void remove_item(struct keyring *ring, struct config_item *item, const struct id *pin)
{
    struct pin_grants *grants = table_find(&ring->pins, pin);
    if (grants != NULL)
        table_remove(&grants->by_key, &item->grant.key_id);
    if (grants != NULL && grants->by_key.count == 0) {
        table_remove(&ring->pins, pin);
        table_free(&grants->by_key);
        free(grants);
    }
    if (item->changed_at != 0)
        TAILQ_REMOVE(&ring->changes, item, in_order);
    table_remove(&ring->items, &item->subject);
    index_move(&ring->index, &item->place, &(struct index_place){0});
    if (ring->newest == item)
        find_newest(ring);
    item_clear(ring, item);
    free(item);
}

void keyring_remove(struct keyring *ring, struct config_item *item)
{
    keyring_lock(ring);
    remove_item(ring, item, &item->entry->pin);
    keyring_unlock(ring);
}

void keyring_destroy(struct keyring *ring)
{
    for (size_t i = ring->items.count; i-- > 0;) {
        struct config_item *item = ring->items.rows[i];
        index_move(&ring->index, &item->place, &(struct index_place){0});
        item_clear(ring, item);
        free(item);
    }
    table_free(&ring->nonces.by_link);
    table_free(&ring->keys);
    table_free(&ring->items);
    for (size_t i = 0; i < ring->pins.count; i++) {
        table_free(&((struct pin_grants *)ring->pins.rows[i])->by_key);
        free(ring->pins.rows[i]);
    }
    table_free(&ring->pins);
    chain_free(&ring->chain);
    free(ring->news.proposed);
    free(ring->news.unsaved);
    manifest_free(&ring->news.proposed_pages);
    (void)pthread_mutex_destroy(&ring->lock);
}

void keyring_touch(struct keyring *ring, struct config_item *item)
{
    if (item->changed_at != 0)
        TAILQ_REMOVE(&ring->changes, item, in_order);
    TAILQ_INSERT_TAIL(&ring->changes, item, in_order);
    item->changed_at = ++ring->last_change;
    if (item->key != NULL)
        keyring_needs_update(ring, item->key, true);
}

static bool take_roster(struct keyring *ring, const struct entry *entry, struct error *err)
{
    struct roster roster;
    if (!roster_decode(&roster, entry, err))
        return false;
    node_set newcomers = ring->roster_entry != NULL ? roster_leavers(&roster, &ring->roster) : 0;
    FOR_EACH_NODE (i, newcomers)
        ring->pin_since[i] = roster.generation;
    ring->roster = roster;
    ring->roster_entry = entry;
    return true;
}

static struct node_key *key_new(struct keyring *ring, const struct signer_ops *signer)
{
    struct node_key *key = calloc(1, sizeof(*key));
    if (key == NULL)
        return NULL;
    key->signer = signer;
    if (signer->state_new == NULL || (key->signer_state = signer->state_new(ring, key)) != NULL)
        return key;
    free(key);
    return NULL;
}

static bool take_key(struct keyring *ring, struct config_item *item, const struct entry *entry,
                     struct error *err)
{
    struct key_entry decoded;
    if (!key_entry_decode(&decoded, entry, err))
        return false;
    const struct signer_ops *signer = ring->signers[decoded.scheme->family];
    if (item->key == NULL &&
        ((item->key = key_new(ring, signer)) == NULL || !table_insert(&ring->keys, item)))
        return FAIL_MEMORY(err);
    if (item->key->signer != signer)
        return FAIL(err, ERROR_MALFORMED, "two keys of different types have one id");
    item->key->item = item;
    item->key->entry = decoded;
    return true;
}

static bool take_client(struct config_item *item, const struct entry *entry, struct error *err)
{
    struct client_entry decoded;
    if (!client_entry_decode(&decoded, entry, err))
        return false;
    if (item->client == NULL)
        item->client = malloc(sizeof(*item->client));
    if (item->client == NULL)
        return FAIL_MEMORY(err);
    *item->client = decoded;
    return true;
}

/* Leaves the item as it was on failure. */
static bool take_body(struct keyring *ring, struct config_item *item, const struct entry *entry,
                      struct error *err)
{
    if (entry->kind == ENTRY_TOMBSTONE) {
        item_clear(ring, item);
        return true;
    }
    if (item->entry != NULL && item->entry->kind != entry->kind)
        return FAIL(err, ERROR_MALFORMED, "two config entries of different kinds have one subject");
    if (entry->kind == ENTRY_ROSTER)
        return take_roster(ring, entry, err);
    return entry->kind == ENTRY_KEY ? take_key(ring, item, entry, err)
                                    : take_client(item, entry, err);
}

static void replace_entry(struct keyring *ring, struct config_item *item, struct entry *entry,
                          uint64_t highest)
{
    free(item->entry);
    item->entry = entry;
    if (entry->generation >= highest)
        ring->newest = item;
    else if (ring->newest == item)
        find_newest(ring);
}

struct config_item *keyring_install(struct keyring *ring, struct entry *entry, struct error *err)
{
    struct index_place place;
    if (!index_reserve(&ring->index, entry, &place, err)) {
        free(entry);
        return NULL;
    }
    uint64_t highest = ring->newest != NULL ? ring->newest->entry->generation : 0;
    keyring_lock(ring);
    struct config_item *item = table_find_or_add(&ring->items, &entry->subject, sizeof(*item));
    bool ok = item != NULL && index_grant(ring, item, entry) ? take_body(ring, item, entry, err)
                                                             : FAIL_MEMORY(err);
    if (ok) {
        place.item = item;
        index_move(&ring->index, &item->place, &place);
        replace_entry(ring, item, entry, highest);
        item->shared_with = 0;
        keyring_touch(ring, item);
    } else {
        index_cancel(&ring->index, &place);
        if (item != NULL && item->entry == NULL)
            remove_item(ring, item, &entry->pin);
        free(entry);
    }
    keyring_unlock(ring);
    return ok ? item : NULL;
}

bool keyring_hold(struct keyring *ring, struct node_key *key, struct record *record,
                  struct span share, millis now, millis date, struct error *err)
{
    struct held_share *held = calloc(1, sizeof(*held));
    if (held == NULL)
        return FAIL_MEMORY(err);
    held->record = record_retain(record);
    held->held_since = now;
    held->date = date;
    if (!idle_secret_set(&held->share, share)) {
        held_share_free(held);
        return FAIL_MEMORY(err);
    }
    struct held_share **place = &key->held;
    while (*place != NULL && epoch_compare(&(*place)->record->epoch, &record->epoch) > 0)
        place = &(*place)->lower;
    held->lower = *place;
    keyring_lock(ring);
    if (key->signer->holds_new_epoch != NULL)
        key->signer->holds_new_epoch(key);
    *place = held;
    keyring_unlock(ring);
    keyring_touch(ring, key->item);
    return true;
}

void keyring_drop(struct keyring *ring, struct node_key *key, struct held_share *held)
{
    struct held_share **place = &key->held;
    while (*place != held)
        place = &(*place)->lower;
    keyring_lock(ring);
    *place = held->lower;
    keyring_unlock(ring);
    held_share_free(held);
    keyring_touch(ring, key->item);
}

void keyring_adopt(struct keyring *ring, struct node_key *key, struct record *record)
{
    struct record *before = key->adopted;
    keyring_lock(ring);
    key->adopted = record_retain(record);
    keyring_unlock(ring);
    record_release(before);
    memset(key->donated, 0, sizeof(key->donated));
    keyring_touch(ring, key->item);
}

void keyring_forget_link(struct keyring *ring, uint64_t link)
{
    keyring_lock(ring);
    nonces_forget_link(&ring->nonces, link);
    keyring_unlock(ring);
}

void keyring_set_ready(struct keyring *ring)
{
    keyring_lock(ring);
    ring->ready = true;
    keyring_unlock(ring);
}

node_set keyring_replaced_since(const struct keyring *ring, uint64_t generation)
{
    node_set replaced = 0;
    FOR_EACH_NODE (i, generation < ring->roster.generation ? ring->roster.nodes : 0)
        replaced |= generation < ring->pin_since[i] ? node_bit(i) : 0;
    return replaced;
}

void keyring_accuse(struct keyring *ring, const struct id *peer, node_set accused)
{
    ring->accused |= accused;
    FOR_EACH_NODE (i, accused) {
        struct new_accusers *accusers = &ring->accusers[i];
        unsigned n = 0;
        while (n < accusers->count && id_compare_var(&accusers->pins[n], peer) != 0)
            n++;
        if (n == accusers->count && n < ACCUSERS_MAX)
            accusers->pins[accusers->count++] = *peer;
    }
}

node_set keyring_take_accusers(struct keyring *ring, struct new_accusers taken[static NODE_SLOTS])
{
    keyring_lock(ring);
    node_set accused = ring->accused;
    FOR_EACH_NODE (i, accused) {
        taken[i] = ring->accusers[i];
        ring->accusers[i].count = 0;
    }
    ring->accused = 0;
    keyring_unlock(ring);
    return accused;
}

void keyring_report(const struct keyring *ring, const struct node_event *event)
{
    if (ring->observe != NULL)
        ring->observe(ring->host, event);
}

struct node_key *keyring_key(const struct keyring *ring, const struct id *key_id)
{
    const struct config_item *item = table_find(&ring->items, key_id);
    return item != NULL ? item->key : NULL;
}

struct node_key *keyring_next_key(const struct keyring *ring, size_t *at)
{
    const struct config_item *item = *at < ring->keys.count ? ring->keys.rows[(*at)++] : NULL;
    return item != NULL ? item->key : NULL;
}

struct held_share *key_held_share(const struct node_key *key, const struct id *epoch_id)
{
    struct held_share *held = key->held;
    while (held != NULL && id_compare_var(&held->record->epoch.id, epoch_id) != 0)
        held = held->lower;
    return held;
}

bool key_may_use(const struct node_key *key, const struct epoch *epoch)
{
    return key->adopted == NULL || epoch_compare(epoch, &key->adopted->epoch) >= 0;
}

void put_held_epochs(struct buffer *out, const struct node_key *key)
{
    unsigned count = 0;
    FOR_EACH_HELD (held, key) {
        const struct epoch *epoch = &held->record->epoch;
        if (++count < LISTED_EPOCHS_MAX ||
            (key->adopted != NULL && epoch_compare(epoch, &key->adopted->epoch) == 0))
            put_epoch(out, epoch);
    }
}

bool key_is_below(const struct node_key *key, const struct epoch *epoch)
{
    return key->adopted == NULL || epoch_compare(epoch, &key->adopted->epoch) > 0;
}

void keyring_report_epoch(const struct keyring *ring, enum event_kind kind,
                          const struct record *record)
{
    keyring_report(
        ring, &(struct node_event){kind, .key = record->key.name, .epoch = record->epoch.number});
}

struct record *key_find_record(const struct node_key *key, const struct id *epoch_id)
{
    const struct held_share *held = key_held_share(key, epoch_id);
    if (held != NULL)
        return held->record;
    bool adopted = key->adopted != NULL && id_compare_var(&key->adopted->epoch.id, epoch_id) == 0;
    return adopted ? key->adopted : table_find(&key->peer_records, epoch_id);
}
