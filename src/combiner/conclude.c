#include "combiner/conclude.h"

static node_set silent_nodes(const struct exchange *exchange)
{
    return exchange_alive(exchange) & ~exchange->replied;
}

static void explain_silence(struct exchange *exchange)
{
    FOR_EACH_NODE (i, silent_nodes(exchange)) {
        if (exchange->why[i].code == ERROR_NONE)
            error_set(&exchange->why[i], ERROR_TIMEOUT, "no answer in time");
    }
}

/* Nodes that were merely not needed, or a little slower than the rest, stay in good standing. */
static node_set laggards(const struct exchange *exchange)
{
    node_set late = 0;
    FOR_EACH_NODE (i, silent_nodes(exchange)) {
        millis waited = exchange->now - exchange->links->channel[i].busy_since;
        if (exchange->not_before[i] != 0 ||
            (set_has(exchange->asked, i) && waited >= exchange->hedge))
            late |= node_bit(i);
    }
    return late;
}

void outcome_success(struct exchange *exchange, node_set right, node_set wrong, unsigned threshold)
{
    struct routes *routes = &exchange->combiner->routes;
    node_set useless = exchange->replied & ~exchange->failed & ~right;
    /* A node that refuses for the rate while enough others have uses to spare is asked later. */
    node_set refusing =
        exchange->borrowing == 0 ? exchange->over_rate : exchange->borrowing & exchange->failed;
    FOR_EACH_NODE (i, useless | refusing | laggards(exchange))
        routes_note_failure(routes, i, false, exchange->now);
    routes_note_result(routes, right, threshold);

    FOR_EACH_NODE (i, useless) {
        if (set_has(wrong, i))
            error_set(&exchange->why[i], ERROR_WRONG_ANSWER, "its answer is wrong");
        else
            error_set(&exchange->why[i], ERROR_NO_SHARE, "it does not hold the current epoch");
    }
}

static enum error_code commonest_cause(const struct exchange *exchange, node_set nodes)
{
    unsigned counts[ERROR_CODE_COUNT] = {0};
    enum error_code commonest = ERROR_NO_SHARE;
    if (set_size(exchange->over_rate) >= exchange->advice.threshold)
        return ERROR_RATE; /* the rest were not waited for */
    FOR_EACH_NODE (i, nodes) {
        enum error_code code = exchange->why[i].code;
        if (++counts[code] > counts[commonest])
            commonest = code;
    }
    return commonest;
}

void outcome_failure(struct exchange *exchange, bool saw_wrong_answer, bool timed_out,
                     struct error *err)
{
    const struct roster *roster = &exchange->links->roster;
    const char *key = exchange->combiner->file.key.name;
    node_set answered = exchange->replied & ~exchange->failed;
    node_set missing = exchange_nodes(exchange) & ~answered;
    explain_silence(exchange);
    routes_note_no_result(&exchange->combiner->routes, timed_out, exchange->now);

    if (saw_wrong_answer)
        error_set(err, ERROR_WRONG_ANSWER,
                  "key %s: a node answered wrongly, and too few others are left", key);
    else if (set_size(answered) >= exchange->advice.threshold)
        error_set(err, ERROR_NO_SHARE, "key %s: too few nodes hold one epoch", key);
    else
        error_set(err, commonest_cause(exchange, missing),
                  "key %s: too few nodes answered (%u of the %u needed)", key, set_size(answered),
                  exchange->advice.threshold);
    FOR_EACH_NODE (i, missing)
        error_append(err, "; node %s at %s: %.120s", roster->node[i].name, roster->node[i].address,
                     exchange->why[i].text);
}

void outcome_report(const struct exchange *exchange, struct node_check *node_check)
{
    node_check->roster = exchange->links->roster;
    FOR_EACH_NODE (i, exchange_nodes(exchange)) {
        node_check->verdict[i] = exchange->why[i];
        if (set_has(silent_nodes(exchange), i) && exchange->why[i].code == ERROR_NONE)
            error_set(&node_check->verdict[i], ERROR_TIMEOUT, "no answer in time");
    }
}
