/* An RSA root: ask k nodes, and the rest if one of them fails, lies or is slow. */
#include "combiner/gather.h"

#include "combiner/conclude.h"
#include "combiner/rsa_answers.h"
#include "crypto/rsa/pad.h"

struct gathering {
    struct exchange *exchange;
    struct tally tally;
    const struct request *request;
    bool thorough;
    millis widened_at; /* when it began to ask every node; NEVER before */
};

static bool take_reply(void *context, unsigned node, const struct use_reply *reply,
                       struct error *err)
{
    struct gathering *gathering = context;
    return tally_add(&gathering->tally, node, reply, err);
}

static node_set heard_from(const struct exchange *exchange)
{
    return (exchange->asked | exchange->replied) & ~exchange->failed;
}

static node_set well_nodes(const struct exchange *exchange)
{
    return exchange_alive(exchange) & ~exchange->advice.avoided;
}

static millis deadline(const struct gathering *gathering)
{
    const struct exchange *exchange = gathering->exchange;
    return exchange_deadline(exchange, gathering->thorough || set_size(heard_from(exchange)) >=
                                                                  exchange->advice.threshold);
}

static bool should_widen(const struct gathering *gathering)
{
    const struct exchange *exchange = gathering->exchange;
    unsigned threshold = exchange->advice.threshold;
    return gathering->thorough || exchange->troubled ||
           set_size(well_nodes(exchange)) < threshold || set_size(exchange->replied) >= threshold ||
           exchange->now >= exchange->started + exchange->hedge;
}

static void ask_each(struct gathering *gathering, node_set nodes)
{
    struct use_request use = {.request = *gathering->request};
    FOR_EACH_NODE (i, nodes)
        exchange_ask(gathering->exchange, i, &use);
}

/* A new process dials one spare. One that signs again is likely to stay, and dials the rest. */
static void ask_first_nodes(struct gathering *gathering)
{
    struct exchange *exchange = gathering->exchange;
    unsigned threshold = exchange->advice.threshold;
    node_set well = well_nodes(exchange);
    node_set heard = heard_from(exchange);
    if (set_size(heard) < threshold)
        ask_each(gathering, exchange_pick(exchange, exchange_ready(exchange) & well & ~heard,
                                          threshold - set_size(heard)));
    exchange_connect(exchange,
                     exchange->links->used ? well : exchange_pick(exchange, well, threshold + 1));
}

static void ask_remaining_nodes(struct gathering *gathering)
{
    struct exchange *exchange = gathering->exchange;
    ask_each(gathering, exchange_ready(exchange) & ~exchange->replied);
    exchange_connect(exchange, ALL_NODES);
}

/* Answers for different epochs mean that a reshare is under way, or was cut short. */
static void ask_for_other_epochs(struct gathering *gathering)
{
    struct exchange *exchange = gathering->exchange;
    FOR_EACH_NODE (i, exchange_ready(exchange) & exchange->replied) {
        struct use_request use = {.request = *gathering->request};
        if (tally_next_question(&gathering->tally, i, &use.epoch_id))
            exchange_ask(exchange, i, &use);
    }
}

/* Call it once the well nodes have had their say. Returns true if it took any node back. */
static bool borrow_what_is_missing(struct gathering *gathering)
{
    struct exchange *exchange = gathering->exchange;
    unsigned threshold = exchange->advice.threshold;
    node_set answered = exchange->replied & ~exchange->failed;
    node_set lenders = exchange->over_rate & ~exchange->replied;
    if (gathering->tally.winner != NULL || lenders == 0 ||
        (set_lowest(answered | lenders, 1) & answered) == 0 ||
        set_size(exchange_alive(exchange) | lenders) < threshold)
        return false;
    unsigned missing = set_size(answered) < threshold ? threshold - set_size(answered) : 1;
    exchange_borrow(exchange, set_lowest(lenders, missing));
    return true;
}

