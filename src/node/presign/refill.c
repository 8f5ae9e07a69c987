#include "node/presign/refill.h"

#include "node/epochs/reshare_plan.h"
#include "node/peers/suspects.h"
#include "protocol/node_choice.h"

#define STOCK_MIN 16
#define STOCK_MAX 1024
/* For clients that are already waiting. */
#define BATCH_SMALL 4
/* Curves above 256 bits are up to 100 times slower, and a batch holds up the thread. */
#define BATCH_MAX_SLOW 32
/* The stock covers the demand of about this long, or of several batches' time if that is more. */
#define HORIZON_MIN 150
#define STALL_MIN 50
#define FREE_RETRIES 4
#define DRAWS_MAX 64
#define RETRY_PAUSE_MAX 2000
#define PEER_DEMAND_PERIOD 120000
#define AVOID_PERIOD 5000
#define ADOPTION_DELAY_MAX 500
#define EAGER_POLL_GAP 100
/* What a presignature takes of the secret heap while it is being made. */
#define BYTES_IN_FLIGHT(nodes) (1024 + 400 * (nodes))

/* What a batch could be made from now. */
struct source {
    const struct record *record;
    node_set holders;
};

/* This leader's tickets for one epoch. */
struct supply {
    unsigned ready;
    unsigned coming;
    node_set stalling; /* members for whom a batch has waited too long */
    unsigned stalled_count;
    node_set stalled[PRESIGN_RUNS_MAX]; /* the members of each such batch */
};

bool refill_has_room(const struct node *node, unsigned leader, unsigned count, unsigned tolerance)
{
    unsigned runs = 1;
    FOR_EACH_RUN (run, node) {
        if (run->descriptor.kind == RUN_PRESIGN && run->descriptor.initiator == leader &&
            run->state.len > 0) {
            runs++;
            count += run->descriptor.batch_size;
        }
    }
    size_t nodes = set_size(node->ring.roster.nodes);
    size_t fair = node->limits.presign_bytes / BYTES_IN_FLIGHT(nodes) / nodes;
    size_t most = fair < PRESIGN_IN_FLIGHT_MAX ? fair : PRESIGN_IN_FLIGHT_MAX;
    return runs <= tolerance * PRESIGN_RUNS_MAX && count <= tolerance * most;
}

static unsigned members_needed(const struct record *record)
{
    return scheme_nodes_to_use(record->epoch.scheme, record->epoch.threshold);
}

/* The highest epoch that enough nodes hold, adopted or not. */
static struct source find_source(const struct node *node, const struct node_key *key)
{
    FOR_EACH_HELD (held, key) {
        const struct record *record = held->record;
        node_set holders = informed_holders(node, key, record);
        if (key_may_use(key, &record->epoch) && set_size(holders) >= members_needed(record))
            return (struct source){record, holders};
    }
    return (struct source){0};
}

bool refill_is_possible(struct node *node, const struct node_key *key, struct error *err)
{
    char names[NAME_LIST_SIZE];
    if (find_source(node, key).record != NULL)
        return true;
    if (node->now >= node->peers.round_started_at + EAGER_POLL_GAP)
        node_poll_soon(node);
    if (key->held == NULL)
        return FAIL(err, ERROR_NO_SHARE, "it holds no share of the key");
    return FAIL(
        err, ERROR_NO_STOCK, "its stock is empty, and presigning needs %u nodes but has only %s",
        members_needed(key->held->record),
        roster_names(&node->ring.roster, informed_holders(node, key, key->held->record), names));
}

void refill_note_shortage(struct node *node, struct node_key *key, node_set avoid)
{
    if (avoid != 0) {
        stock_of(key)->refill.avoid = avoid;
        stock_of(key)->refill.avoid_until = node->now + AVOID_PERIOD;
    }
    node_wake_now(node);
}

void refill_note_peer_demand(struct node *node, struct node_key *key)
{
    stock_of(key)->refill.peers_want_until = node->now + PEER_DEMAND_PERIOD;
}

