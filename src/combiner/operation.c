#include "combiner/operation.h"

#include "combiner/policy_sync.h"
#include "protocol/token_bucket.h"

#include <limits.h>

/* The time-out has room for this many, however slow the handshakes were. */
#define HEDGES_MIN 5

node_set operation_nodes(const struct key_operation *op)
{
    return op->links->roster.nodes;
}

node_set operation_alive(const struct key_operation *op)
{
    return operation_nodes(op) & ~op->failed;
}

node_set operation_ready(const struct key_operation *op)
{
    node_set ready = 0;
    FOR_EACH_NODE (i, operation_alive(op) & ~op->asked) {
        const struct shared_link *link = &op->links->link[i];
        if (link->is_pinned && op->links->now >= op->not_before[i] &&
            (link->probe_tag == 0 || !set_has(op->probed, i)) && link_set_can_send(op->links, i))
            ready |= node_bit(i);
    }
    return ready;
}

node_set operation_pick(const struct key_operation *op, node_set nodes, unsigned count)
{
    if (nodes == 0)
        return 0;
    node_set skipped = set_lowest(nodes, op->turn % set_size(nodes));
    node_set picked = set_lowest(nodes & ~skipped, count);
    return picked | set_lowest(skipped, count - set_size(picked));
}

node_set operation_pick_idle(const struct key_operation *op, node_set nodes, unsigned count)
{
    node_set picked = 0;
    while (set_size(picked) < count && picked != nodes) {
        node_set idlest = 0;
        unsigned fewest = UINT_MAX;
        FOR_EACH_NODE (i, nodes & ~picked) {
            unsigned out = op->links->link[i].sent_count;
            if (out <= fewest)
                idlest = node_bit(i) | (out == fewest ? idlest : 0);
            fewest = out < fewest ? out : fewest;
        }
        picked |= operation_pick(op, idlest, count - set_size(picked));
    }
    return picked;
}

bool operation_should_widen(const struct key_operation *op, node_set well)
{
    return op->asks_all || op->saw_failure || set_size(well & ~op->busy) < op->threshold ||
           op->links->now >= op->started + op->hedge;
}

void operation_allow_for_distance(struct key_operation *op)
{
    millis quickest = NEVER;
    FOR_EACH_NODE (i, op->health.answer_time == 0 ? operation_nodes(op) : 0) {
        if (op->links->link[i].state == SHARED_LINK_OPEN)
            quickest = earliest(quickest, op->links->link[i].took_to_open);
    }
    if (quickest == NEVER)
        return;
    op->usual_hedge =
        latest(op->usual_hedge, earliest(quickest, op->links->options.timeout / HEDGES_MIN));
    op->hedge = latest(op->hedge, op->usual_hedge);
}

void operation_probe(struct key_operation *op, unsigned node)
{
    link_set_probe(op->links, node);
    op->probed |= node_bit(node);
    op->health.to_probe &= ~node_bit(node);
}

void operation_seek_roster(struct key_operation *op)
{
    FOR_EACH_NODE (i, operation_nodes(op) & ~op->asked_for_policies) {
        if (!op->links->link[i].may_have_roster)
            continue;
        policy_sync_ask(op->links, i);
        op->asked_for_policies |= node_bit(i);
    }
}

bool operation_expects_nodes(const struct key_operation *op)
{
    return policy_sync_pending(op->links) != 0 ||
           (op->links->looking_up & op->failed & ~op->refused) != 0;
}

/* A node soon closes a link on which it sees only key files that it refuses. */
static const struct identity *choose_dialler(const struct key_operation *op)
{
    const struct key_operation *other = TAILQ_FIRST(&op->links->in_flight);
    while (op->key->is_refused && other != NULL && other->key->is_refused)
        other = TAILQ_NEXT(other, in_line);
    return &(op->key->is_refused && other != NULL ? other : op)->key->grant.identity;
}

void operation_connect(struct key_operation *op, node_set wanted)
{
    node_set to_probe = op->health.to_probe;
    FOR_EACH_NODE (i, operation_alive(op) & ~op->asked) {
        const struct shared_link *link = &op->links->link[i];
        if (link->state == SHARED_LINK_NONE && set_has(wanted | to_probe, i) &&
            op->links->now >= op->links->dial_at[i])
            link_set_dial(op->links, i, choose_dialler(op));
        else if (link_set_can_send(op->links, i) &&
                 (!link->is_pinned || set_has(to_probe & ~wanted, i)))
            operation_probe(op, i);
    }
}

void operation_ask(struct key_operation *op, unsigned node, struct use_request *use)
{
    use->roster_generation = op->links->roster.generation;
    use->key_id = op->key->grant.key_id;
    use->accused = op->health.accused & ~op->replaced;
    /* A check may need a node in several signatures, and so more uses than it earns at once. */
    rate_set_claim(use, op->asks_all || set_has(op->borrowing, node) ? RATE_BORROW : RATE_IN_TURN);
    op->sent[node] = link_set_ask(op->links, node, &op->key->grant.identity, use);
    if (op->sent[node] != NULL)
        op->sent[node]->op = op;
    op->asked |= node_bit(node);
    op->asked_at[node] = op->links->now;
    /* A process that signs again is likely to stay, and must hear of retired admins. */
    if (op->links->was_used)
        policy_sync_ask_if_due(op->links, node);
}

void operation_accuse(const struct key_operation *op, node_set liars)
{
    if ((liars & ~op->replaced) != 0)
        node_health_accuse(op->links->health, liars & ~op->replaced);
}

void operation_borrow(struct key_operation *op, node_set nodes)
{
    op->over_rate &= ~nodes;
    op->failed &= ~nodes;
    op->refused &= ~nodes;
    op->borrowing |= nodes;
    FOR_EACH_NODE (i, nodes) {
        op->not_before[i] = 0;
        op->why[i].code = ERROR_NONE;
    }
}

millis operation_wait(struct key_operation *op, millis wake, millis patience)
{
    FOR_EACH_NODE (i, operation_alive(op)) {
        if (op->not_before[i] > op->links->now)
            wake = earliest(wake, op->not_before[i]);
        if (op->links->dial_at[i] > op->links->now)
            wake = earliest(wake, op->links->dial_at[i]);
    }
    op->timed_out = op->links->now >= op->submitted + patience;
    return op->timed_out ? NEVER : earliest(wake, op->submitted + patience);
}
