/* A node as the leader of its own batches: when to make one, how large, and with whom. */
#ifndef HERMES_NODE_PRESIGN_REFILL_H
#define HERMES_NODE_PRESIGN_REFILL_H

#include "base/clock.h"
#include "base/error.h"
#include "base/node_set.h"
#include "protocol/run_message.h"

/* For each key. Starts as {0}. */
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

struct node;
struct node_key;
struct run;
struct record;

/* Whether a batch could be started now. If not, why, and it polls in case that has changed. */
MUST_USE bool refill_is_possible(struct node *node, const struct node_key *key, struct error *err);
/* A client waits for a ticket without these signers. */
void refill_note_shortage(struct node *node, struct node_key *key, node_set avoid);
/* Clients use the key through another leader, so this one keeps a small stock in reserve. */
void refill_note_peer_demand(struct node *node, struct node_key *key);
/* Adopting an epoch ends the old stock, so for a key in use it waits briefly for a new one. */
bool refill_delays_adoption(struct node *node, const struct node_key *key,
                            const struct record *record);

void refill_batch_made(struct node *node, struct node_key *key, const struct run *run);
void refill_batch_failed(struct node *node, const struct descriptor *descriptor,
                         const struct id *run_id, const struct error *why);
void refill_tick(struct node *node);

#endif