static bool clients_want(struct node *node, const struct node_key *key)
{
    keyring_lock(&node->ring);
    bool wanted = node->now < stock_of(key)->wanted_until;
    keyring_unlock(&node->ring);
    return wanted;
}

static bool is_in_use(struct node *node, const struct node_key *key)
{
    return node->now < stock_of(key)->refill.peers_want_until || clients_want(node, key);
}

bool refill_delays_adoption(struct node *node, const struct node_key *key,
                            const struct record *record)
{
    const struct held_share *held = key_held_share(key, &record->epoch.id);
    if (held == NULL || key->adopted == NULL || !is_in_use(node, key) ||
        find_source(node, key).record != record)
        return false;
    FOR_EACH_BATCH (batch, stock_of(key)) {
        if (batch->leader == node->self && epoch_equal(&batch->epoch, &record->epoch))
            return false;
    }
    return !node_is_due(node, held->held_since + ADOPTION_DELAY_MAX);
}

void refill_batch_made(struct node *node, struct node_key *key, const struct run *run)
{
    struct refill *refill = &stock_of(key)->refill;
    /* Without a failure, the standing choice may be newer than this batch. */
    if (refill->failures > 0) {
        refill->members = run->descriptor.members;
        refill->signers = run->descriptor.signers;
    }
    refill->failures = 0;
    refill->retry_at = 0;
    refill->batch_time = node->now - run->started_at;
    refill->may_probe |= (refill->unexplained & run->descriptor.members) != 0;
    if (blame_narrow(&refill->unexplained, run->descriptor.members))
        suspects_add(node, refill->unexplained, "presigning fails with it and works without it");
    if (set_size(refill->unexplained) == 1)
        refill->unexplained = 0;
    node_wake_now(node);
}

void refill_batch_failed(struct node *node, const struct descriptor *descriptor,
                         const struct id *run_id, const struct error *why)
{
    struct node_key *key = keyring_key(&node->ring, &descriptor->key_id);
    if (key == NULL || stock_of(key) == NULL || run_find(node, run_id) == NULL)
        return;
    struct refill *refill = &stock_of(key)->refill;
    if (why->code == ERROR_WRONG_ANSWER || why->code == ERROR_MALFORMED) {
        refill->unexplained = descriptor->members & ~node_bit(node->self);
        refill->may_probe = true;
    }
    if (refill->members == descriptor->members)
        refill->members = 0;
    refill->failures++;
    /* With enough nodes to choose from, another set of members may work, so retry soon. */
    if (refill->failures > FREE_RETRIES) {
        millis excess = refill->failures - FREE_RETRIES;
        refill->retry_at = node->now + earliest(excess * excess / 8 + 1, RETRY_PAUSE_MAX);
    }
    if (why->code == ERROR_CONFLICT || why->code == ERROR_NO_SHARE)
        node_poll_soon(node);
    node_wake_now(node);
}

static void count_runs(struct node *node, const struct node_key *key, const struct epoch *epoch,
                       node_set avoid, struct supply *supply)
{
    FOR_EACH_RUN (run, node) {
        const struct descriptor *descriptor = &run->descriptor;
        if (descriptor->kind != RUN_PRESIGN || descriptor->initiator != node->self ||
            id_compare_var(&descriptor->epoch_id, &epoch->id) != 0)
            continue;
        if (node_is_due(node,
                        run->heard_at + latest(STALL_MIN, 2 * stock_of(key)->refill.batch_time))) {
            supply->stalling |= run_missing_senders(node, run);
            if (supply->stalled_count < PRESIGN_RUNS_MAX)
                supply->stalled[supply->stalled_count++] = descriptor->members;
        } else if ((descriptor->signers & avoid) == 0) {
            supply->coming += descriptor->batch_size;
        }
    }
}

/* Call it with the keyring locked. */
static unsigned count_ready(const struct node_key *key, const struct epoch *epoch, node_set avoid)
{
    unsigned ready = 0;
    FOR_EACH_BATCH (batch, stock_of(key)) {
        if ((batch->signers & avoid) == 0 && id_compare_var(&batch->epoch.id, &epoch->id) == 0)
            ready += batch->unissued;
    }
    return ready;
}

