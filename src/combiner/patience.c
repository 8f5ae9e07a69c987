#include "combiner/patience.h"

/* A trial may run ahead of the allowance, and the waits must still stay below a tenth. */
#define STALL_DIVISOR 12
#define GRACE_DIVISOR 10
/* Waits that are too short to bring an answer would use the allowance up for nothing. */
#define TRIAL_MIN 20
#define GRACE_HEDGES 3
/* Two for a link, and two attempts with a ticket and a signature each. */
#define ROUND_TRIPS_TO_FINISH 6
#define THRESHOLD_MIN 2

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

static bool is_in_service(const struct key_operation *op)
{
    return op->links->now < op->key->in_service_until;
}

static millis grace(const struct key_operation *op)
{
    millis timeout = op->links->options.timeout;
    millis enough = latest(timeout / GRACE_DIVISOR, GRACE_HEDGES * op->usual_hedge);
    FOR_EACH_NODE (i, operation_nodes(op))
        enough = latest(enough, op->links->link[i].took_to_open);
    return earliest(enough, timeout);
}

/* The hedge learns the distance only when an operation ends, which is too late for that one. */
static millis time_to_finish(const struct key_operation *op)
{
    millis round_trip = op->quickest_answer != NEVER ? op->quickest_answer : 0;
    return earliest(latest(grace(op), ROUND_TRIPS_TO_FINISH * round_trip),
                    op->links->options.timeout);
}

static bool has_enough_links(const struct key_operation *op, bool must_have_served)
{
    unsigned count = 0;
    FOR_EACH_NODE (i, operation_alive(op))
        count +=
            link_set_can_send(op->links, i) && (op->links->link[i].has_served || !must_have_served);
    return count >= op->threshold;
}

millis patience_for(const struct key_operation *op, bool is_promising)
{
    millis timeout = op->links->options.timeout;
    bool has_key_failed = op->key->timed_out_for != ERROR_NONE;
    bool is_failing = op->health.is_outage || has_key_failed;
    if (is_patient(op) || is_in_service(op) || (is_promising && !is_failing))
        return timeout;

    /* A key that is well must not fail for others' waits. Nodes that seem back get a fair trial. */
    millis left = allowance(op);
    bool is_well =
        !has_key_failed && (is_promising || !op->saw_failure) && has_enough_links(op, true);
    bool seem_back = !is_failing || is_promising || has_enough_links(op, false);
    if (is_well || (seem_back && left > -grace(op)))
        return latest(left, time_to_finish(op));
    return left >= 0 ? earliest(latest(left, TRIAL_MIN), timeout) : 0;
}

millis patience_for_refusals(const struct key_operation *op)
{
    millis timeout = op->links->options.timeout;
    if (op->asks_all || op->links->options.is_patient)
        return timeout;
    return earliest(GRACE_HEDGES * op->usual_hedge,
                    op->is_paused ? timeout : latest(allowance(op), 0));
}

/*
 * The key still signs, several nodes say that they are busy, or more operations wait than fit while
 * enough nodes talk and none says that it cannot serve. Cutting other operations short would then
 * only waste the nodes' work.
 */
static bool is_only_overloaded(const struct key_operation *op)
{
    const struct link_set *links = op->links;
    if (is_in_service(op) || set_size(op->busy) > 1)
        return true;
    unsigned talking = 0;
    FOR_EACH_NODE (i, operation_alive(op))
        talking += links->link[i].has_served &&
                   links->now - links->link[i].heard_at < links->options.timeout / 2;
    return !TAILQ_EMPTY(&links->queued) && op->without_stock == 0 && talking >= op->threshold;
}

void patience_note_failure(const struct key_operation *op, enum error_code code)
{
    struct link_set *links = op->links;
    if (is_only_overloaded(op))
        return;
    /* Time in the queue is left out, or many callers would renew the debt faster than it is paid.
     */
    millis waited = links->now - op->started;
    bool were_silent = op->timed_out && set_size(op->heard) < THRESHOLD_MIN;
    if (!were_silent)
        op->key->timed_out_for = op->timed_out ? code : ERROR_NONE;
    /* After a short wait, silence says nothing about the nodes. */
    if (!were_silent ||
        links->now - op->started >= earliest(op->usual_hedge, links->options.timeout / 2))
        node_health_note_outage(links->health, were_silent);
    /* The debt is bounded, since keys that have failed are not tried again until it is paid. */
    millis left = latest(allowance(op) - waited, -2 * grace(op));
    if (op->timed_out && !is_patient(op) && waited > 0)
        node_health_note_stall(links->health, links->now - STALL_DIVISOR * left);
}