/* Sends what should be sent now. Returns when to look again, or NEVER if nothing more can come. */
static millis advance(struct gathering *gathering)
{
    struct exchange *exchange = gathering->exchange;
    millis hedge = exchange->hedge;
    if (gathering->widened_at == NEVER && !should_widen(gathering)) {
        ask_first_nodes(gathering);
        return exchange->started + hedge;
    }
    gathering->widened_at = earliest(gathering->widened_at, exchange->now);
    ask_remaining_nodes(gathering);

    node_set unheard = exchange_alive(exchange) & ~exchange->replied;
    if ((unheard & well_nodes(exchange)) != 0 && exchange->now < gathering->widened_at + hedge)
        return gathering->widened_at + hedge;
    if (borrow_what_is_missing(gathering)) {
        ask_remaining_nodes(gathering);
        gathering->widened_at = exchange->now;
        return exchange->now + hedge;
    }
    if (exchange->over_rate != 0 && !gathering->thorough &&
        set_size(exchange_alive(exchange)) < exchange->advice.threshold)
        return NEVER;
    if (gathering->tally.winner == NULL)
        ask_for_other_epochs(gathering);
    return (unheard | exchange->asked) != 0 ? gathering->tally.deadline : NEVER;
}

/* Returns true if it stopped for lack of time. */
static bool collect(struct gathering *gathering)
{
    struct exchange *exchange = gathering->exchange;
    while (gathering->tally.winner == NULL || gathering->thorough) {
        millis wake = advance(gathering);
        if (wake == NEVER)
            return false;
        if (exchange->now >= deadline(gathering))
            return true;
        exchange_wait(exchange, earliest(wake, deadline(gathering)));
    }
    return false;
}

static void judge_nodes(struct gathering *gathering)
{
    struct tally *tally = &gathering->tally;
    node_set right = 0;
    node_set wrong = 0;
    tally_judge(tally, &right, &wrong);
    if (tally->out_of_memory)
        return;
    if (wrong != 0)
        routes_accuse(&gathering->exchange->combiner->routes, wrong);
    outcome_success(gathering->exchange, right, wrong, set_size(tally->winning_set));
}

static bool conclude(struct gathering *gathering, bool timed_out, struct buffer *result,
                     struct error *err)
{
    const struct tally *tally = &gathering->tally;
    if (tally->winner != NULL)
        judge_nodes(gathering);
    if (tally->out_of_memory && (tally->winner == NULL || gathering->thorough))
        return FAIL_MEMORY(err);
    if (tally->winner == NULL) {
        outcome_failure(gathering->exchange, tally->saw_wrong_answer, timed_out, err);
        return false;
    }
    put_span(result, buffer_span(&tally->result));
    return !result->failed || FAIL_MEMORY(err);
}

bool gather_rsa(struct combiner *combiner, const struct request *request, struct buffer *result,
                struct node_check *node_check, struct error *err)
{
    uint8_t bytes[RSA_MAX_BYTES];
    const struct rsa_key *key = combiner->key.rsa;
    const struct span x = {bytes, key->len};
    if (!rsa_encode(key, request, bytes, err))
        return false;
    switch (rsa_classify(key, x)) {
    case RSA_VALUE_TOO_LARGE:
        return FAIL(err, ERROR_ARGUMENT, "the input is not below the modulus");
    case RSA_VALUE_OWN_ROOT:
        put_span(result, x);
        return !result->failed || FAIL_MEMORY(err);
    default:
        break;
    }

    struct gathering gathering = {
        .request = request, .thorough = node_check != NULL, .widened_at = NEVER};
    gathering.exchange = exchange_begin(combiner, take_reply, &gathering, err);
    if (gathering.exchange == NULL)
        return false;
    gathering.tally = (struct tally){
        .key = &combiner->key,
        .x = x,
        .deadline = gathering.exchange->started + combiner->options.timeout,
    };
    bool ok = conclude(&gathering, collect(&gathering), result, err);
    if (node_check != NULL)
        outcome_report(gathering.exchange, node_check);
    tally_free(&gathering.tally);
    exchange_end(gathering.exchange);
    return ok;
}
