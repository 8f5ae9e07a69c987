/* An ECDSA signature: get a ticket, send it to all its signers, and on failure try another. */
#include "combiner/ecdsa_attempts.h"
#include "combiner/conclude.h"
#include "combiner/gather.h"

#include <stdlib.h>

#define WRONG_SIGNATURES_MAX 64
/* Every so many operations, nodes that had no ticket to give are tried again. */
#define DRY_PERIOD 16

struct signing {
    struct attempts attempts;
    bool thorough;
    node_set led;       /* their ticket has been tried */
    node_set solicited; /* asked for a ticket */
    node_set asked_for_roster;
    unsigned last_solicited;
    millis solicited_at;
};

static bool take_reply(void *context, unsigned node, const struct use_reply *reply,
                       struct error *err)
{
    struct signing *signing = context;
    struct link_set *links = signing->attempts.exchange->links;
    node_set signers = reply->ticket.signers;
    if (signers != 0 && (!set_has(signers, node) || set_size(signers) < 2))
        return FAIL(err, ERROR_MALFORMED, "it sent an impossible ticket");
    if (signers != 0) {
        links->tickets[node] = reply->ticket;
        links->dry &= ~node_bit(node);
    } else if (set_has(signing->attempts.ticket_only, node)) {
        return FAIL(err, ERROR_MALFORMED, "it sent neither a ticket nor a reason");
    }
    attempts_take_reply(&signing->attempts, node, reply->redeemed);
    return true;
}

/* An examination goes on until every node has signed well, failed, or had its own ticket tried. */
static node_set leaders_of_interest(const struct signing *signing)
{
    node_set alive = exchange_alive(signing->attempts.exchange);
    return signing->attempts.right == 0 ? alive
           : signing->thorough          ? alive & ~signing->attempts.right & ~signing->led
                                        : 0;
}

static bool is_waiting_for_ticket(const struct signing *signing)
{
    const struct exchange *exchange = signing->attempts.exchange;
    return set_has(exchange->asked & signing->attempts.ticket_only, signing->last_solicited) &&
           exchange->now < signing->solicited_at + exchange->hedge;
}

static node_set usable_signers(const struct attempts *attempts)
{
    return exchange_alive(attempts->exchange) & ~attempts_waiting_for(attempts);
}

/* A ticket with a shunned signer is a last resort, for when every well node has been asked. */
static unsigned choose_ticket(const struct signing *signing)
{
    const struct attempts *attempts = &signing->attempts;
    const struct exchange *exchange = attempts->exchange;
    node_set well = attempts_well_nodes(attempts);
    node_set usable = usable_signers(attempts);
    node_set leaders =
        attempts_tickets_within(attempts, usable & well) & leaders_of_interest(signing);
    bool has_asked_around = set_within(well & exchange_ready(exchange), signing->solicited) &&
                            signing->solicited != 0 && !is_waiting_for_ticket(signing);
    if (leaders == 0 && (has_asked_around || attempts->right != 0))
        leaders = attempts_tickets_within(attempts, usable) & leaders_of_interest(signing);
    return set_next(exchange_pick(exchange, leaders, 1), 0);
}

static node_set narrow(node_set nodes, node_set preferred)
{
    return (nodes & preferred) != 0 ? nodes & preferred : nodes;
}

static bool should_widen(const struct signing *signing)
{
    const struct exchange *exchange = signing->attempts.exchange;
    return signing->thorough || exchange->troubled || signing->attempts.troubling != 0 ||
           set_size(attempts_well_nodes(&signing->attempts)) < exchange->advice.threshold ||
           exchange->now >= exchange->started + exchange->hedge;
}

/*
 * A new process dials k + 1 neighbours and asks one of the first two for a ticket, since a leader's
 * signers are normally the nodes that follow it.
 */
