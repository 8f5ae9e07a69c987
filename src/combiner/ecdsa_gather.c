/*
 * An ECDSA signature: get a ticket, send it to all its signers, and on failure try another. See
 * "Tickets" in docs/protocols.md.
 */
#include "combiner/conclude.h"
#include "combiner/ecdsa_attempts.h"
#include "combiner/gather.h"
#include "combiner/patience.h"
#include "combiner/policy_sync.h"
#include "crypto/context.h"

#include <stdlib.h>

#define WRONG_SIGNATURES_MAX 64
/* Every so many operations, nodes that had no ticket to give are tried again. */
#define RESTOCK_PERIOD 16

struct signing {
    struct attempts attempts;
    node_set led; /* their ticket has been tried */
    node_set asked_for_ticket;
    node_set asked_for_roster;
    unsigned last_leader;
    millis last_leader_asked_at;
};

static bool load_key(struct combiner_key *key, struct error *err)
{
    return ec_verifier_init(&key->verifier, &key->public_key) ||
           FAIL_OPENSSL(err, "load the public key");
}

static bool begin(struct key_operation *op, struct error *err)
{
    struct attempts *attempts = &((struct signing *)op->state)->attempts;
    size_t longest = op->key->public_key.curve->len; /* ECDSA ignores the rest */
    (void)err;
    attempts->op = op;
    attempts->digest = op->request.input;
    attempts->digest.len = attempts->digest.len < longest ? attempts->digest.len : longest;
    return true;
}

static bool enter(struct key_operation *op, struct error *err)
{
    struct attempts *attempts = &((struct signing *)op->state)->attempts;
    attempts->avoided = op->health.avoided;
    attempts->tickets = key_take_tickets(op->key, op->links->process);
    if (attempts->tickets == NULL)
        return FAIL_MEMORY(err);
    if (++attempts->tickets->uses % RESTOCK_PERIOD == 0)
        attempts->tickets->out_of_stock = 0;
    /* After a pause they may all be void. With only one, a new ticket comes with that news. */
    node_set held = attempts_tickets_within(attempts, attempts_well_nodes(attempts));
    if (op->links->now >= attempts->tickets->left_at + op->links->hedge) {
        FOR_EACH_NODE (i, held & ~set_lowest(held, 1))
            attempts->tickets->by_leader[i].signers = 0;
    }
    return true;
}

static void leave(struct key_operation *op)
{
    struct attempts *attempts = &((struct signing *)op->state)->attempts;
    if (attempts->tickets == NULL)
        return;
    attempts->tickets->left_at = op->links->now;
    key_return_tickets(op->key, attempts->tickets);
    attempts->tickets = NULL;
}

static bool take_reply(struct key_operation *op, unsigned node, const struct use_reply *reply,
                       struct error *err)
{
    struct signing *signing = op->state;
    struct held_tickets *held = signing->attempts.tickets;
    node_set signers = reply->ticket.signers;
    if (signers != 0 && (!set_has(signers, node) || set_size(signers) < 2))
        return FAIL(err, ERROR_MALFORMED, "it sent an impossible ticket");
    if (signers != 0) {
        held->by_leader[node] = reply->ticket;
        held->out_of_stock &= ~node_bit(node);
        signing->attempts.fresh |= node_bit(node);
        /* A reply that had to wait for its ticket shows no roster that needs a policy. */
        if (!set_within(signers, attempts_well_nodes(&signing->attempts)))
            op->links->link[node].may_have_roster = true;
    } else if (set_has(signing->attempts.ticket_only, node)) {
        return FAIL(err, ERROR_MALFORMED, "it sent neither a ticket nor a reason");
    }
    attempts_take_reply(&signing->attempts, node, reply->redeemed);
    return true;
}

/* A check of all nodes goes on until every node has signed well, failed, or had its own ticket
 * tried. */
static node_set leaders_of_interest(const struct signing *signing)
{
    node_set alive = operation_alive(signing->attempts.op);
    return signing->attempts.right == 0     ? alive
           : signing->attempts.op->asks_all ? alive & ~signing->attempts.right & ~signing->led
                                            : 0;
}

/*
 * When to ask another leader too. If operations are queueing and this one answers others, all the
 * leaders are short of tickets, and the one that came second would be wasted.
 */
static millis ticket_due_at(const struct signing *signing)
{
    const struct key_operation *op = signing->attempts.op;
    const struct link_set *links = op->links;
    millis asked_at = signing->last_leader_asked_at;
    if (TAILQ_EMPTY(&links->queued) && links->in_flight_count < links->window / 2)
        return asked_at + op->hedge;
    millis heard_at = latest(asked_at, links->link[signing->last_leader].heard_at);
    return earliest(heard_at + op->hedge + TICKET_WAIT, asked_at + links->options.timeout / 2);
}

static bool is_waiting_for_ticket(const struct signing *signing)
{
    const struct key_operation *op = signing->attempts.op;
    return set_has(op->asked & signing->attempts.ticket_only, signing->last_leader) &&
           op->links->now < ticket_due_at(signing);
}

