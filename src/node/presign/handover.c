#include "node/presign/handover.h"

#include "node/peers/distance.h"
#include "node/presign/refill.h"

/* After staging: this much, and the round trips for polls, two turns of batches and a signature. */
#define DELAY_NEAR 500
#define DELAY_ROUND_TRIPS 14
/* Whatever the peers do. */
#define DELAY_MAX 5000
/* The default reserves take a few seconds of processor time, which a busy machine stretches. */
#define DELAY_FOR_RESERVE 10000
/* A ticket that has just been issued travels to its client and back to the signers. */
#define TICKET_ROUND_TRIPS 2

/* The presignatures that this node keeps for each leader. */
struct kept {
    unsigned old[NODE_SLOTS];
    unsigned new[NODE_SLOTS];
};

static struct kept count_kept(const struct node *node, const struct stock *stock,
                              const struct epoch *epoch)
{
    struct kept kept = {0};
    FOR_EACH_READY_BATCH (batch, stock) {
        unsigned *counts = epoch_compare(&batch->epoch, epoch) < 0 ? kept.old : kept.new;
        counts[node->self] += batch->unissued;
    }
    FOR_EACH_NODE (i, node_peers(node)) {
        const struct holding *holding = stock->of_leader[i];
        if (holding == NULL)
            continue;
        kept.new[i] = epoch_compare(&holding->highest, epoch) < 0 ? 0 : holding->unused_in_highest;
        kept.old[i] = holding->unused - kept.new[i];
    }
    return kept;
}

/* This node cannot know what the other leaders want, and takes it to be about the same. */
static bool have_restocked(const struct kept *kept, node_set leaders, unsigned goal)
{
    FOR_EACH_NODE (i, leaders) {
        if (kept->new[i] < earliest(kept->old[i], goal))
            return false;
    }
    return true;
}

/* Only an adoption starts the time again, or a node could put erasure off by resharing often. */
static millis delay_start(struct refill *refill, const struct node_key *key, millis staged_at)
{
    if (id_compare_var(&refill->kept_id, &key->adopted->epoch.id) != 0) {
        refill->kept_id = key->adopted->epoch.id;
        refill->kept_since = staged_at;
    }
    return refill->kept_since;
}

bool handover_delays_adoption(struct node *node, const struct node_key *key,
                              const struct record *record)
{
    const struct held_share *held = key_held_share(key, &record->epoch.id);
    struct stock *stock = stock_of(key);
    struct refill *refill = &stock->refill;
    if (held == NULL || key->adopted == NULL || refill_source(node, key) != record)
        return false;
    keyring_lock(&node->ring);
    bool is_in_use = stock->is_in_use;
    struct kept kept = count_kept(node, stock, &record->epoch);
    keyring_unlock(&node->ring);

    millis round_trip = mesh_round_trip(node);
    millis bound = earliest(DELAY_NEAR + DELAY_ROUND_TRIPS * round_trip, DELAY_MAX);
    bool has_reserve = refill->reserve >= BATCH_MAX;
    if (!is_in_use || node_is_due(node, delay_start(refill, key, held->held_since) +
                                            (has_reserve ? DELAY_FOR_RESERVE : bound)))
        return false;
    if (id_compare_var(&refill->epoch_id, &record->epoch.id) != 0) {
        /* It has yet to hear of the epoch. Stocks come later in this tick, so it needs no other. */
        keyring_lock(&node->ring);
        stock_line_up(stock, LINE_DUE);
        keyring_unlock(&node->ring);
        return true;
    }
    unsigned reserve = (unsigned)(refill->reserve * 7 / 8);
    if (has_reserve &&
        (kept.new[node->self] < reserve || !have_restocked(&kept, node_reachable(node), reserve)))
        return true;

    unsigned goal = (refill->wanted + 1) / 2;
    if (refill->switched_at == 0 && kept.new[node->self] >= goal)
        refill->switched_at = node->now;
    if (refill->switched_at == 0)
        return true;
    /* Until it has restocked, another leader issues old tickets that this node must answer. */
    if (refill->restocked_at == 0 &&
        have_restocked(&kept, node_reachable(node) & node_peers(node), goal))
        refill->restocked_at = node->now;
    /* One that no longer stocks the key is not waited for long. */
    millis last_issue = earliest(refill->restocked_at != 0 ? refill->restocked_at : NEVER,
                                 refill->switched_at + 2 * refill_batch_time(node, key));
    return !node_is_due(node, last_issue + TICKET_ROUND_TRIPS * round_trip);
}
