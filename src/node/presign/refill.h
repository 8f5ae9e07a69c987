/* A node as the leader of its own batches: when to make one, how large, and with whom. */
#ifndef HERMES_NODE_PRESIGN_REFILL_H
#define HERMES_NODE_PRESIGN_REFILL_H

#include "base/clock.h"
#include "base/error.h"
#include "base/node_set.h"
#include "protocol/run_message.h"

/* For each key. Starts as {0}. */
struct supply {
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
struct key;
struct run;
struct record;

/* Whether a batch could be started now. If not, why, and it polls in case that has changed. */
MUST_USE bool supply_is_possible(struct node *node, const struct key *key, struct error *err);
/* A client waits for a ticket without these signers. */
void supply_note_shortage(struct node *node, struct key *key, node_set avoid);
/* Clients use the key through another leader, so this one keeps a small stock in reserve. */
void supply_note_peer_demand(struct node *node, struct key *key);
/* Adopting an epoch ends the old stock, so for a key in use it waits briefly for a new one. */
bool supply_delays_adoption(struct node *node, const struct key *key, const struct record *record);

void supply_batch_made(struct node *node, struct key *key, const struct run *run);
void supply_batch_failed(struct node *node, const struct descriptor *descriptor,
                         const struct id *run_id, const struct error *why);
void supply_tick(struct node *node);

#endif
