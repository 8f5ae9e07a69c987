/*
 * An Ed25519 signature: choose k nodes of which there is a commitment, and after a failure or the
 * hedge choose again. See "Ed25519" in docs/protocols.md.
 */
#include "combiner/conclude.h"
#include "combiner/frost_attempts.h"
#include "combiner/gather.h"
#include "combiner/patience.h"

/* Far more than reshares and liars cause, unless a liar is one of the only k nodes. */
#define ATTEMPTS_MAX 64
#define REFRESHES_MAX 2

struct signing {
    struct frost_attempts attempts;
    millis widened_at; /* NEVER before */
    unsigned refreshes;
};

/* The signers of the next attempt, if any. */
struct choice {
    node_set signers;
    struct id epoch_id;
};

static bool begin(struct key_operation *op, struct error *err)
{
    struct signing *signing = op->state;
    signing->attempts.op = op;
    signing->widened_at = NEVER;
    return op->request.input.len <= ED25519_MESSAGE_MAX ||
           FAIL(err, ERROR_ARGUMENT,
                "key %s: an Ed25519 key signs at most %d bytes (30 KiB), since the nodes need the "
                "whole message, and this one has %zu; use an RSA or EC key for it",
                op->key->grant.key_name, ED25519_MESSAGE_MAX, op->request.input.len);
}

static void leave(struct key_operation *op)
{
    frost_return_commitments(&((struct signing *)op->state)->attempts);
}

static bool take_reply(struct key_operation *op, unsigned node, const struct use_reply *reply,
                       struct error *err)
{
    return frost_take_reply(&((struct signing *)op->state)->attempts, node, reply, err);
}

static node_set usable_nodes(const struct frost_attempts *attempts)
{
    return operation_alive(attempts->op) & ~attempts->wrong;
}

static node_set well_nodes(const struct frost_attempts *attempts)
{
    return usable_nodes(attempts) & ~attempts->op->health.avoided & ~attempts->let_down;
}

/*
 * Exactly `count` of the nodes, or none. Those that have replied go first: they are up, and their
 * nonces are not void. After a result, a check of all nodes needs one that has not signed yet.
 */
static node_set pick_signers(const struct frost_attempts *attempts, node_set nodes, unsigned count)
{
    const node_set untested = nodes & ~attempts->right;
    const node_set well = well_nodes(attempts);
    const node_set preferences[] = {untested & well & attempts->fresh,   untested & well,
                                    attempts->right != 0 ? untested : 0, nodes & well,
                                    nodes & ~attempts->let_down,         nodes};
    node_set picked = 0;
    for (size_t n = 0; n < COUNT_OF(preferences); n++)
        picked |=
            operation_pick_idle(attempts->op, preferences[n] & ~picked, count - set_size(picked));
    return untested != 0 && set_size(picked) == count ? picked : 0;
}

static node_set holders_of(const struct frost_attempts *attempts, node_set nodes,
                           const struct epoch *epoch)
{
    node_set holders = 0;
    FOR_EACH_NODE (i, nodes & epoch->nodes) {
        struct reader in = reader_of(buffer_span(&attempts->held[i]));
        for (unsigned n = 0; n < LISTED_EPOCHS_MAX && reader_has_more(&in); n++) {
            struct epoch listed;
            get_epoch(&in, &listed);
            holders |= !in.failed && epoch_equal(&listed, epoch) ? node_bit(i) : 0;
        }
    }
    return holders;
}

/* The highest epoch that enough of these nodes list. */
static struct choice choose_by_epoch(const struct frost_attempts *attempts, node_set nodes)
{
    struct choice choice = {0};
    struct epoch best;
    FOR_EACH_NODE (i, nodes) {
        struct reader in = reader_of(buffer_span(&attempts->held[i]));
        for (unsigned n = 0; n < LISTED_EPOCHS_MAX && reader_has_more(&in); n++) {
            struct epoch epoch;
            get_epoch(&in, &epoch);
            if (in.failed || (choice.signers != 0 && epoch_compare(&epoch, &best) <= 0))
                continue;
            node_set signers =
                pick_signers(attempts, holders_of(attempts, nodes, &epoch), epoch.threshold);
            if (signers != 0) {
                best = epoch;
                choice = (struct choice){signers, epoch.id};
            }
        }
    }
    return choice;
}

static struct choice choose_among(const struct frost_attempts *attempts, node_set nodes)
{
    return attempts->epochs_differ
               ? choose_by_epoch(attempts, nodes & attempts->heard)
               : (struct choice){.signers = pick_signers(attempts, nodes, attempts->op->threshold)};
}

/* Those that will be able to sign once they have been dialled or have replied. */
static node_set awaited_nodes(const struct frost_attempts *attempts)
{
    node_set known = attempts->epochs_differ ? attempts->heard : ALL_NODES;
    return usable_nodes(attempts) & ~(frost_able_nodes(attempts) & known);
}

/* Other nodes than the well ones are a last resort, for when those have had their time. */
static struct choice choose(const struct signing *signing)
{
    const struct frost_attempts *attempts = &signing->attempts;
    const struct key_operation *op = attempts->op;
    node_set able = frost_able_nodes(attempts);
    struct choice choice = choose_among(attempts, able & well_nodes(attempts));
    if (choice.signers != 0 || signing->widened_at == NEVER)
        return choice;
    bool are_well_ones_coming = (awaited_nodes(attempts) & well_nodes(attempts)) != 0 &&
                                set_size(well_nodes(attempts)) >= op->threshold &&
                                op->links->now < signing->widened_at + op->hedge;
    if (are_well_ones_coming)
        return choice;
    /* A spare commitment does not show that its node is still up. */
    return choose_among(attempts, able & (attempts->heard | well_nodes(attempts)));
}

