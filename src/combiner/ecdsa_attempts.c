#include "combiner/ecdsa_attempts.h"

#include "crypto/ecdsa/sign.h"
#include "protocol/node_choice.h"

node_set attempts_well_nodes(const struct attempts *attempts)
{
    return operation_alive(attempts->op) & ~attempts->avoided;
}

node_set attempts_tickets_within(const struct attempts *attempts, node_set signers)
{
    node_set leaders = 0;
    FOR_EACH_NODE (i, operation_nodes(attempts->op)) {
        node_set own = attempts->tickets->by_leader[i].signers;
        leaders |= own != 0 && set_within(own, signers) ? node_bit(i) : 0;
    }
    return leaders;
}

node_set attempts_unknown_signers(const struct attempts *attempts)
{
    node_set signers = 0;
    FOR_EACH_NODE (i, operation_nodes(attempts->op))
        signers |= attempts->tickets->by_leader[i].signers;
    return signers & ALL_NODES & ~operation_nodes(attempts->op);
}

static struct use_request request_for(const struct attempts *attempts)
{
    node_set nodes = operation_nodes(attempts->op) | attempts_unknown_signers(attempts);
    return (struct use_request){.request.operation = OPERATION_SIGN_ECDSA,
                                .avoid = nodes & ~attempts_well_nodes(attempts)};
}

void attempts_ask_for_ticket(struct attempts *attempts, unsigned leader)
{
    struct use_request use = request_for(attempts);
    use.wants_ticket = true;
    use.avoid |= attempts_waiting_for(attempts);
    attempts->awaited[leader] = NULL;
    attempts->ticket_only |= node_bit(leader);
    operation_ask(attempts->op, leader, &use);
}

/*
 * A key that signs again is likely to go on, and takes its next ticket with the answer. It takes
 * it from the signer after the leader, so that the load goes round the nodes.
 */
static unsigned choose_supplier(const struct attempts *attempts, const struct attempt *attempt)
{
    node_set stocked = attempt->ticket.signers & ~attempts->tickets->out_of_stock;
    return stocked != 0 ? set_next(choose_following(0, stocked, attempt->leader, 1), 0)
                        : attempt->leader;
}

static void redeem(struct attempts *attempts, struct attempt *attempt, unsigned signer)
{
    struct use_request use = request_for(attempts);
    use.request.input = attempts->digest;
    use.ticket = attempt->ticket;
    use.wants_ticket = signer == attempt->supplier && attempts->op->key->was_used &&
                       attempts_tickets_within(attempts, attempts_well_nodes(attempts)) == 0;
    if (use.wants_ticket) {
        attempts->tickets->out_of_stock |= node_bit(signer); /* until it has given one */
        attempts->supplier = signer;
        attempts->supplier_asked_at = attempts->op->links->now;
    }
    attempts->awaited[signer] = attempt;
    attempts->ticket_only &= ~node_bit(signer);
    operation_ask(attempts->op, signer, &use);
}

static void close_attempt(struct attempts *attempts, struct attempt *attempt)
{
    FOR_EACH_NODE (i, attempt->ticket.signers) {
        buffer_free(&attempt->answers[i]);
        if (attempts->awaited[i] == attempt)
            attempts->awaited[i] = NULL;
    }
    attempt->ticket.signers = 0;
}

bool attempts_start(struct attempts *attempts, unsigned leader)
{
    struct ticket *held = &attempts->tickets->by_leader[leader];
    for (size_t n = 0; n < ATTEMPTS_MAX; n++) {
        if (attempts->slot[n].ticket.signers != 0)
            continue;
        attempts->slot[n] = (struct attempt){
            .ticket = *held, .leader = leader, .started = attempts->op->links->now};
        attempts->slot[n].supplier = choose_supplier(attempts, &attempts->slot[n]);
        held->signers = 0;
        return true;
    }
    return false;
}

/* If that would leave too few nodes, it avoids just one, if possible one of `likeliest`. */
static void avoid(struct attempts *attempts, node_set nodes, node_set likeliest)
{
    attempts->avoided |= nodes;
    attempts->ever_avoided |= nodes;
    if (set_size(attempts_well_nodes(attempts)) < attempts->op->threshold)
        attempts->avoided = choose_at_random(0, likeliest != 0 ? likeliest : nodes, 1);
}

/*
 * A leader that cannot leave out every avoided node leaves out none, not even a silent one. So the
 * signers that owe a late answer stay avoided, and mere suspects return until there are k nodes.
 */
