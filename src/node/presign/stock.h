/*
 * A key's presignatures on one node, which rest encrypted in ordinary memory. Workers issue and
 * redeem tickets while the keyring is locked. Only the node's thread adds and removes batches, also
 * under the lock. See "Tickets" and "Stocks" in docs/protocols.md.
 */
#pragma once

#include "base/table.h"
#include "node/state.h"

#define BATCH_MAX 128

/* For this long after its last use, a key's stock is kept up. */
#define DEMAND_PERIOD 120000

/* In secret memory, so that whoever can write ordinary memory cannot get a second answer. */
struct batch_secret {
    uint8_t key[IDLE_KEY_LEN];
    uint8_t used[BATCH_MAX / 8];
};

/* What that takes of the secret heap. */
#define BATCH_SECRET_BYTES 64

struct batch {
    struct id id; /* its run's */
    TAILQ_ENTRY(batch) in_stock;
    TAILQ_ENTRY(batch) of_leader;
    TAILQ_ENTRY(batch) in_holding;
    TAILQ_ENTRY(batch) in_ready; /* while it has tickets to issue */
    TAILQ_ENTRY(batch) in_used;  /* in its holding's `opened`, and then in its stock's `spent` */
    struct stock *stock;
    struct epoch epoch;
    const struct curve *curve;
    unsigned leader;
    node_set signers;
    unsigned size;
    unsigned unissued; /* 0 except on the leader */
    unsigned unused;
    millis made_at;
    struct batch_secret *secret;
    uint8_t rows[]; /* for each position, a tag and an encrypted presignature */
};

TAILQ_HEAD(batch_list, batch);

/* One leader's batches for one key. It ends with the last of them. */
struct holding {
    struct batch_list batches; /* oldest first */
    struct batch_list opened;  /* partly used, in the order of their first use */
    unsigned count;
    unsigned opened_count;
    TAILQ_ENTRY(holding) in_rank;
    unsigned unused;
    struct epoch highest;
    unsigned unused_in_highest;
};

/* What a leader remembers between batches. It is for the node's thread alone. */
struct refill {
    node_set members; /* the sets last chosen, which are kept while they work */
    node_set signers;
    node_set holders;        /* those there were to choose from */
    node_set unexplained;    /* members of the last batch that failed a check, and of none since */
    bool may_probe;          /* those have changed since a batch last tried one of them */
    uint64_t unexplained_in; /* the generation of the roster then */
    unsigned failures;
    millis retry_at;
    millis batch_time;
    millis demand_halved_at;
    unsigned waiting; /* clients in the ticket queue */
    node_set avoid;   /* the signers that the last waiting client could not use */
    millis avoid_until;

    struct id epoch_id; /* of the epoch that is being stocked */
    millis epoch_since;
    unsigned wanted;     /* apart from the reserve */
    millis switched_at;  /* when that epoch's stock could first carry the demand, or 0 */
    millis restocked_at; /* when the other leaders' could too, or 0 */
    struct id kept_id;   /* of the adopted epoch when adoption was last delayed */
    millis kept_since;   /* the staging of the first epoch that waited to replace it */
    double reserve;
    millis reserve_at;
};

/* An EC key's `signer_state`. */
struct stock {
    /* Unused tickets can keep thousands of batches alive, so no request may walk them all. */
    struct batch_list batches; /* oldest first */
    struct table by_id;
    struct batch_list ready; /* those with tickets to issue, oldest first */
    struct batch_list spent;
    struct holding *of_leader[NODE_SLOTS];
    struct epoch lowest; /* no batch has a lower one */

    struct stock_index *index;
    struct node_key *key;
    enum stock_line line;
    TAILQ_ENTRY(stock) in_line;
    bool is_in_use;
    TAILQ_ENTRY(stock) in_use;

    /* Demand, for the thread that refills. */
    millis in_use_until; /* here or at a peer */
    millis wanted_until; /* here */
    unsigned recently_issued;
    unsigned issued_in_epoch;
    unsigned slack;      /* tickets to go until a refill is due */
    struct demand drain; /* the tickets that this leader would issue with one node down */
    millis review_at;    /* a use after this has the reserve sized again */

    struct refill refill;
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
#define FOR_EACH_READY_BATCH(each, stock)                                                          \
    for (struct batch *each = TAILQ_FIRST(&(stock)->ready); each != NULL;                          \
         each = TAILQ_NEXT(each, in_ready))
/* NOLINTEND(bugprone-macro-parentheses) */

void *stock_new(struct keyring *ring, struct node_key *key);
void stock_free(void *state);

/* From here to stock_redeem, call them with the keyring locked. */

/* The tickets that this node can still issue. */
unsigned stock_count_tickets(const struct node_key *key);
/* Moves it to the end of the line, unless it is in that line already. */
void stock_line_up(struct stock *stock, enum stock_line line);
/* Clients use the key, here or through another leader. True if it was idle. */
bool stock_keep_up(struct stock *stock, millis now);
/* It gets no refill until its next use. */
void stock_let_idle(struct stock *stock);
/*
 * A ticket of the highest epoch whose other signers include none of `avoid`, or a void one. The
 * leader signs with all its tickets, and a client with no better choice asks one that it avoids.
 */
struct ticket stock_issue(struct node_key *key, node_set avoid);
/* Moves the presignature out, so that it is gone before it is used. NULL if it is not there. */
const struct curve *stock_redeem(struct node_key *key, const struct ticket *ticket,
                                 struct buffer *presignature);

/* Copies the fields of `header`, and encrypts the presignatures. NULL on failure. */
struct batch *batch_new(const struct batch *header, struct span tags, struct span presignatures);
/* The encrypted presignature, which follows its tag. */
uint8_t *batch_ciphertext(struct batch *batch, size_t position);
/*
 * Takes the batch over. It may push out older ones of the same leader. If the key has a batch with
 * that id, or there is no memory, it frees the batch and fails.
 */
MUST_USE bool batch_store(struct node *node, struct node_key *key, struct batch *batch,
                          struct error *err);
/* How long this node keeps that leader's batches. */
millis batch_life(const struct node *node, unsigned leader);
millis batch_end(const struct node *node, const struct batch *batch);
/* Drops the key's batches that are used up, or of an epoch below the adopted one. */
void batches_drop_spent(struct node *node, struct node_key *key);
void batches_drop_old(struct node *node);
/*
 * Drops the batches that `witness` signs with any of `lost`. If this node is the witness, its next
 * hints tell the other signers, or a leader would go on issuing tickets that cannot work.
 */
void batches_drop_lost(struct node *node, unsigned witness, node_set lost);

/* False for a client with too many unused tickets. It then gets one every 10 ms. */
bool unused_tickets_allow_more(struct unused_tickets *unused, millis now);