static bool should_widen(const struct signing *signing)
{
    const struct frost_attempts *attempts = &signing->attempts;
    return signing->widened_at != NEVER || attempts->epochs_differ ||
           (attempts->let_down | attempts->wrong) != 0 ||
           operation_should_widen(attempts->op, well_nodes(attempts));
}

/*
 * It keeps commitments of k + 1 nodes, which change with every operation. A new process dials only
 * those. In trouble it asks every node, which also shows which are up and what they hold.
 */
static void seek_commitments(struct signing *signing)
{
    struct frost_attempts *attempts = &signing->attempts;
    struct key_operation *op = attempts->op;
    node_set well = well_nodes(attempts);
    bool is_wide = signing->widened_at != NEVER;
    node_set wanted =
        is_wide ? usable_nodes(attempts) : operation_pick(op, well, op->threshold + 1);
    node_set have = frost_able_nodes(attempts) & (is_wide ? attempts->heard : ALL_NODES);
    FOR_EACH_NODE (i, wanted & operation_ready(op) & ~have)
        frost_ask_for_commitment(attempts, i);
    operation_connect(op, is_wide ? ALL_NODES : op->links->was_used ? well : wanted);
    if (is_wide)
        operation_seek_roster(op);
}

static bool is_over(const struct frost_attempts *attempts)
{
    const struct key_operation *op = attempts->op;
    if (attempts->out_of_memory || (attempts->count >= ATTEMPTS_MAX && attempts->open == NULL))
        return true;
    if (attempts->right != 0)
        return !op->asks_all || set_within(usable_nodes(attempts), attempts->right);
    /* If k nodes refuse for the rate, one is honest. */
    return !op->asks_all && op->over_rate != 0 && !frost_may_borrow(attempts) &&
           (set_size(op->over_rate) >= op->threshold ||
            set_size(operation_alive(op)) < op->threshold);
}

/* Nothing is on its way. What nodes listed a moment apart may straddle a whole reshare, though. */
static bool is_stuck(struct signing *signing)
{
    struct frost_attempts *attempts = &signing->attempts;
    if (signing->widened_at == NEVER || attempts->open != NULL || awaited_nodes(attempts) != 0 ||
        operation_expects_nodes(attempts->op))
        return false;
    if (!attempts->epochs_differ || attempts->heard == 0 || signing->refreshes++ >= REFRESHES_MAX)
        return true;
    attempts->heard = 0;
    return usable_nodes(attempts) == 0;
}

static millis advance(struct key_operation *op)
{
    struct signing *signing = op->state;
    struct frost_attempts *attempts = &signing->attempts;
    const millis now = op->links->now;
    millis wake = attempts->right == 0 || op->asks_all ? frost_review(attempts) : NEVER;
    if (is_over(attempts))
        return NEVER;
    if (should_widen(signing))
        signing->widened_at = earliest(signing->widened_at, now);
    const struct choice choice =
        wake == NEVER && attempts->count < ATTEMPTS_MAX ? choose(signing) : (struct choice){0};
    if (choice.signers != 0) {
        frost_start(attempts, choice.signers, &choice.epoch_id);
        wake = now + op->hedge;
    }
    if (attempts->out_of_memory || is_stuck(signing))
        return NEVER;
    seek_commitments(signing);

    millis due = (signing->widened_at != NEVER ? signing->widened_at : op->started) + op->hedge;
    bool is_promising = set_size((op->asked | op->replied) & ~op->failed) >= op->threshold;
    return operation_wait(op, due > now ? earliest(wake, due) : wake,
                          patience_for(op, is_promising));
}

/* A node whose answer is overdue counts as silent, even if it gave a commitment before. */
static void explain_failure(const struct frost_attempts *attempts, struct error *err)
{
    struct key_operation *op = attempts->op;
    op->replied &= ~op->asked & ~attempts->let_down;
    FOR_EACH_NODE (i, attempts->let_down & operation_alive(op) & ~op->asked)
        error_set(&op->why[i], ERROR_NO_SHARE,
                  "its nonce or its epoch was gone each time; reshare less often");
    FOR_EACH_NODE (i, attempts->wrong) {
        op->failed |= node_bit(i);
        error_set(&op->why[i], ERROR_WRONG_ANSWER, "its answer is wrong");
    }
    conclude_failure(op, attempts->wrong != 0, err);
}

static bool finish(struct key_operation *op, struct error *err)
{
    const struct frost_attempts *attempts = &((struct signing *)op->state)->attempts;
    if (attempts->out_of_memory)
        return FAIL_MEMORY(err);
    if (attempts->wrong != 0)
        node_health_accuse(op->links->health, attempts->wrong);
    if (attempts->right == 0) {
        explain_failure(attempts, err);
        return false;
    }
    /* A node that only gave a commitment is not judged, unless it was needed and of no use. */
    node_set right = attempts->right & ~attempts->wrong;
    node_set useless = attempts->let_down | (op->asks_all ? attempts->heard : 0) |
                       (attempts->epochs_differ ? attempts->tried : 0);
    op->replied = attempts->right | attempts->wrong | (useless & ~op->asked);
    conclude_success(op, right, attempts->wrong, attempts->threshold);
    return true;
}

static void release(struct key_operation *op)
{
    frost_attempts_free(&((struct signing *)op->state)->attempts);
}

const struct gather_ops frost_gather = {
    .state_size = sizeof(struct signing),
    .begin = begin,
    .leave = leave,
    .take_reply = take_reply,
    .advance = advance,
    .finish = finish,
    .release = release,
};
