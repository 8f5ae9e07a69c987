#include "node/presign/stock.h"

#include "crypto/ecdsa/sign.h"
#include "node/keyring.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

/* For this long after its last use, a key's stock is kept up. */
#define DEMAND_PERIOD 120000
#define UNUSED_TICKETS_MAX 256
#define UNUSED_TICKET_EXPIRY 10

void stock_init(struct stock *stock)
{
    TAILQ_INIT(&stock->batches);
}

static void batch_free(struct batch *batch)
{
    buffer_free(&batch->tags);
    buffer_free(&batch->presignatures);
    free(batch);
}

void stock_remove(struct stock *stock, struct batch *batch)
{
    TAILQ_REMOVE(&stock->batches, batch, in_stock);
    batch_free(batch);
}

void stock_clear(struct stock *stock)
{
    for (struct batch *batch = TAILQ_FIRST(&stock->batches), *next = NULL; batch != NULL;
         batch = next) {
        next = TAILQ_NEXT(batch, in_stock);
        batch_free(batch);
    }
    stock_init(stock);
}

void stock_note_demand(struct stock *stock, millis now)
{
    stock->wanted_until = now + DEMAND_PERIOD;
}

struct ticket stock_issue(struct node_key *key, node_set avoid)
{
    struct stock *stock = &key->stock;
    struct batch *best = NULL;
    struct batch *batch = NULL;
    TAILQ_FOREACH (batch, &stock->batches, in_stock) {
        if (batch->unissued > 0 && (batch->signers & avoid) == 0 &&
            key_may_use(key, &batch->epoch) &&
            (best == NULL || epoch_compare(&batch->epoch, &best->epoch) > 0))
            best = batch;
    }
    if (best == NULL)
        return (struct ticket){0};

    struct ticket ticket = {best->signers, best->id, .position = best->size - best->unissued--};
    memcpy(ticket.tag, best->tags.data + (size_t)ticket.position * TICKET_TAG_LEN, TICKET_TAG_LEN);
    stock->recently_issued++;
    stock->slack -= stock->slack > 0;
    return ticket;
}

const struct curve *stock_redeem(struct node_key *key, const struct ticket *ticket,
                                 struct buffer *presignature)
{
    struct batch *batch = NULL;
    size_t position = ticket->position;
    TAILQ_FOREACH (batch, &key->stock.batches, in_stock) {
        if (id_compare(&batch->id, &ticket->batch) == 0)
            break;
    }
    if (batch == NULL || position >= batch->size || batch->used[position] ||
        !key_may_use(key, &batch->epoch) ||
        CRYPTO_memcmp(ticket->tag, batch->tags.data + position * TICKET_TAG_LEN, TICKET_TAG_LEN) !=
            0)
        return NULL;

    size_t len = presignature_len(batch->curve);
    uint8_t *stored = batch->presignatures.data + position * len;
    batch->used[position] = true;
    batch->unused--;
    put_bytes(presignature, stored, len);
    wipe(stored, len);
    return batch->curve;
}

bool unused_tickets_allow_more(struct unused_tickets *unused, millis now)
{
    millis forgiven = latest(now - unused->counted_at, 0) / UNUSED_TICKET_EXPIRY;
    unused->counted_at += forgiven * UNUSED_TICKET_EXPIRY;
    unused->tickets -= (unsigned)earliest(forgiven, unused->tickets);
    return unused->tickets < UNUSED_TICKETS_MAX;
}
