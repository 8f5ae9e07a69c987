#include "combiner/frost_signers.h"

#include "protocol/token_bucket.h"

node_set frost_usable_nodes(const struct frost_attempts *attempts)
{
    return operation_alive(attempts->op) & ~attempts->wrong;
}

node_set frost_well_nodes(const struct frost_attempts *attempts)
{
    return frost_usable_nodes(attempts) & ~attempts->op->health.avoided &
           ~frost_unreliable_nodes(attempts, 0);
}

/* A spare commitment shows neither what its node holds, nor that an avoided one is up again. */
static node_set candidates(const struct frost_attempts *attempts)
{
    node_set trusted = attempts->epochs_differ ? 0 : frost_well_nodes(attempts);
    return frost_able_nodes(attempts) & (attempts->heard | trusted);
}

node_set frost_awaited_nodes(const struct frost_attempts *attempts)
{
    return frost_usable_nodes(attempts) & ~candidates(attempts);
}

static struct reader epochs_of(const struct frost_attempts *attempts, unsigned node)
{
    return reader_of(buffer_span(&attempts->held[node]));
}

/* An id that would leave the choice to the nodes ends a list, which is then a lie. */
static bool next_epoch(struct reader *in, struct epoch *epoch)
{
    get_epoch(in, epoch);
    return !in->failed && !rate_is_claim(&epoch->id);
}

node_set frost_stale_nodes(const struct frost_attempts *attempts)
{
    node_set stale = attempts->right != 0 ? attempts->heard : 0;
    struct epoch listed;
    FOR_EACH_NODE (i, stale) {
        for (struct reader in = epochs_of(attempts, i); next_epoch(&in, &listed);)
            stale &= epoch_compare(&listed, &attempts->epoch) >= 0 ? ~node_bit(i) : ~0U;
    }
    return stale;
}

static node_set holders_of(const struct frost_attempts *attempts, node_set nodes,
                           const struct epoch *epoch)
{
    node_set holders = 0;
    struct epoch listed;
    FOR_EACH_NODE (i, nodes & epoch->eligible) {
        for (struct reader in = epochs_of(attempts, i); next_epoch(&in, &listed);)
            holders |= epoch_equal(&listed, epoch) ? node_bit(i) : 0;
    }
    return holders;
}

/*
 * Exactly `count` of the nodes, or none. Those that have replied go first: they are up, and their
 * nonces are not void. After a result, a check of all nodes needs one that has not signed yet.
 */
static node_set pick(const struct frost_attempts *attempts, node_set nodes, unsigned count)
{
    const node_set untested = nodes & ~attempts->right;
    const node_set well = frost_well_nodes(attempts);
    const node_set preferences[] = {untested & well & attempts->fresh, untested & well,
                                    attempts->right != 0 ? untested : 0, nodes & well, nodes};
    node_set picked = 0;
    for (size_t n = 0; n < COUNT_OF(preferences); n++)
        picked |=
            operation_pick_idle(attempts->op, preferences[n] & ~picked, count - set_size(picked));
    return untested != 0 && set_size(picked) == count ? picked : 0;
}

/* The highest epoch that enough of these nodes list. */
static struct frost_choice choose_by_epoch(const struct frost_attempts *attempts, node_set nodes)
{
    struct frost_choice choice = {.wait_until = NEVER};
    struct epoch best = {0};
    struct epoch epoch;
    FOR_EACH_NODE (i, nodes) {
        for (struct reader in = epochs_of(attempts, i); next_epoch(&in, &epoch);) {
            node_set signers =
                choice.signers == 0 || epoch_compare(&epoch, &best) > 0
                    ? pick(attempts, holders_of(attempts, nodes, &epoch), epoch.threshold)
                    : 0;
            if (signers != 0) {
                best = epoch;
                choice = (struct frost_choice){signers, epoch.id, NEVER};
            }
        }
    }
    return choice;
}

/* The key may have a lower threshold by now, which only the nodes' lists show. */
static struct frost_choice choose_among(const struct frost_attempts *attempts, node_set nodes,
                                        bool is_wide)
{
    node_set signers = attempts->epochs_differ ? 0 : pick(attempts, nodes, attempts->op->threshold);
    return signers == 0 && is_wide ? choose_by_epoch(attempts, nodes & attempts->heard)
                                   : (struct frost_choice){signers, .wait_until = NEVER};
}

/*
 * The nodes with the fewest setbacks. Those with several must wait until the others have had time
 * to reply. Otherwise a liar nearby could use all attempts up, or keep the others busy in turn.
 */
static struct frost_choice choose_last_resort(const struct frost_attempts *attempts)
{
    const struct key_operation *op = attempts->op;
    const node_set nodes = candidates(attempts);
    const millis due = attempts->last_started + attempts->slowest_reply + op->usual_hedge;
    for (unsigned most = 0;; most++) {
        node_set worse = frost_unreliable_nodes(attempts, most) & nodes;
        if (most > 1 && frost_awaited_nodes(attempts) != 0 && op->links->now < due)
            return (struct frost_choice){.wait_until = due};
        struct frost_choice choice = choose_among(attempts, nodes & ~worse, true);
        if (choice.signers != 0 || worse == 0)
            return choice;
    }
}

struct frost_choice frost_choose(const struct frost_attempts *attempts, millis widened_at)
{
    const struct key_operation *op = attempts->op;
    const node_set well = frost_well_nodes(attempts);
    struct frost_choice choice =
        choose_among(attempts, candidates(attempts) & well, widened_at != NEVER);
    if (choice.signers != 0 || widened_at == NEVER)
        return choice;
    if ((frost_awaited_nodes(attempts) & well) != 0 && set_size(well) >= op->threshold &&
        op->links->now < widened_at + op->hedge)
        return (struct frost_choice){.wait_until = widened_at + op->hedge};
    return choose_last_resort(attempts);
}