/* After a void ticket. Another request would keep its node from signing for a round trip. */
static bool is_next_ticket_coming(const struct attempts *attempts)
{
    const struct key_operation *op = attempts->op;
    return attempts->lost_once != 0 && attempts->supplier != 0 &&
           set_has(op->asked & ~attempts->ticket_only, attempts->supplier) &&
           op->links->now < attempts->supplier_asked_at + op->hedge;
}

static node_set usable_signers(const struct attempts *attempts)
{
    return operation_alive(attempts->op) & ~attempts_waiting_for(attempts);
}

/* A ticket with an avoided signer is a last resort, for when every well node has been asked. */
static unsigned choose_ticket(const struct signing *signing)
{
    const struct attempts *attempts = &signing->attempts;
    const struct key_operation *op = attempts->op;
    node_set well = attempts_well_nodes(attempts);
    node_set usable = usable_signers(attempts);
    node_set leaders =
        attempts_tickets_within(attempts, usable & well) & leaders_of_interest(signing);
    bool has_asked_around = set_within(well & operation_ready(op), signing->asked_for_ticket) &&
                            signing->asked_for_ticket != 0 && !is_waiting_for_ticket(signing);
    if (leaders == 0 && (has_asked_around || attempts->right != 0))
        leaders = attempts_tickets_within(attempts, usable) & leaders_of_interest(signing);
    return set_next(operation_pick(op, leaders, 1), 0);
}

static node_set narrow(node_set nodes, node_set preferred)
{
    return (nodes & preferred) != 0 ? nodes & preferred : nodes;
}

/*
 * A new process dials k + 1 neighbours and asks one of the first two for a ticket, since a leader's
 * signers are normally the nodes that follow it.
 */
static node_set nodes_to_dial(const struct signing *signing, unsigned count)
{
    const struct key_operation *op = signing->attempts.op;
    node_set well = attempts_well_nodes(&signing->attempts);
    return operation_should_widen(op, well) || signing->attempts.ever_avoided != 0 ? ALL_NODES
           : op->links->was_used                                                   ? well
                                 : operation_pick(op, well, count);
}

static void seek_ticket(struct signing *signing)
{
    struct attempts *attempts = &signing->attempts;
    struct key_operation *op = attempts->op;
    bool dials_only_those_needed = set_size(operation_nodes(op)) > op->threshold + 1;
    /* A leader whose ticket names an avoided signer is asked once for a better ticket. */
    node_set usable = usable_signers(attempts);
    node_set have_given =
        attempts_tickets_within(attempts, usable & attempts_well_nodes(attempts)) |
        (attempts_tickets_within(attempts, usable) & signing->asked_for_ticket);
    node_set leaders = operation_ready(op) & leaders_of_interest(signing) & ~have_given &
                       nodes_to_dial(signing, dials_only_those_needed ? 2 : MAX_NODES);
    if (leaders == 0 || is_waiting_for_ticket(signing) || is_next_ticket_coming(attempts))
        return;
    leaders =
        narrow(narrow(narrow(leaders, attempts_well_nodes(attempts)), ~signing->asked_for_ticket),
               ~attempts->tickets->out_of_stock);
    signing->last_leader = set_next(operation_pick(op, leaders, 1), 0);
    signing->asked_for_ticket |= node_bit(signing->last_leader);
    signing->last_leader_asked_at = op->links->now;
    attempts->tickets->out_of_stock |= node_bit(signing->last_leader); /* until it has given one */
    attempts_ask_for_ticket(attempts, signing->last_leader);
}

static bool are_too_few(const struct key_operation *op)
{
    return set_size(operation_alive(op)) < op->threshold;
}

/* A node with no stock refuses to give a ticket, and a refusal carries no roster. */
static void look_for_more_nodes(struct signing *signing)
{
    struct key_operation *op = signing->attempts.op;
    FOR_EACH_NODE (i, signing->asked_for_roster) {
        if (op->links->link[i].state == SHARED_LINK_NONE)
            signing->asked_for_roster &= ~node_bit(i);
    }
    FOR_EACH_NODE (i, operation_ready(op) & ~signing->asked_for_roster) {
        operation_probe(op, i);
        signing->asked_for_roster |= node_bit(i);
    }
}

/* Returns when to look again. */
static millis send_requests(struct signing *signing)
{
    struct attempts *attempts = &signing->attempts;
    struct key_operation *op = attempts->op;
    millis wake = attempts_advance(attempts);
    unsigned leader = wake == NEVER ? choose_ticket(signing) : 0;
    if (leader != 0 && attempts_start(attempts, leader)) {
        signing->led |= node_bit(leader);
        wake = attempts_advance(attempts);
    } else if (attempts->right == 0 && are_too_few(op)) {
        look_for_more_nodes(signing);
    } else if (wake == NEVER) {
        seek_ticket(signing);
    }
    operation_connect(op,
                      attempts_waiting_for(attempts) | nodes_to_dial(signing, op->threshold + 1));
    return earliest(wake, is_waiting_for_ticket(signing) ? ticket_due_at(signing)
                                                         : op->links->now + op->hedge);
}