static node_set nodes_at_hand(const struct signing *signing, unsigned count)
{
    const struct exchange *exchange = signing->attempts.exchange;
    node_set well = attempts_well_nodes(&signing->attempts);
    return should_widen(signing)   ? ALL_NODES
           : exchange->links->used ? well
                                   : exchange_pick(exchange, well, count);
}

static void solicit(struct signing *signing)
{
    struct attempts *attempts = &signing->attempts;
    struct exchange *exchange = attempts->exchange;
    bool dials_only_those_needed =
        set_size(exchange_nodes(exchange)) > exchange->advice.threshold + 1;
    /* A last resort is used only once its leader has been asked for something better. */
    node_set usable = usable_signers(attempts);
    node_set held_share =
        attempts_tickets_within(attempts, usable & attempts_well_nodes(attempts)) |
        (attempts_tickets_within(attempts, usable) & signing->solicited);
    node_set leaders = exchange_ready(exchange) & leaders_of_interest(signing) & ~held_share &
                       nodes_at_hand(signing, dials_only_those_needed ? 2 : MAX_NODES);
    if (leaders == 0 || is_waiting_for_ticket(signing))
        return;
    leaders = narrow(narrow(narrow(leaders, attempts_well_nodes(attempts)), ~signing->solicited),
                     ~exchange->links->dry);
    signing->last_solicited = set_next(exchange_pick(exchange, leaders, 1), 0);
    signing->solicited |= node_bit(signing->last_solicited);
    signing->solicited_at = exchange->now;
    exchange->links->dry |= node_bit(signing->last_solicited); /* until it has given one */
    attempts_ask_for_ticket(attempts, signing->last_solicited);
}

static bool are_too_few(const struct exchange *exchange)
{
    return set_size(exchange_alive(exchange)) < exchange->advice.threshold;
}

/* A node with no stock refuses to give a ticket, and a refusal carries no roster. */
static void look_for_more_nodes(struct signing *signing)
{
    struct exchange *exchange = signing->attempts.exchange;
    FOR_EACH_NODE (i, signing->asked_for_roster) {
        if (exchange->links->channel[i].link == NULL)
            signing->asked_for_roster &= ~node_bit(i);
    }
    FOR_EACH_NODE (i, exchange_ready(exchange) & ~signing->asked_for_roster) {
        exchange_offer_roster(exchange, i);
        signing->asked_for_roster |= node_bit(i);
    }
}

/* Sends what should be sent now, and returns when to look again. */
static millis advance(struct signing *signing)
{
    struct attempts *attempts = &signing->attempts;
    struct exchange *exchange = attempts->exchange;
    millis wake = attempts_advance(attempts);
    unsigned leader = wake == NEVER ? choose_ticket(signing) : 0;
    if (leader != 0 && attempts_start(attempts, leader)) {
        signing->led |= node_bit(leader);
        wake = attempts_advance(attempts);
    } else if (attempts->right == 0 && are_too_few(exchange)) {
        look_for_more_nodes(signing);
    } else if (wake == NEVER) {
        solicit(signing);
    }
    exchange_connect(exchange, attempts_waiting_for(attempts) |
                                   nodes_at_hand(signing, exchange->advice.threshold + 1));
    millis since = is_waiting_for_ticket(signing) ? signing->solicited_at : exchange->now;
    return earliest(wake, since + exchange->hedge);
}

/* Too few nodes are left, and none of them can still bring a roster that names others. */
static bool is_hopeless(const struct signing *signing)
{
    const struct exchange *exchange = signing->attempts.exchange;
    return are_too_few(exchange) && !attempts_may_borrow(&signing->attempts) &&
           set_within(exchange_alive(exchange),
                      exchange->replied | (signing->asked_for_roster & exchange_ready(exchange)));
}

/* So many nodes cannot all be lying, and another ticket might mean waiting for a silent signer. */
static bool is_over_rate(const struct signing *signing)
{
    const struct attempts *attempts = &signing->attempts;
    const struct exchange *exchange = attempts->exchange;
    return !signing->thorough && set_size(exchange->over_rate) >= exchange->advice.threshold &&
           !attempts_may_borrow(attempts);
}

