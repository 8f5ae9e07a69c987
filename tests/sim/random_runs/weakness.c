#include "random_runs/weakness.h"

#include "world/sim.h"

#include "protocol/epoch_rules.h"

const char *const weakness_names[WEAKNESS_COUNT] = {
    [WEAKNESS_NONE] = "none",
    [WEAKNESS_SMALL_QUORUM] = "small-quorum",
    [WEAKNESS_NO_SYNC] = "no-sync",
    [WEAKNESS_ONE_SLOT] = "one-slot",
    [WEAKNESS_TRUST_LEADER] = "trust-leader",
    [WEAKNESS_ERASE_HIGHER] = "erase-higher",
};

static enum weakness active;
static struct node_storage sound;

unsigned __real_rule_quorum(unsigned nodes, unsigned threshold);
unsigned __wrap_rule_quorum(unsigned nodes, unsigned threshold);
bool __real_rule_adopts(const struct epoch *epoch, struct support support);
bool __wrap_rule_adopts(const struct epoch *epoch, struct support support);

void weakness_set(enum weakness weakness)
{
    active = weakness;
}

unsigned __wrap_rule_quorum(unsigned nodes, unsigned threshold)
{
    return active == WEAKNESS_SMALL_QUORUM ? threshold : __real_rule_quorum(nodes, threshold);
}

bool __wrap_rule_adopts(const struct epoch *epoch, struct support support)
{
    if (active == WEAKNESS_SMALL_QUORUM)
        return set_size(support.holders & epoch->nodes) >= epoch->threshold;
    if (active == WEAKNESS_TRUST_LEADER && set_has(support.adopters, set_next(epoch->nodes, 0)))
        return true;
    return __real_rule_adopts(epoch, support);
}

/* From disk and memory alike, so the node's reports stay true. NULL is below every epoch. */
static void erase_above(struct sim_host *host, struct node_key *key, const struct record *floor)
{
    struct error err;
    while (key->held != NULL &&
           (floor == NULL || epoch_compare(&key->held->record->epoch, &floor->epoch) > 0) &&
           sound.erase_share(host, key->held->record, &err))
        keyring_drop(node_keyring(host->node), key, key->held);
}

static bool save_share(void *context, const struct record *record, struct span share, millis date,
                       struct error *err)
{
    struct sim_host *host = context;
    host->disk.skips_sync = active == WEAKNESS_NO_SYNC;
    bool saved = sound.save_share(context, record, share, date, err);
    host->disk.skips_sync = false;
    if (saved && active == WEAKNESS_ONE_SLOT) {
        struct node_key *key = keyring_key(node_keyring(host->node), &record->key.id);
        erase_above(host, key, key->adopted);
    }
    return saved;
}

static bool save_adopted(void *context, const struct record *record, struct error *err)
{
    struct sim_host *host = context;
    bool saved = sound.save_adopted(context, record, err);
    if (saved && active == WEAKNESS_ERASE_HIGHER)
        erase_above(host, keyring_key(node_keyring(host->node), &record->key.id), record);
    return saved;
}

void weakness_adapt_storage(struct node_storage *storage)
{
    sound = *storage;
    storage->save_share = save_share;
    storage->save_adopted = save_adopted;
}