/* Too few nodes are left, and none of them can still bring a roster that names others. */
static bool is_hopeless(const struct signing *signing)
{
    const struct key_operation *op = signing->attempts.op;
    return are_too_few(op) && !attempts_may_borrow(&signing->attempts) &&
           !operation_expects_nodes(op) &&
           set_within(operation_alive(op),
                      op->replied | (signing->asked_for_roster & operation_ready(op)));
}

/* If k nodes refuse for the rate, one is honest. Another ticket might only add a long wait. */
static bool is_over_rate(const struct signing *signing)
{
    const struct attempts *attempts = &signing->attempts;
    const struct key_operation *op = attempts->op;
    return !op->asks_all && set_size(op->over_rate) >= op->threshold &&
           !attempts_may_borrow(attempts);
}

static bool is_over(const struct signing *signing)
{
    const struct attempts *attempts = &signing->attempts;
    if (attempts->right != 0)
        return leaders_of_interest(signing) == 0 &&
               (!attempts->op->asks_all ||
                (attempts_waiting_for(attempts) | policy_sync_pending(attempts->op->links)) == 0);
    return is_hopeless(signing) || is_over_rate(signing) ||
           attempts->wrong_count >= WRONG_SIGNATURES_MAX;
}

static bool may_need_newer_roster(const struct attempts *attempts)
{
    const struct key_operation *op = attempts->op;
    return (attempts->right == 0 || op->asks_all) &&
           (operation_should_widen(op, attempts_well_nodes(attempts)) ||
            attempts_unknown_signers(attempts) != 0);
}

/* No node that answers has a ticket or can presign. Silent ones count if k others say so. */
static bool is_out_of_stock(const struct attempts *attempts)
{
    const struct key_operation *op = attempts->op;
    node_set others = operation_alive(op) & ~op->without_stock;
    return op->without_stock != 0 && attempts_waiting_for(attempts) == 0 &&
           !operation_expects_nodes(op) &&
           (others == 0 ||
            ((others & op->heard) == 0 && set_size(op->without_stock) >= op->threshold &&
             op->links->now >= op->started + op->usual_hedge + TICKET_WAIT));
}

static millis advance(struct key_operation *op)
{
    struct signing *signing = op->state;
    operation_allow_for_distance(op);
    if (may_need_newer_roster(&signing->attempts))
        operation_seek_roster(op);
    if (is_over(signing))
        return NEVER;
    millis wake = send_requests(signing);
    return operation_wait(op, wake,
                          is_out_of_stock(&signing->attempts)
                              ? patience_for_refusals(op)
                              : patience_for(op, attempts_waiting_for(&signing->attempts) != 0));
}

/* A node that answered must not be reported as silent. */
static void explain_failure(const struct attempts *attempts, struct error *err)
{
    struct key_operation *op = attempts->op;
    node_set alive = operation_alive(op);
    FOR_EACH_NODE (i, alive & op->replied & ~attempts_waiting_for(attempts)) {
        if (op->why[i].code == ERROR_NONE)
            error_set(&op->why[i], ERROR_NO_STOCK, "%s",
                      set_has(attempts->lost_once, i) ? "it says that its presignature is gone"
                                                      : "it has no ticket whose signers answer");
    }
    op->replied = are_too_few(op) ? alive : attempts->wrong;
    conclude_failure(op, attempts->wrong != 0, err);
}

static bool finish(struct key_operation *op, struct error *err)
{
    const struct attempts *attempts = &((struct signing *)op->state)->attempts;
    struct node_health *health = op->links->health;
    if (attempts->out_of_memory)
        return (attempts->right != 0 && !op->asks_all) || FAIL_MEMORY(err);
    if ((attempts->last_wrong & op->replaced) == 0)
        node_health_note_signers(health, attempts->last_wrong, attempts->right);
    if (attempts->right == 0) {
        explain_failure(attempts, err);
        return false;
    }
    op->replied = attempts->right | attempts->wrong;
    node_set shunned = attempts->ever_avoided & ~op->replied & ~op->failed;
    FOR_EACH_NODE (i, shunned & ~attempts->lost_once)
        node_health_note_failure(health, i, false, op->links->now);
    op->refused |= shunned & attempts->lost_once;
    conclude_success(op, attempts->right, attempts->wrong, op->threshold);
    return true;
}

static void release(struct key_operation *op)
{
    struct attempts *attempts = &((struct signing *)op->state)->attempts;
    free(attempts->tickets); /* if a fork ended the operation */
    attempts_free(attempts);
}

const struct gather_ops ecdsa_gather = {
    .state_size = sizeof(struct signing),
    .load_key = load_key,
    .begin = begin,
    .enter = enter,
    .leave = leave,
    .take_reply = take_reply,
    .advance = advance,
    .finish = finish,
    .release = release,
};
