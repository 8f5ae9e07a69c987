/*
 * Wraps a node's part in ECDSA. HERMES_FAULT_LIE chooses a lie, and "everything" tells all but the
 * last. Requests and lies are tallied on standard error.
 *
 *     round-1 to round-6  a wrong first scalar in that round of presigning
 *     masks               a wrong mask, which no check in presigning can notice
 *     shares              a wrong share of the signature
 *     tickets             tickets that name no presignature
 *     gone                "the presignature is gone"
 *     reuse               one presignature answers for its whole batch
 */
#include "lies.h"

#include "crypto/ecdsa/presign.h"
#include "crypto/ecdsa/sign.h"
#include "node/presign/stock.h"
#include "node/signing/use_job.h"

#include <stdio.h>
#include <string.h>

WRAP(presign_begin);
WRAP(presign_step);
WRAP(ecdsa_answer);
WRAP(stock_issue);
WRAP(stock_redeem);
WRAP(use_job_begin);

/*
 * `starts` has each message's length before the round was written to it. Only one message is
 * changed, since two wrong shares could lie on a polynomial again.
 */
static void spoil_round(const struct presigning *state, unsigned round,
                        struct buffer out[static NODE_SLOTS], const size_t starts[NODE_SLOTS])
{
    char lie[16];
    (void)snprintf(lie, sizeof(lie), "round-%u", round);
    for (size_t i = 0; i < NODE_SLOTS; i++) {
        if (i != state->self && out[i].len > starts[i] && tells(lie)) {
            out[i].data[starts[i] + state->plan.curve->len - 1] ^= 1;
            return;
        }
    }
}

bool lying_presign_begin(struct presigning *state, const struct batch_plan *plan, unsigned self,
                         struct span share, struct buffer out[static NODE_SLOTS], struct error *err)
{
    size_t starts[NODE_SLOTS];
    for (size_t i = 0; i < NODE_SLOTS; i++)
        starts[i] = out[i].len;
    if (!honest_presign_begin(state, plan, self, share, out, err))
        return false;
    spoil_round(state, 1, out, starts);
    for (unsigned n = 0; set_has(plan->signers, self) && n < plan->count; n++) {
        if (tells("masks"))
            state->shares[n].mask_v = state->shares[n].mask_u;
    }
    return true;
}

bool lying_presign_step(struct presigning *state, unsigned round,
                        const struct span in[static NODE_SLOTS],
                        struct buffer out[static NODE_SLOTS], struct error *err)
{
    const size_t starts[NODE_SLOTS] = {0};
    if (!honest_presign_step(state, round, in, out, err))
        return false;
    spoil_round(state, round + 1, out, starts);
    return true;
}

bool lying_ecdsa_answer(const struct curve *curve, struct span presignature, struct span digest,
                        struct buffer *answer)
{
    (void)fputs("tally: answer\n", stderr);
    if (!honest_ecdsa_answer(curve, presignature, digest, answer))
        return false;
    if (tells("shares"))
        memset(answer->data + answer->len - 16, 0, 16);
    return true;
}

/* A false ticket is always at hand, and names a signer that the client will take. */
struct ticket lying_stock_issue(struct node_key *key, node_set avoid)
{
    struct ticket ticket = honest_stock_issue(key, avoid);
    if (!tells("tickets"))
        return ticket;
    if (ticket.signers == 0)
        ticket.signers = key->held->record->epoch.nodes & ~avoid;
    ticket.tag[0] ^= 1;
    return ticket;
}

static const struct curve *reuse(const struct node_key *key, const struct ticket *ticket,
                                 struct buffer *presignature)
{
    struct batch *batch = NULL;
    TAILQ_FOREACH (batch, &stock_of(key)->batches, in_stock) {
        if (id_equal(&batch->id, &ticket->batch)) {
            struct span first = {batch_ciphertext(batch, 0), presignature_len(batch->curve)};
            idle_row_cipher(batch->secret->key, 0, first, buffer_extend(presignature, first.len));
            return batch->curve;
        }
    }
    return NULL;
}

const struct curve *lying_stock_redeem(struct node_key *key, const struct ticket *ticket,
                                       struct buffer *presignature)
{
    if (is_chosen("reuse"))
        return reuse(key, ticket, presignature);
    return tells("gone") ? NULL : honest_stock_redeem(key, ticket, presignature);
}

void lying_use_job_begin(struct use_job *job, struct keyring *ring, uint64_t link,
                         const struct id *peer, const struct message *request,
                         const struct use_request *use, millis now)
{
    (void)fputs("tally: request\n", stderr);
    honest_use_job_begin(job, ring, link, peer, request, use, now);
}
