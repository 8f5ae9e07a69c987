#include "node/presign/refill.h"

#include "node/epochs/reshare_plan.h"
#include "node/peers/distance.h"
#include "node/peers/suspects.h"
#include "node/presign/reserve.h"
#include "protocol/node_choice.h"

#include <limits.h>

#define STOCK_MIN 16
#define STOCK_MAX 1024
/* With more keys in use than this, each gets only the stock that its own use has earned. */
#define FEW_KEYS 32
#define STOCK_MIN_CROWDED 2
#define BATCH_MIN_CROWDED 16
#define BATCH_MAX_CROWDED 64
/* For clients that are already waiting. */
#define BATCH_SMALL 4
/* Curves above 256 bits are up to 100 times slower, and a batch holds up the thread. */
#define BATCH_MAX_SLOW 32
/* Its messages cost as much as ten presignatures, so a smaller batch is only for a need. */
#define BATCH_WORTHWHILE 32
/* Seven rounds, each one way, and a little more. */
#define BATCH_ROUND_TRIPS 4
/* From this round trip on, the network sets the time of a batch more than its size does. */
#define FAR 10
/* The stock covers the demand of at least this long. */
#define HORIZON_MIN 150
#define STALL_MIN 50
#define FREE_RETRIES 4
#define DRAWS_MAX 64
#define RETRY_PAUSE_MAX 2000
#define AVOID_PERIOD 5000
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
    unsigned lasting; /* those that have the usual signers, and would outlive an outage */
    unsigned coming;
    unsigned avoided;  /* ready or coming, but with signers that a client could not use */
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

static void look_again(struct node *node, struct node_key *key)
{
    keyring_lock(&node->ring);
    if (stock_of(key)->line != LINE_ROOM || stock_of(key)->refill.waiting > 0)
        stock_line_up(stock_of(key), LINE_DUE);
    keyring_unlock(&node->ring);
    node_wake_now(node);
}

void refill_note_shortage(struct node *node, struct node_key *key, node_set avoid)
{
    if (avoid != 0) {
        stock_of(key)->refill.avoid = avoid;
        stock_of(key)->refill.avoid_until = node->now + AVOID_PERIOD;
    }
    look_again(node, key);
}

void refill_note_peer_demand(struct node *node, struct node_key *key)
{
    keyring_lock(&node->ring);
    (void)stock_keep_up(stock_of(key), node->now);
    keyring_unlock(&node->ring);
}

static bool clients_want(struct node *node, const struct node_key *key)
{
    keyring_lock(&node->ring);
    bool wanted = node->now < stock_of(key)->wanted_until;
    keyring_unlock(&node->ring);
    return wanted;
}

const struct record *refill_source(const struct node *node, const struct node_key *key)
{
    return find_source(node, key).record;
}

millis refill_batch_time(const struct node *node, const struct node_key *key)
{
    return latest(stock_of(key)->refill.batch_time, BATCH_ROUND_TRIPS * mesh_round_trip(node));
}

static bool is_own_batch(const struct node *node, const struct run *run)
{
    return run->descriptor.kind == RUN_PRESIGN && run->descriptor.initiator == node->self;
}

static millis stalls_at(const struct node *node, const struct node_key *key, const struct run *run)
{
    /* The first round waits for links, which takes a few round trips but no batch's time. */
    return run->heard_at + latest(STALL_MIN, latest(2 * stock_of(key)->refill.batch_time,
                                                    BATCH_ROUND_TRIPS * mesh_round_trip(node)));
}

bool refill_is_under_way(const struct node *node, const struct node_key *key)
{
    FOR_EACH_RUN (run, node) {
        if (is_own_batch(node, run) &&
            id_compare_var(&run->descriptor.key_id, &key->entry.id) == 0 &&
            node->now < stalls_at(node, key, run))
            return true;
    }
    return false;
}