/* Call it with the keyring locked. */
static unsigned wanted_stock(const struct node *node, struct node_key *key)
{
    struct refill *refill = &stock_of(key)->refill;
    millis horizon = latest(HORIZON_MIN, 2 * refill->batch_time);
    millis halvings = (node->now - refill->demand_halved_at) / horizon;
    stock_of(key)->recently_issued >>= earliest(halvings, 31);
    refill->demand_halved_at += halvings * horizon;
    return (unsigned)earliest(latest(stock_of(key)->recently_issued, STOCK_MIN), STOCK_MAX);
}

static node_set without_if_possible(node_set nodes, node_set unwanted, unsigned needed)
{
    return set_size(nodes & ~unwanted) >= needed ? nodes & ~unwanted : nodes;
}

/* At first a leader takes the nodes that follow it, so that the leaders' stocks fail separately. */
static node_set choose(const struct node *node, const struct refill *refill, node_set chosen,
                       node_set pool, unsigned count)
{
    return refill->failures > 0 ? choose_at_random(chosen, pool, count)
                                : choose_following(chosen, pool, node->self, count);
}

/* Goes back to the usual signers once the failure or the request that changed them is over. */
static void restore_signers(const struct node *node, struct refill *refill, node_set pool,
                            unsigned threshold)
{
    node_set suspects = suspects_now(node);
    refill->signers = choose_following(
        node_bit(node->self), without_if_possible(refill->members & pool, suspects, threshold),
        node->self, threshold);
}

static void choose_sets(const struct node *node, struct refill *refill, const struct record *record,
                        node_set members, node_set signers)
{
    unsigned threshold = record->epoch.threshold;
    if (set_size(refill->members) != members_needed(record) ||
        !set_within(refill->members, members) || !set_within(refill->signers, signers)) {
        refill->signers = choose(node, refill, node_bit(node->self), signers, threshold);
        refill->members = choose(node, refill, refill->signers, members, members_needed(record));
    }
    if (refill->failures == 0)
        restore_signers(node, refill, signers, threshold);
}

static bool has_stalled(const struct supply *supply, node_set members)
{
    for (unsigned n = 0; n < supply->stalled_count; n++) {
        if (supply->stalled[n] == members)
            return true;
    }
    return false;
}

/*
 * The holders that are not holding up a batch. A liar can make another member seem to, by
 * withholding a message from it. So if too few are left, any set that has not stalled, or 0.
 */
static node_set moving_members(const struct node *node, const struct refill *refill,
                               const struct source *source, const struct supply *supply)
{
    unsigned needed = members_needed(source->record);
    node_set members = (source->holders & ~supply->stalling) | node_bit(node->self);
    if (set_size(members) >= needed)
        return members;
    /* One batch at a time, since each that stalls takes up room until it times out. */
    if (supply->coming > 0 || set_size(source->holders) == needed)
        return 0;
    members = refill->members;
    for (unsigned draws = 0; draws < DRAWS_MAX; draws++) {
        if (set_size(members) == needed && set_within(members, source->holders) &&
            !has_stalled(supply, members))
            return members;
        members = choose_at_random(node_bit(node->self), source->holders, needed);
    }
    return 0;
}

static bool is_waited_for(const struct node *node, const struct id *key_id)
{
    const struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &node->ticket_queue.waiters, in_line) {
        if (id_compare_var(&waiter->use.key_id, key_id) == 0)
            return true;
    }
    return false;
}

static unsigned batch_size(const struct node *node, const struct node_key *key,
                           const struct record *record, const struct supply *supply,
                           unsigned wanted)
{
    unsigned most = record->public_key.curve->bits <= 256 ? BATCH_MAX : BATCH_MAX_SLOW;
    if (stock_of(key)->refill.failures > 0 ||
        (supply->ready + supply->coming == 0 && is_waited_for(node, &key->entry.id)))
        return BATCH_SMALL;
    return wanted < most ? wanted : most;
}

