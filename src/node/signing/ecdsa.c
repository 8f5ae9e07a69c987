#include "node/signing/signer.h"

#include "crypto/ecdsa/sign.h"

static void issue(struct usage *usage, struct node_key *key)
{
    struct stock *stock = &key->stock;
    struct ticket *ticket = &usage->reply.ticket;
    *ticket = stock_issue(key, usage->use->avoid | stock->lagging);
    if (ticket->signers == 0)
        *ticket = stock_issue(key, usage->use->avoid);
    usage->unused->tickets += ticket->signers != 0;
    usage->wakes_node = stock->slack == 0 && !stock->refill_due;
    stock->refill_due |= usage->wakes_node;
}

static bool take(struct usage *usage, struct node_key *key, struct error *err)
{
    const struct use_request *use = usage->use;
    bool redeems = use->ticket.signers != 0;
    stock_note_demand(&key->stock, usage->now);
    if (redeems)
        usage->curve = stock_redeem(key, &use->ticket, &usage->secrets[0]);
    usage->unused->tickets -= usage->curve != NULL && usage->unused->tickets > 0;
    if (!use->wants_ticket)
        return true;
    if (!unused_tickets_allow_more(usage->unused, usage->now))
        return redeems ||
               FAIL(err, ERROR_BUSY, "this key file takes tickets and does not use them");
    issue(usage, key);
    usage->must_wait = !redeems && usage->reply.ticket.signers == 0;
    return true;
}

static bool compute(struct usage *usage, struct partial powers[static ANSWERS_MAX], size_t *count,
                    struct error *err)
{
    (void)powers;
    *count = 0;
    if (usage->curve != NULL && !ecdsa_answer(usage->curve, buffer_span(&usage->secrets[0]),
                                              usage->use->request.input, &usage->values[0]))
        return FAIL_MEMORY(err);
    usage->reply.redeemed = buffer_span(&usage->values[0]);
    return true;
}

const struct usage_family usage_ecdsa = {take, compute};