void refill_find_stalls(struct node *node)
{
    FOR_EACH_RUN (run, node) {
        struct node_key *key =
            is_own_batch(node, run) ? keyring_key(&node->ring, &run->descriptor.key_id) : NULL;
        if (key == NULL || !node_is_due(node, stalls_at(node, key, run)))
            continue;
        keyring_lock(&node->ring);
        if (stock_of(key)->line != LINE_ROOM)
            stock_line_up(stock_of(key), LINE_DUE);
        keyring_unlock(&node->ring);
    }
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
    if ((refill->unexplained & keyring_replaced_since(&node->ring, refill->unexplained_in)) != 0)
        refill->unexplained = 0; /* the cheat may be gone, and the others could be innocent */
    refill->may_probe |= (refill->unexplained & run->descriptor.members) != 0;
    if (blame_narrow(&refill->unexplained, run->descriptor.members))
        suspects_add(node, refill->unexplained, "presigning fails with it and works without it");
    if (set_size(refill->unexplained) == 1)
        refill->unexplained = 0;
    node->ring.stocks.news++;
    look_again(node, key);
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
        refill->unexplained_in = node->ring.roster.generation;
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
    look_again(node, key);
}

static void count_runs(struct node *node, const struct node_key *key, const struct epoch *epoch,
                       node_set avoid, struct supply *supply)
{
    FOR_EACH_RUN (run, node) {
        const struct descriptor *descriptor = &run->descriptor;
        if (!is_own_batch(node, run) || id_compare_var(&descriptor->epoch_id, &epoch->id) != 0)
            continue;
        if (node_is_due(node, stalls_at(node, key, run))) {
            supply->stalling |= run_missing_senders(node, run);
            if (supply->stalled_count < PRESIGN_RUNS_MAX)
                supply->stalled[supply->stalled_count++] = descriptor->members;
        } else if ((descriptor->signers & avoid) == 0) {
            supply->coming += descriptor->batch_size;
        } else {
            supply->avoided += descriptor->batch_size;
        }
    }
}

/* Call it with the keyring locked. */
static void count_ready(const struct node *node, const struct node_key *key,
                        const struct epoch *epoch, node_set avoid, struct supply *supply)
{
    millis outage_end = node->now + earliest((millis)node->limits.reserve_seconds * 1000,
                                             batch_life(node, node->self) / 2);
    FOR_EACH_READY_BATCH (batch, stock_of(key)) {
        if (id_compare_var(&batch->epoch.id, &epoch->id) != 0)
            continue;
        if ((batch->signers & avoid) != 0) {
            supply->avoided += batch->unissued;
            continue;
        }
        supply->ready += batch->unissued;
        if (batch->signers == stock_of(key)->refill.signers && batch_end(node, batch) > outage_end)
            supply->lasting += batch->unissued;
    }
}

/* Call it with the keyring locked. */
static bool is_crowded(const struct node *node)
{
    return node->ring.stocks.in_use_count > FEW_KEYS;
}

/*
 * It covers one batch's time for the batches under way and one for a new epoch's first, and at a
 * distance a third for the polls that come before that. Call it with the keyring locked.
 */
