#include "combiner/conclude.h"

#include "combiner/patience.h"

static node_set silent_nodes(const struct key_operation *op)
{
    return operation_alive(op) & ~op->replied;
}

static struct error verdict_on(const struct key_operation *op, unsigned node)
{
    if (set_has(silent_nodes(op), node) && op->why[node].code == ERROR_NONE)
        return (struct error){ERROR_TIMEOUT, "no answer in time"};
    return op->why[node];
}

/* While other nodes are overloaded too, a short stock says nothing against it as a signer. */
static bool lacks_only_tickets(const struct key_operation *op, unsigned node)
{
    if (op->links->now >= op->links->overloaded_until)
        return false;
    if (op->why[node].code == ERROR_NO_STOCK && !set_has(op->asked | op->without_stock, node))
        return true;
    return set_has(op->asked, node) && op->sent[node] != NULL && op->sent[node]->may_be_held &&
           op->links->link[node].heard_at > op->links->now - op->hedge;
}

/* Nodes that were merely not needed, or a little slower than the rest, are not counted. */
static node_set late_nodes(const struct key_operation *op)
{
    node_set late = 0;
    FOR_EACH_NODE (i, silent_nodes(op)) {
        millis waited = op->links->now - op->asked_at[i];
        if (op->why[i].code == ERROR_STARTING ||
            (set_has(op->asked, i) && waited >= op->hedge && !lacks_only_tickets(op, i)))
            late |= node_bit(i);
    }
    return late;
}

void conclude_success(struct key_operation *op, node_set right, node_set wrong, unsigned threshold)
{
    struct node_health *health = op->links->health;
    node_set useless = op->replied & ~op->failed & ~right;
    /* A node that refused for the rate is avoided too, if the others still had uses to give. */
    node_set refusing = op->refused & ~(op->borrowing != 0 ? op->over_rate : 0);
    FOR_EACH_NODE (i, silent_nodes(op))
        refusing |= op->not_before[i] != 0 && !lacks_only_tickets(op, i) ? node_bit(i) : 0;
    FOR_EACH_NODE (i, (useless & wrong) | late_nodes(op))
        node_health_note_failure(health, i, false, op->links->now);
    node_health_note_result(health, right);
    key_note_result(op->key, right, (useless & ~wrong) | refusing, op->links->now);
    op->key->threshold = threshold;
    if (op->links->in_flight_count > 1)
        op->key->in_service_until = op->links->now + op->links->options.timeout / 2;
    op->key->is_refused = false;
    op->key->timed_out_for = ERROR_NONE;

    FOR_EACH_NODE (i, useless) {
        if (set_has(wrong, i))
            error_set(&op->why[i], ERROR_WRONG_ANSWER, "its answer is wrong");
        else
            error_set(&op->why[i], ERROR_NO_SHARE, "it does not hold the current epoch");
    }
}

static enum error_code commonest_cause(const struct key_operation *op, node_set nodes)
{
    unsigned counts[ERROR_CODE_COUNT] = {0};
    enum error_code commonest = ERROR_NO_SHARE;
    /* If k nodes give one reason, one of them is honest. */
    if (set_size(op->over_rate) >= op->threshold)
        return ERROR_RATE;
    if (set_size(op->revoked) >= op->threshold)
        return ERROR_REVOKED;
    if (set_size(op->denied) >= op->threshold)
        return ERROR_DENIED;
    if (set_size(op->without_stock) >= op->threshold ||
        (op->heard == 0 && op->key->timed_out_for == ERROR_NO_STOCK && !op->health.is_outage &&
         op->links->now < op->started + op->hedge))
        return ERROR_NO_STOCK;
    FOR_EACH_NODE (i, nodes) {
        enum error_code code = op->why[i].code;
        if (++counts[code] > counts[commonest])
            commonest = code;
    }
    return commonest;
}

void conclude_failure(struct key_operation *op, bool saw_wrong_answer, struct error *err)
{
    const struct roster *roster = &op->links->roster;
    const char *key = op->key->grant.key_name;
    node_set answered = op->replied & ~op->failed;
    node_set missing = operation_nodes(op) & ~answered;
    /* Refusals can end it before the rest have answered. Their silence is then not the cause. */
    node_set unawaited = 0;
    FOR_EACH_NODE (i, silent_nodes(op))
        unawaited |= !op->timed_out && op->why[i].code == ERROR_NONE ? node_bit(i) : 0;
    FOR_EACH_NODE (i, missing)
        op->why[i] = set_has(unawaited, i) ? (struct error){ERROR_TIMEOUT, "it was not waited for"}
                                           : verdict_on(op, i);

    if (saw_wrong_answer)
        error_set(err, ERROR_WRONG_ANSWER,
                  "key %s: a node answered wrongly, and too few others are left", key);
    else if (set_size(answered) >= op->threshold)
        error_set(err, ERROR_NO_SHARE, "key %s: too few nodes hold one epoch", key);
    else
        error_set(err, commonest_cause(op, missing & ~unawaited),
                  "key %s: too few nodes answered (%u of the %u needed)", key, set_size(answered),
                  op->threshold);
    FOR_EACH_NODE (i, missing)
        error_append(err, "; node %s at %s: %.120s", roster->node[i].name, roster->node[i].address,
                     op->why[i].text);
    patience_note_failure(op, err->code);
}

void conclude_check(const struct key_operation *op, struct node_check *node_check)
{
    node_check->roster = op->links->roster;
    FOR_EACH_NODE (i, operation_nodes(op))
        node_check->verdict[i] = verdict_on(op, i);
}
