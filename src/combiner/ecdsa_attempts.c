#include "combiner/ecdsa_attempts.h"

#include "crypto/ecdsa/sign.h"
#include "protocol/node_choice.h"

#include <errno.h>

node_set attempts_well_nodes(const struct attempts *attempts)
{
    return exchange_alive(attempts->exchange) & ~attempts->shunned;
}

node_set attempts_tickets_within(const struct attempts *attempts, node_set signers)
{
    node_set leaders = 0;
    FOR_EACH_NODE (i, exchange_nodes(attempts->exchange)) {
        node_set own = attempts->exchange->links->tickets[i].signers;
        leaders |= own != 0 && set_within(own, signers) ? node_bit(i) : 0;
    }
    return leaders;
}

static struct use_request request_for(const struct attempts *attempts)
{
    return (struct use_request){.request.operation = OPERATION_SIGN_ECDSA,
                                .avoid = exchange_nodes(attempts->exchange) &
                                         ~attempts_well_nodes(attempts)};
}

void attempts_ask_for_ticket(struct attempts *attempts, unsigned leader)
{
    struct use_request use = request_for(attempts);
    use.wants_ticket = true;
    use.avoid |= attempts_waiting_for(attempts);
    attempts->awaited[leader] = NULL;
    attempts->ticket_only |= node_bit(leader);
    exchange_ask(attempts->exchange, leader, &use);
}

/*
 * A process that signs again is likely to stay, and takes its next ticket with the answer. It takes
 * it from the signer after the leader, so that the load goes round the nodes.
 */
static bool supplies_next_ticket(const struct attempts *attempts, const struct attempt *attempt,
                                 unsigned signer)
{
    const struct link_set *links = attempts->exchange->links;
    node_set stocked = attempt->ticket.signers & ~links->dry;
    return links->used && attempts_tickets_within(attempts, attempts_well_nodes(attempts)) == 0 &&
           set_has(stocked != 0 ? choose_following(0, stocked, attempt->leader, 1)
                                : node_bit(attempt->leader),
                   signer);
}

static void redeem(struct attempts *attempts, struct attempt *attempt, unsigned signer)
{
    struct use_request use = request_for(attempts);
    use.request.input = attempts->digest;
    use.ticket = attempt->ticket;
    use.wants_ticket = supplies_next_ticket(attempts, attempt, signer);
    if (use.wants_ticket)
        attempts->exchange->links->dry |= node_bit(signer); /* until it has given one */
    attempts->awaited[signer] = attempt;
    attempts->ticket_only &= ~node_bit(signer);
    exchange_ask(attempts->exchange, signer, &use);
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
    struct ticket *held = &attempts->exchange->links->tickets[leader];
    for (size_t n = 0; n < ATTEMPTS_MAX; n++) {
        if (attempts->slot[n].ticket.signers != 0)
            continue;
        attempts->slot[n] =
            (struct attempt){.ticket = *held, .leader = leader, .started = attempts->exchange->now};
        held->signers = 0;
        return true;
    }
    return false;
}

/* If that leaves too few nodes, it starts afresh with the likeliest one of these. */
static void shun(struct attempts *attempts, node_set nodes, node_set likeliest)
{
    attempts->shunned |= nodes;
    attempts->troubling |= nodes;
    if (set_size(attempts_well_nodes(attempts)) < attempts->exchange->advice.threshold)
        attempts->shunned = choose_at_random(0, likeliest != 0 ? likeliest : nodes, 1);
}

node_set attempts_waiting_for(const struct attempts *attempts)
{
    node_set waiting = 0;
    for (size_t n = 0; n < ATTEMPTS_MAX; n++)
        waiting |= attempts->slot[n].ticket.signers & ~attempts->slot[n].answered;
    return waiting;
}

/* The signers that have refused for the rate, unless the first signer has too. */
static node_set lenders_to(const struct exchange *exchange, const struct attempt *attempt)
{
    node_set signers = attempt->ticket.signers;
    return (set_lowest(signers, 1) & exchange->failed) == 0
               ? signers & ~attempt->answered & exchange->over_rate
               : 0;
}

bool attempts_may_borrow(const struct attempts *attempts)
{
    node_set lenders = 0;
    for (size_t n = 0; n < ATTEMPTS_MAX; n++)
        lenders |= lenders_to(attempts->exchange, &attempts->slot[n]);
    return lenders != 0;
}

millis attempts_advance(struct attempts *attempts)
{
    struct exchange *exchange = attempts->exchange;
    millis wake = NEVER;
    for (struct attempt *attempt = attempts->slot; attempt < attempts->slot + ATTEMPTS_MAX;
         attempt++) {
        node_set missing = attempt->ticket.signers & ~attempt->answered;
        millis due = attempt->started + exchange->hedge;
        node_set lenders = lenders_to(exchange, attempt);
        if (!set_within(missing, exchange_alive(exchange) | lenders))
            close_attempt(attempts, attempt);
        if (attempt->ticket.signers == 0)
            continue;
        if ((set_lowest(attempt->ticket.signers, 1) & attempt->answered) != 0)
            exchange_borrow(exchange, lenders);
        FOR_EACH_NODE (i, missing & exchange_ready(exchange))
            redeem(attempts, attempt, i);
        if (!attempt->late && exchange->now >= due) {
            attempt->late = true;
            shun(attempts, missing, 0);
        }
        wake = attempt->late ? wake : earliest(wake, due);
    }
    return wake;
}

/* Only errno tells a failed allocation, ours or OpenSSL's, from answers that do not verify. */
static void judge(struct attempts *attempts, const struct attempt *attempt)
{
    struct ec_verifier *verifier = &attempts->exchange->combiner->verifier;
    node_set signers = attempt->ticket.signers;
    struct span answers[NODE_SLOTS];
    struct buffer surplus = {0};
    FOR_EACH_NODE (i, signers)
        answers[i] = buffer_span(&attempt->answers[i]);
    errno = 0;
    if (ecdsa_combine(verifier, attempts->digest, signers, answers,
                      attempts->right == 0 ? attempts->signature : &surplus)) {
        attempts->right |= signers;
    } else if (errno == ENOMEM) {
        attempts->out_of_memory = true;
        attempts->wrong_count++; /* which limits the tickets that are spent */
    } else {
        shun(attempts, signers, signers & attempts->last_wrong);
        attempts->wrong |= signers;
        attempts->last_wrong = signers;
        attempts->wrong_count++;
    }
    buffer_free(&surplus);
}

/* Tickets die with every epoch, so one lost presignature is no fault. */
void attempts_take_reply(struct attempts *attempts, unsigned node, struct span redeemed)
{
    struct attempt *attempt = attempts->awaited[node];
    attempts->awaited[node] = NULL;
    if (attempt == NULL)
        return;
    if (redeemed.len == 0) {
        if (set_has(attempts->lost_once, node))
            shun(attempts, node_bit(node), 0);
        attempts->lost_once |= node_bit(node);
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