static unsigned wanted_stock(const struct node *node, struct stock *stock)
{
    struct refill *refill = &stock->refill;
    millis round_trip = mesh_round_trip(node);
    millis horizon = latest(HORIZON_MIN, 2 * refill_batch_time(node, stock->key) +
                                             BATCH_ROUND_TRIPS * round_trip);
    millis halvings = (node->now - refill->demand_halved_at) / horizon;
    stock->recently_issued >>= earliest(halvings, 31);
    refill->demand_halved_at += halvings * horizon;
    /* A client that waits may well come back in every round trip, also once it has been served. */
    if (round_trip >= FAR)
        stock->recently_issued =
            (unsigned)latest(stock->recently_issued, refill->waiting * 2 * BATCH_ROUND_TRIPS);
    return (unsigned)earliest(latest(latest(stock->recently_issued, refill->waiting),
                                     is_crowded(node) ? STOCK_MIN_CROWDED : STOCK_MIN),
                              STOCK_MAX);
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

/* What a leader should have, ready or coming. */
struct goal {
    unsigned wanted;
    unsigned reserve;
    unsigned batch_size;
};

/* Call it with the keyring locked. */
static struct goal set_goal(const struct node *node, struct stock *stock,
                            const struct record *record, bool is_new_epoch)
{
    struct goal goal = {wanted_stock(node, stock), reserve_review(node, stock, is_new_epoch), 0};
    millis most = record->public_key.curve->bits <= 256 ? BATCH_MAX : BATCH_MAX_SLOW;
    millis earned =
        latest(earliest(2 * (millis)stock->issued_in_epoch, BATCH_MAX_CROWDED), BATCH_MIN_CROWDED);
    goal.batch_size = (unsigned)earliest(
        latest(latest(goal.wanted, goal.reserve), is_crowded(node) ? earned : 0), most);
    stock->refill.wanted = goal.wanted;
    return goal;
}

static unsigned batch_size(const struct node *node, const struct refill *refill,
                           const struct supply *supply, const struct goal *goal)
{
    if (refill->failures > 0)
        return BATCH_SMALL;
    if (supply->ready + supply->coming == 0 && refill->waiting > 0 && mesh_round_trip(node) < FAR)
        return (unsigned)earliest(latest(refill->waiting, BATCH_SMALL), goal->batch_size);
    return goal->batch_size;
}

/* The size, or as much of it as there is room for. 0 if it is better to wait for room. */
static unsigned fit_in_room(const struct node *node, const struct supply *supply,
                            const struct goal *goal, unsigned size)
{
    unsigned least = supply->coming > 0 ? BATCH_WORTHWHILE : BATCH_SMALL;
    /* A reserve leaves room for a client that waits for another key. */
    unsigned margin = supply->coming > 0 && supply->ready >= goal->wanted ? BATCH_SMALL : 0;
    while (!refill_has_room(node, node->self, size + margin, 1)) {
        if (size <= least)
            return 0;
        size = (unsigned)latest(size * 3 / 4, least);
    }
    return size;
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

static bool launch(struct node *node, struct node_key *key, const struct record *record,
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
    if (run_launch(node, key, &descriptor, &run_id, &err))
        return true;
    node_log(node, LOG_LEVEL_REFUSAL, "key %s: cannot presign: %s", key->entry.name, err.text);
    stock_of(key)->refill.retry_at = node->now + RETRY_PAUSE_MAX;
    return false;
}

/* How many tickets may go before another batch is due. Negative if one is due now. */
static int surplus(const struct supply *supply, const struct goal *goal)
{
    int have = (int)(supply->ready + supply->coming);
    /* Tickets with other signers count in the end, or changing signers would fill the memory. */
    int lasting = (int)latest(supply->lasting + supply->coming, have - (int)goal->reserve);
    return (int)earliest(have - (int)goal->wanted, lasting - (int)goal->reserve);
}

/* Starts one batch. Returns LINE_DUE if it has, and otherwise what it must wait for. */
static enum stock_line add_batch(struct node *node, struct node_key *key,
                                 const struct source *source, node_set avoid,
                                 const struct goal *goal, struct supply *supply)
{
    const struct record *record = source->record;
    struct refill *refill = &stock_of(key)->refill;
    if (node->now < refill->retry_at)
        return LINE_RETRY;
    if (refill->failures > 0 && supply->coming > 0)
        return LINE_NONE;
    node_set members = moving_members(node, refill, source, supply);
    if (members == 0)
        return LINE_NONE;
    unsigned size = fit_in_room(node, supply, goal, batch_size(node, refill, supply, goal));
    if (size == 0)
        return LINE_ROOM;
    /* Suspicion may be a lie too, so after a few failures it no longer guides the choice. */
    if (refill->failures < FREE_RETRIES && refill->members == 0)
        members = without_if_possible(members, suspects_now(node) & ~node_bit(node->self),
                                      members_needed(record));
    choose_sets(node, refill, record, members,
                without_if_possible(members, avoid, record->epoch.threshold));
    /* Such a batch never counts towards the goal, so there would be no end of them. */
    if ((refill->signers & avoid) != 0 && supply->avoided + supply->ready >= goal->wanted) {
        refill->retry_at = node->now + STALL_MIN;
        return LINE_RETRY;
    }
    if (!launch(node, key, record,
                supply->ready > 0 ? members_with_probe(refill, members) : refill->members, size))
        return LINE_RETRY;
    supply->coming += size;
    return LINE_DUE;
}

/* Call it with the keyring locked. True if the epoch is not the one that was being stocked. */
static bool follow_epoch(const struct node *node, struct stock *stock, const struct epoch *epoch)
{
    struct refill *refill = &stock->refill;
    if (id_compare_var(&refill->epoch_id, &epoch->id) == 0)
        return false;
    /* Otherwise every reshare would presign for every key of the last minutes. */
    bool was_unused = stock->wanted_until - DEMAND_PERIOD < refill->epoch_since;
    if (is_crowded(node) && !id_is_zero(&refill->epoch_id) && was_unused && refill->waiting == 0)
        stock_let_idle(stock);
    refill->epoch_id = epoch->id;
    refill->epoch_since = node->now;
    refill->switched_at = refill->restocked_at = 0;
    stock->issued_in_epoch = 0;
    return true;
}

static enum stock_line top_up(struct node *node, struct node_key *key, const struct source *source)
{
    const struct epoch *epoch = &source->record->epoch;
    struct stock *stock = stock_of(key);
    struct refill *refill = &stock->refill;
    struct supply supply = {0};
    node_set avoid = node->now < refill->avoid_until ? refill->avoid & ~node_bit(node->self) : 0;
    if (set_size(source->holders & ~avoid) < epoch->threshold)
        avoid = 0;
    count_runs(node, key, epoch, avoid, &supply);

    keyring_lock(&node->ring);
    struct goal goal = set_goal(node, stock, source->record, follow_epoch(node, stock, epoch));
    bool is_in_use = stock->is_in_use;
    count_ready(node, key, epoch, avoid, &supply);
    unsigned slack_before = stock->slack = UINT_MAX;
    keyring_unlock(&node->ring);

    /* A reserve with other signers than the usual ones could die with another leader's. */
    if (avoid != 0 || refill->failures > 0)
        goal.reserve = 0;
    enum stock_line line = LINE_DUE;
    while (is_in_use && line == LINE_DUE && surplus(&supply, &goal) < 0)
        line = add_batch(node, key, source, avoid, &goal, &supply);

    keyring_lock(&node->ring);
    int left = surplus(&supply, &goal);
    int issued_meanwhile = (int)(slack_before - stock->slack);
    stock->slack = left >= 0 ? (unsigned)latest(left + 1 - issued_meanwhile, 1) : goal.wanted;
    keyring_unlock(&node->ring);
    return line == LINE_DUE ? LINE_NONE : line;
}

enum stock_line refill_key(struct node *node, struct node_key *key)
{
    struct refill *refill = &stock_of(key)->refill;
    struct source source = find_source(node, key);
    if (source.record == NULL)
        return LINE_HOLDERS;
    /* Choose again when a node returns, or it would never be a member. */
    if (!set_within(source.holders, refill->holders))
        refill->members = 0;
    refill->holders = source.holders;
    enum stock_line line = top_up(node, key, &source);
    bool is_settled = source.record == key->held->record &&
                      set_within(node_reachable(node) & source.record->epoch.nodes, source.holders);
    return line == LINE_NONE && !is_settled ? LINE_HOLDERS : line;
}