static void keep_enough_signers(struct attempts *attempts)
{
    node_set overdue = 0;
    for (const struct attempt *at = attempts->slot; at < attempts->slot + ATTEMPTS_MAX; at++)
        overdue |= at->late ? at->ticket.signers & ~at->answered : 0;
    node_set able = operation_alive(attempts->op) & ~overdue;
    if (set_size(able) < attempts->op->threshold)
        return;
    attempts->avoided |= overdue;
    attempts->avoided &= ~choose_following(attempts_well_nodes(attempts), able & ~attempts->wrong,
                                           attempts->op->turn % MAX_NODES, attempts->op->threshold);
}

node_set attempts_waiting_for(const struct attempts *attempts)
{
    node_set waiting = 0;
    for (size_t n = 0; n < ATTEMPTS_MAX; n++)
        waiting |= attempts->slot[n].ticket.signers & ~attempts->slot[n].answered;
    return waiting;
}

/* The signers that have refused for the rate, unless the first signer has too. */
static node_set lenders_to(const struct key_operation *op, const struct attempt *attempt)
{
    node_set signers = attempt->ticket.signers;
    return (set_lowest(signers, 1) & op->failed) == 0 ? signers & ~attempt->answered & op->over_rate
                                                      : 0;
}

bool attempts_may_borrow(const struct attempts *attempts)
{
    node_set lenders = 0;
    for (size_t n = 0; n < ATTEMPTS_MAX; n++)
        lenders |= lenders_to(attempts->op, &attempts->slot[n]);
    return lenders != 0;
}

millis attempts_advance(struct attempts *attempts)
{
    struct key_operation *op = attempts->op;
    millis wake = NEVER;
    for (struct attempt *attempt = attempts->slot; attempt < attempts->slot + ATTEMPTS_MAX;
         attempt++) {
        node_set missing = attempt->ticket.signers & ~attempt->answered;
        millis due = attempt->started + op->hedge;
        node_set lenders = lenders_to(op, attempt);
        if (!set_within(missing, operation_alive(op) | lenders))
            close_attempt(attempts, attempt);
        if (attempt->ticket.signers == 0)
            continue;
        if ((set_lowest(attempt->ticket.signers, 1) & attempt->answered) != 0)
            operation_borrow(op, lenders);
        FOR_EACH_NODE (i, missing & operation_ready(op))
            redeem(attempts, attempt, i);
        if (!attempt->late && op->links->now >= due) {
            attempt->late = true;
            avoid(attempts, missing, 0);
        }
        wake = attempt->late ? wake : earliest(wake, due);
    }
    keep_enough_signers(attempts);
    return wake;
}

/* The first signature that verifies is the result. */
static void judge(struct attempts *attempts, const struct attempt *attempt)
{
    struct ec_verifier *verifier = &attempts->op->key->verifier;
    node_set signers = attempt->ticket.signers;
    struct span answers[NODE_SLOTS];
    struct buffer surplus = {0};
    FOR_EACH_NODE (i, signers)
        answers[i] = buffer_span(&attempt->answers[i]);
    struct buffer *signature = attempts->right == 0 ? &attempts->op->result : &surplus;
    enum combined combined =
        ecdsa_combine_var(verifier, attempts->digest, signers, answers, signature);
    if (combined == COMBINED_OK) {
        attempts->right |= signers;
    } else if (combined == COMBINED_NO_MEMORY) {
        buffer_free(signature); /* a failed write would fail every later attempt too */
        attempts->out_of_memory = true;
        attempts->wrong_count++; /* which limits the tickets that are spent */
    } else {
        avoid(attempts, signers, signers & attempts->last_wrong);
        attempts->wrong |= signers;
        attempts->last_wrong = signers;
        attempts->wrong_count++;
    }
    buffer_free(&surplus);
}

/* Every new epoch voids the tickets, so a node may say once that a presignature is gone. */
void attempts_take_reply(struct attempts *attempts, unsigned node, struct span redeemed)
{
    struct attempt *attempt = attempts->awaited[node];
    attempts->awaited[node] = NULL;
    if (attempt == NULL)
        return;
    if (redeemed.len == 0) {
        if (set_has(attempts->lost_once, node))
            avoid(attempts, node_bit(node), 0);
        attempts->lost_once |= node_bit(node);
        /* The tickets from earlier operations are as old, and each would cost a round trip. */
        FOR_EACH_NODE (i, ALL_NODES & ~attempts->fresh)
            attempts->tickets->by_leader[i].signers = 0;
        close_attempt(attempts, attempt);
        return;
    }
    put_span(&attempt->answers[node], redeemed);
    attempt->answered |= node_bit(node);
    if (attempt->answers[node].failed)
        attempts->out_of_memory = true;
    if (attempt->answered == attempt->ticket.signers) {
        judge(attempts, attempt);
        close_attempt(attempts, attempt);
    }
}

void attempts_free(struct attempts *attempts)
{
    for (size_t n = 0; n < ATTEMPTS_MAX; n++)
        close_attempt(attempts, &attempts->slot[n]);
}
