/*
 * An Ed25519 signature: choose k nodes of which there is a commitment, and after a failure or the
 * hedge choose again. See "Ed25519" in docs/protocols.md.
 */
#include "combiner/conclude.h"
#include "combiner/frost_signers.h"
#include "combiner/gather.h"
#include "combiner/patience.h"

/* Far more than reshares and liars cause, unless a liar is one of the only k nodes. */
#define ATTEMPTS_MAX 64
#define REFRESHES_MAX 2

struct signing {
    struct frost_attempts attempts;
    millis widened_at; /* NEVER before */
    unsigned refreshes;
    millis refreshed_at;
    node_set seemed_stale;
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

static void take_late_reply(struct shared_link *link, const struct id *key_id,
                            const struct use_reply *reply)
{
    struct frost_reply frost;
    if (frost_reply_decode(&frost, reply->redeemed))
        commitments_add(&link->commitments, key_id, &frost.next);
}

static bool should_widen(const struct frost_attempts *attempts)
{
    return attempts->epochs_differ || attempts->wrong != 0 ||
           operation_should_widen(attempts->op, frost_well_nodes(attempts));
}

/*
 * It keeps commitments of k + 1 nodes, which change with every operation. A new process dials only
 * those. In trouble it asks every node, which also shows which are up and what they hold.
 */
static void seek_commitments(struct signing *signing)
{
    struct frost_attempts *attempts = &signing->attempts;
    struct key_operation *op = attempts->op;
    node_set well = frost_well_nodes(attempts);
    bool is_wide = signing->widened_at != NEVER;
    node_set wanted =
        is_wide ? frost_usable_nodes(attempts) : operation_pick(op, well, op->threshold + 1);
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
        return !op->asks_all ||
               set_within(frost_usable_nodes(attempts), attempts->right & attempts->heard);
    /* If k nodes refuse for the rate, one is honest. */
    return !op->asks_all && op->over_rate != 0 && !frost_may_borrow(attempts) &&
           (set_size(op->over_rate) >= op->threshold ||
            set_size(operation_alive(op)) < op->threshold);
}

/* Every node has been heard, and nothing more is on its way. */
static bool is_stuck(const struct frost_attempts *attempts)
{
    return attempts->open == NULL && frost_awaited_nodes(attempts) == 0 &&
           set_within(frost_usable_nodes(attempts), attempts->heard) &&
           !operation_expects_nodes(attempts->op);
}

/*
 * What nodes listed a moment apart may straddle a whole reshare, so they are asked again before
 * they count as having no epoch in common. Returns when that is next due.
 */
static millis refresh_epochs(struct signing *signing)
{
    struct frost_attempts *attempts = &signing->attempts;
    const struct key_operation *op = attempts->op;
    const millis pause = attempts->slowest_reply + op->usual_hedge;
    const millis due = latest(signing->refreshed_at, attempts->last_started) + pause;
    if (!attempts->epochs_differ || signing->refreshes >= REFRESHES_MAX)
        return NEVER;
    if (op->links->now < due && !is_stuck(attempts))
        return due;
    attempts->heard = 0;
    signing->refreshes++;
    signing->refreshed_at = op->links->now;
    return op->links->now + pause;
}

/* For the same reason, a check of all nodes asks once more before it calls one stale. */
static void recheck_stale_nodes(struct signing *signing)
{
    node_set stale = frost_stale_nodes(&signing->attempts) & ~signing->seemed_stale;
    signing->attempts.heard &= ~stale;
    signing->seemed_stale |= stale;
}

/*
 * One attempt at a time, but a check of all nodes makes as many as it has nodes for. `wake` is from
 * frost_review. Returns when to look again.
 */
static millis start_attempts(struct signing *signing, millis wake)
{
    struct frost_attempts *attempts = &signing->attempts;
    const struct key_operation *op = attempts->op;
    while ((wake == NEVER || op->asks_all) && attempts->count < ATTEMPTS_MAX &&
           !attempts->out_of_memory) {
        const struct frost_choice choice = frost_choose(attempts, signing->widened_at);
        if (choice.signers == 0)
            return earliest(wake, choice.wait_until);
        frost_start(attempts, choice.signers, &choice.epoch_id);
        wake = earliest(wake, op->links->now + op->hedge);
    }
    return wake;
}

static millis advance(struct key_operation *op)
{
    struct signing *signing = op->state;
    struct frost_attempts *attempts = &signing->attempts;
    operation_allow_for_distance(op);
    millis wake = attempts->right == 0 || op->asks_all ? frost_review(attempts) : NEVER;
    if (op->asks_all)
        recheck_stale_nodes(signing);
    if (is_over(attempts))
        return NEVER;
    if (should_widen(attempts))
        signing->widened_at = earliest(signing->widened_at, op->links->now);
    wake = start_attempts(signing, wake);
    if (wake == NEVER)
        wake = refresh_epochs(signing);
    seek_commitments(signing);
    if (attempts->out_of_memory || (signing->widened_at != NEVER && is_stuck(attempts)))
        return NEVER;
    if (signing->widened_at == NEVER)
        wake = earliest(wake, op->started + op->hedge);
    bool is_promising = set_size((op->asked | op->replied) & ~op->failed) >= op->threshold;
    return operation_wait(op, wake, patience_for(op, is_promising));
}

/* A node whose answer is overdue counts as silent, even if it gave a commitment before. */
static void explain_failure(const struct frost_attempts *attempts, struct error *err)
{
    struct key_operation *op = attempts->op;
    node_set unreliable = frost_unreliable_nodes(attempts, 1);
    FOR_EACH_NODE (i, unreliable & ~op->asked) {
        if (op->why[i].code == ERROR_NONE)
            error_set(&op->why[i], ERROR_NO_SHARE,
                      "its nonce or its epoch was gone each time; reshare less often");
    }
    FOR_EACH_NODE (i, attempts->wrong)
        error_set(&op->why[i], ERROR_WRONG_ANSWER, "its answer is wrong");
    op->failed |= attempts->wrong;
    op->replied &= ~op->asked & ~unreliable;
    conclude_failure(op, attempts->wrong != 0, err);
}

static bool finish(struct key_operation *op, struct error *err)
{
    const struct frost_attempts *attempts = &((struct signing *)op->state)->attempts;
    if (attempts->out_of_memory)
        return FAIL_MEMORY(err);
    operation_accuse(op, attempts->wrong);
    if (attempts->right == 0) {
        explain_failure(attempts, err);
        return false;
    }
    node_set stale = attempts->epochs_differ || op->asks_all ? frost_stale_nodes(attempts) : 0;
    /* A node that only gave a commitment is not judged, unless it was needed and of no use. */
    node_set useless = (frost_unreliable_nodes(attempts, 0) | stale) & attempts->heard & ~op->asked;
    op->replied = attempts->right | attempts->wrong | useless;
    conclude_success(op, attempts->right & ~attempts->wrong & ~stale, attempts->wrong,
                     attempts->epoch.threshold);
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
    .take_late_reply = take_late_reply,
    .advance = advance,
    .finish = finish,
    .release = release,
};
