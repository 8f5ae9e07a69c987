/*
 * A key's presignatures on one node, which live only in memory. Workers issue and redeem tickets
 * while the keyring is locked. Only the node's thread adds and removes batches, also under the
 * lock. See "Tickets" and "Stocks" in docs/protocols.md.
 */
#pragma once

#include "node/state.h"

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

/* What a leader remembers between batches. Only refill.c and the eviction of batches use it. */
struct refill {
    node_set members; /* the sets last chosen, which are kept while they work */
    node_set signers;
    node_set holders;     /* those there were to choose from */
    node_set unexplained; /* members of the last batch that failed a check, and of none since */
    bool may_probe;       /* those have changed since a batch last tried one of them */
    unsigned failures;
    millis retry_at;
    millis batch_time;
    millis demand_halved_at;
    millis peers_want_until;
    node_set avoid; /* the signers that the last waiting client could not use */
    millis avoid_until;
};

/* An EC key's `signer_state`. */
struct stock {
    TAILQ_HEAD(batch_list, batch) batches; /* oldest first */
    node_set lagging;                      /* signers to do without, if possible */

    /* Demand, for the thread that refills. */
    millis wanted_until;
    unsigned recently_issued;
    unsigned slack; /* tickets to go until a refill is due */
    bool refill_due;

    struct refill refill; /* for the node's thread alone */
};

/* NULL for a key whose type has no presignatures. */
static inline struct stock *stock_of(const struct node_key *key)
{
    return key->entry.scheme->family == FAMILY_EC ? key->signer_state : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is being declared. The body may remove it. */
#define FOR_EACH_BATCH(each, stock)                                                                \
    for (struct batch *each = TAILQ_FIRST(&(stock)->batches), *next_ = NULL;                       \
         each != NULL && (next_ = TAILQ_NEXT(each, in_stock), true); each = next_)
/* NOLINTEND(bugprone-macro-parentheses) */

void *stock_new(void);
void stock_free(void *state);
/* The tickets that this node can still issue. */
unsigned stock_count_tickets(const struct node_key *key);

void stock_note_demand(struct stock *stock, millis now);
/* A ticket of the highest epoch whose signers include none of `avoid`, or a void one. */
struct ticket stock_issue(struct node_key *key, node_set avoid);
/* Moves the presignature out, so that it is gone before it is used. NULL if it is not there. */
const struct curve *stock_redeem(struct node_key *key, const struct ticket *ticket,
                                 struct buffer *presignature);

/* Takes the batch over. It may push out older ones of the same leader. */
void batch_store(struct node *node, struct node_key *key, struct batch *batch);
/* Drops the batches that are used up, too old, or of an epoch below the adopted one. */
void batches_expire(struct node *node, struct node_key *key);
/*
 * Drops the batches that `witness` signs with any of `lost`. If this node is the witness, its next
 * hints tell the other signers, or a leader would go on issuing tickets that cannot work.
 */
void batches_drop_lost(struct node *node, unsigned witness, node_set lost);

/* False for a client with too many unused tickets. It then gets one every 10 ms. */
bool unused_tickets_allow_more(struct unused_tickets *unused, millis now);
