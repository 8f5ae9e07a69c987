#include "combiner/patience.h"

#define STALL_DIVISOR 10
/* Waits that are too short to bring an answer would use the allowance up for nothing. */
#define TRIAL_MIN 20
#define GRACE_HEDGES 3

/* It is negative while the waits have run ahead of it. */
static millis allowance(const struct key_operation *op)
{
    return earliest((op->submitted - op->health.stall_paid_at) / STALL_DIVISOR,
                    op->links->options.timeout);
}

static bool is_patient(const struct key_operation *op)
{
    return op->is_paused || op->asks_all || op->links->options.is_patient;
}

millis patience_for(const struct key_operation *op, bool is_promising)
{
    millis timeout = op->links->options.timeout;
    bool is_failing = op->health.is_outage || op->key->timed_out_for != ERROR_NONE;
    if (is_patient(op) || (is_promising && !is_failing))
        return timeout;

    /* A key that is well, and nodes that seem to be back, must not fail for others' waits. */
    millis left = allowance(op);
    millis grace = earliest(latest(timeout / STALL_DIVISOR, GRACE_HEDGES * op->hedge), timeout);
    if (!is_failing || (is_promising && left > -grace))
        return latest(left, grace);
    return left >= 0 ? earliest(latest(left, TRIAL_MIN), timeout) : 0;
}

millis patience_for_refusals(const struct key_operation *op)
{
    millis timeout = op->links->options.timeout;
    if (op->asks_all || op->links->options.is_patient)
        return timeout;
    return earliest(GRACE_HEDGES * op->hedge, op->is_paused ? timeout : latest(allowance(op), 0));
}

void patience_note_failure(const struct key_operation *op, enum error_code code)
{
    struct link_set *links = op->links;
    millis waited = links->now - op->submitted;
    bool were_silent = op->timed_out && set_size(op->heard) < op->threshold;
    op->key->timed_out_for = op->timed_out ? code : ERROR_NONE;
    /* After a short wait, silence says nothing about the nodes. */
    if (!were_silent || links->now - op->started >= earliest(op->hedge, links->options.timeout / 2))
        node_health_note_outage(links->health, were_silent);
    if (op->timed_out && !is_patient(op) && waited > 0)
        node_health_note_stall(links->health,
                               links->now - STALL_DIVISOR * (allowance(op) - waited));
}
