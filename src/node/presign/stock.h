/*
 * A key's presignatures on one node, which live only in memory. Workers issue and redeem tickets
 * while the keyring is locked. Only the changing thread adds and removes batches, also under it.
 */
#ifndef HERMES_NODE_PRESIGN_STOCK_H
#define HERMES_NODE_PRESIGN_STOCK_H

#include "base/clock.h"
#include "crypto/ecdsa/curve.h"
#include "protocol/use_message.h"

#include <sys/queue.h>

#define BATCH_MAX 128

struct batch {
    TAILQ_ENTRY(batch) in_stock;
    struct id id; /* its run's */
    struct epoch epoch;
    const struct curve *curve;
    unsigned leader;
    node_set signers;
    unsigned size;
    unsigned unissued; /* 0 except on the leader */
    unsigned unused;
    bool used[BATCH_MAX];
    millis made_at;
    struct buffer tags;
    struct buffer presignatures;
};

/* Starts as {0}, and then stock_init. */
struct stock {
    TAILQ_HEAD(batch_list, batch) batches; /* oldest first */
    node_set lagging;                      /* signers to do without, if possible */

    /* Demand, for the thread that refills. */
    millis wanted_until;
    unsigned recently_issued;
    unsigned slack; /* tickets to go until a refill is due */
    bool refill_due;
};

/* What a client owes this node in tickets that it took and did not use. Starts as {0}. */
struct unused_tickets {
    unsigned tickets;
    millis counted_at;
};

struct node_key;

void stock_init(struct stock *stock);
/* Wipes the batch and frees it. */
void stock_remove(struct stock *stock, struct batch *batch);
void stock_clear(struct stock *stock);

void stock_note_demand(struct stock *stock, millis now);
/* A ticket of the highest epoch whose signers include none of `avoid`, or a void one. */
struct ticket stock_issue(struct node_key *key, node_set avoid);
/* Moves the presignature out, so that it is gone before it is used. NULL if it is not there. */
const struct curve *stock_redeem(struct node_key *key, const struct ticket *ticket,
                                 struct buffer *presignature);

/* False for a client that hoards: it then gets a ticket only every 10 ms. */
bool unused_tickets_allow_more(struct unused_tickets *unused, millis now);

#endif