/*
 * A set that works is kept, so it would never show which of the nodes outside it has cheated. One
 * batch therefore takes one of them in the place of a member that does not sign.
 */
static node_set members_with_probe(struct refill *refill, node_set pool)
{
    node_set probe = set_lowest(refill->unexplained & pool & ~refill->members, 1);
    if (!refill->may_probe || refill->failures > 0 || probe == 0)
        return refill->members;
    refill->may_probe = false;
    return (refill->members & ~set_lowest(refill->members & ~refill->signers, 1)) | probe;
}

static void launch(struct node *node, struct node_key *key, const struct record *record,
                   node_set members, unsigned size)
{
    struct id run_id;
    struct error err;
    struct descriptor descriptor = {
        .kind = RUN_PRESIGN,
        .epoch_id = record->epoch.id,
        .members = members,
        .signers = stock_of(key)->refill.signers,
        .batch_size = size,
        .for_clients = clients_want(node, key),
    };
    while (descriptor.batch_size > BATCH_SMALL &&
           !refill_has_room(node, node->self, descriptor.batch_size, 1))
        descriptor.batch_size /= 2;
    if (!refill_has_room(node, node->self, descriptor.batch_size, 1) ||
        run_launch(node, key, &descriptor, &run_id, &err))
        return;
    node_log(node, LOG_LEVEL_REFUSAL, "key %s: cannot presign: %s", key->entry.name, err.text);
    stock_of(key)->refill.retry_at = node->now + RETRY_PAUSE_MAX;
}

static void top_up(struct node *node, struct node_key *key, const struct source *source)
{
    const struct record *record = source->record;
    struct refill *refill = &stock_of(key)->refill;
    struct supply supply = {0};
    node_set others = ~node_bit(node->self);
    node_set avoid = node->now < refill->avoid_until ? refill->avoid & others : 0;
    if (set_size(source->holders & ~avoid) < record->epoch.threshold)
        avoid = 0;
    count_runs(node, key, &record->epoch, avoid, &supply);

    keyring_lock(&node->ring);
    unsigned wanted = wanted_stock(node, key);
    supply.ready = count_ready(key, &record->epoch, avoid);
    unsigned have = supply.ready + supply.coming;
    stock_of(key)->slack = have >= wanted ? have - wanted + 1 : wanted;
    stock_of(key)->refill_due = false;
    keyring_unlock(&node->ring);

    if (have >= wanted || !node_is_due(node, refill->retry_at) ||
        (refill->failures > 0 && supply.coming > 0))
        return;
    node_set members = moving_members(node, refill, source, &supply);
    if (members == 0)
        return;
    /* Suspicion may be a lie too, so after a few failures it no longer guides the choice. */
    if (refill->failures < FREE_RETRIES && refill->members == 0)
        members = without_if_possible(members, suspects_now(node) & others, members_needed(record));
    choose_sets(node, refill, record, members,
                without_if_possible(members, avoid, record->epoch.threshold));
    launch(node, key, record,
           supply.ready > 0 ? members_with_probe(refill, members) : refill->members,
           batch_size(node, key, record, &supply, wanted));
}

static void refill_key(struct node *node, struct node_key *key)
{
    batches_expire(node, key);
    if (!is_in_use(node, key))
        return;
    keyring_lock(&node->ring);
    stock_of(key)->lagging = node_peers(node) & ~node->peers.reachable;
    keyring_unlock(&node->ring);
    struct source source = find_source(node, key);
    if (source.record == NULL)
        return;
    /* Choose again when a node returns, or it would never be a member. */
    if (!set_within(source.holders, stock_of(key)->refill.holders))
        stock_of(key)->refill.members = 0;
    stock_of(key)->refill.holders = source.holders;
    top_up(node, key, &source);
}

void refill_tick(struct node *node)
{
    FOR_EACH_KEY (key, &node->ring) {
        if (stock_of(key) != NULL)
            refill_key(node, key);
    }
}
