#include "node/presign/reserve.h"

#include "node/config/rights.h"

#include <string.h>

#define REVIEW_PERIOD 1000
#define BUILD_TIME_MIN 2000.0
#define BUILD_TIME_MAX 300000.0
/* If demand is this many times what the cap was meant for, the processor is taken to be busy. */
#define OVERLOAD_MAX 2.0
/* The most that version 0.1.0 stocks itself, and so has room for. */
#define RELEASED_MAX 1024

void reserve_note_version(struct node *node, unsigned peer, bool speaks_v2)
{
    node_set *peers = &node->ring.stocks.keep_much;
    *peers = speaks_v2 ? *peers | node_bit(peer) : *peers & ~node_bit(peer);
}

static const struct epoch *epoch_without_spare(const struct node_key *key)
{
    const struct epoch *epoch = key->held != NULL ? &key->held->record->epoch : NULL;
    return epoch != NULL && set_size(epoch->nodes) == 2 * epoch->threshold - 1 ? epoch : NULL;
}

/*
 * A node signs k of every l signatures, and the stocks of k - 1 leaders outlast any one node. Once
 * a node is down, there is nothing to estimate.
 */
static double drain_of(const struct stock *stock, const struct epoch *epoch, bool has_redeemed,
                       bool has_issued)
{
    if ((stock->index->lagging & epoch->nodes) != 0)
        return has_issued;
    return has_redeemed * (double)set_size(epoch->nodes) / epoch->threshold /
           (epoch->threshold - 1);
}

bool reserve_note_use(struct stock *stock, bool has_redeemed, bool has_issued, millis now)
{
    const struct epoch *epoch = epoch_without_spare(stock->key);
    double drain = epoch != NULL ? drain_of(stock, epoch, has_redeemed, has_issued) : 0;
    if (drain == 0)
        return false;
    demand_add(&stock->drain, drain, now);
    demand_add(&stock->index->drain, drain, now);
    if (now < stock->review_at || stock->line != LINE_NONE)
        return false;
    /* A key with a few uses a second can wait for the next tick. */
    stock_line_up(stock, LINE_DUE);
    return stock->drain.count >= BATCH_MAX / 8.0;
}

static double within(double value, double lowest, double highest)
{
    return value < lowest ? lowest : value > highest ? highest : value;
}

/* The last batch may overshoot the reserve, and must not pass the cap. */
static double cap_of(const struct node *node)
{
    unsigned cap = node->limits.reserve_max;
    if (!set_within(node_peers(node), node->ring.stocks.keep_much) && cap > RELEASED_MAX)
        cap = RELEASED_MAX;
    return cap >= 2 * BATCH_MAX ? cap - BATCH_MAX : cap / 2;
}

/*
 * All keys share the cap, in proportion to their demand. Building competes with signing, and the
 * higher the demand, the less time a full reserve buys. So it slows with the square of the excess.
 */
unsigned reserve_review(const struct node *node, struct stock *stock, bool is_new_epoch)
{
    struct refill *refill = &stock->refill;
    double seconds = node->limits.reserve_seconds;
    double cap = cap_of(node);
    double total = demand_per_second(&stock->index->drain, node->now);
    double excess = cap > 0 && total * seconds > cap ? total * seconds / cap : 1;
    double target = within(demand_per_second(&stock->drain, node->now) * seconds / excess, 0, cap);
    double passed = (double)earliest(node->now - refill->reserve_at, REVIEW_PERIOD);
    refill->reserve_at = node->now;
    stock->review_at = node->now + REVIEW_PERIOD;
    if (is_new_epoch && excess > OVERLOAD_MAX)
        refill->reserve = 0;
    if (demand_has_lasted(&stock->drain) && node->now < stock->drain.at + 2 * (millis)REVIEW_PERIOD)
        refill->reserve +=
            target * passed / within(BUILD_TIME_MIN * excess * excess, 0, BUILD_TIME_MAX);
    refill->reserve = within(refill->reserve, 0, target);
    return (unsigned)refill->reserve;
}

millis reserve_time_left(const struct node_key *key, millis now)
{
    const struct stock *stock = stock_of(key);
    double drain = demand_per_second(&stock->drain, now);
    unsigned tickets = 0;
    if (epoch_without_spare(key) == NULL || drain == 0 || !demand_has_lasted(&stock->drain))
        return -1;
    FOR_EACH_READY_BATCH (batch, stock)
        tickets += (batch->signers & stock->index->lagging) == 0 ? batch->unissued : 0;
    return (millis)(1000.0 * tickets / drain);
}

void put_stock_notes(struct node *node, struct inbound_request *call)
{
    const struct stock *stock = NULL;
    keyring_lock(&node->ring);
    TAILQ_FOREACH (stock, &node->ring.stocks.in_use, in_use) {
        struct note note = {NOTE_STOCK, node->self,
                            .age = reserve_time_left(stock->key, node->now)};
        memcpy(note.name, stock->key->entry.name, NAME_SIZE);
        if (note.age >= 0 && rights_may_see(node, call, stock->key->item))
            put_note(&call->reply, &note);
    }
    keyring_unlock(&node->ring);
}