static bool is_over(const struct signing *signing)
{
    const struct attempts *attempts = &signing->attempts;
    if (attempts->right != 0)
        return leaders_of_interest(signing) == 0 &&
               (!signing->thorough || attempts_waiting_for(attempts) == 0);
    return is_hopeless(signing) || is_over_rate(signing) ||
           attempts->wrong_count >= WRONG_SIGNATURES_MAX;
}

/* Returns true if it stopped for lack of time. */
static bool collect(struct signing *signing)
{
    struct exchange *exchange = signing->attempts.exchange;
    while (!is_over(signing)) {
        millis wake = advance(signing);
        millis deadline = exchange_deadline(
            exchange, signing->thorough || attempts_waiting_for(&signing->attempts) != 0);
        if (exchange->now >= deadline)
            return true;
        exchange_wait(exchange, earliest(wake, deadline));
    }
    return false;
}

/* A node that answered must not be reported as silent. */
static void explain_failure(const struct attempts *attempts, bool timed_out, struct error *err)
{
    struct exchange *exchange = attempts->exchange;
    node_set alive = exchange_alive(exchange);
    FOR_EACH_NODE (i, alive & exchange->replied & ~attempts_waiting_for(attempts)) {
        if (exchange->why[i].code == ERROR_NONE)
            error_set(&exchange->why[i], ERROR_NO_STOCK, "%s",
                      set_has(attempts->lost_once, i) ? "it says that its presignature is gone"
                                                      : "it has no ticket whose signers answer");
    }
    exchange->replied = are_too_few(exchange) ? alive : attempts->wrong;
    outcome_failure(exchange, attempts->wrong != 0, timed_out, err);
}

static bool conclude(const struct signing *signing, bool timed_out, struct error *err)
{
    const struct attempts *attempts = &signing->attempts;
    struct exchange *exchange = attempts->exchange;
    struct routes *routes = &exchange->combiner->routes;
    if (attempts->out_of_memory)
        return (attempts->right != 0 && !signing->thorough) || FAIL_MEMORY(err);
    routes_note_signers(routes, attempts->last_wrong, attempts->right);
    if (attempts->right == 0) {
        explain_failure(attempts, timed_out, err);
        return false;
    }
    exchange->replied = attempts->right | attempts->wrong;
    FOR_EACH_NODE (i, attempts->troubling & ~exchange->replied & ~exchange->failed)
        routes_note_failure(routes, i, false, exchange->now);
    outcome_success(exchange, attempts->right, attempts->wrong, exchange->advice.threshold);
    return true;
}

bool gather_ecdsa(struct combiner *combiner, const struct request *request, struct buffer *result,
                  struct node_check *node_check, struct error *err)
{
    struct signing *signing = calloc(1, sizeof(*signing));
    struct exchange *exchange =
        signing != NULL ? exchange_begin(combiner, take_reply, signing, err) : NULL;
    if (exchange == NULL) {
        free(signing);
        return FAIL_MEMORY(err);
    }
    size_t longest = combiner->key.curve->len; /* ECDSA ignores the rest of a digest */
    signing->thorough = node_check != NULL;
    signing->attempts.exchange = exchange;
    signing->attempts.digest = (struct span){
        request->input.data, request->input.len < longest ? request->input.len : longest};
    signing->attempts.signature = result;
    signing->attempts.shunned = exchange->advice.avoided;
    if (exchange->links->turn % DRY_PERIOD == 0)
        exchange->links->dry = 0;

    bool ok = conclude(signing, collect(signing), err);
    if (node_check != NULL)
        outcome_report(exchange, node_check);
    attempts_free(&signing->attempts);
    exchange_end(exchange);
    free(signing);
    return ok;
}
