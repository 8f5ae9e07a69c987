/* When a leader makes a batch, how large, and with whom. See "Stocks" in docs/protocols.md. */
#pragma once

#include "node/presign/stock.h"
#include "node/runs/run.h"

/* What one leader may have under way, over all keys. It bounds every member's memory. */
#define PRESIGN_RUNS_MAX 16
#define PRESIGN_IN_FLIGHT_MAX 512

/* Whether a leader's runs here leave room for this many more, with `tolerance` times the limits. */
bool refill_has_room(const struct node *node, unsigned leader, unsigned count, unsigned tolerance);
/* Whether a batch could be started now. If not, why, and it polls in case that has changed. */
MUST_USE bool refill_is_possible(struct node *node, const struct node_key *key, struct error *err);
/* A client waits for a ticket without these signers. */
void refill_note_shortage(struct node *node, struct node_key *key, node_set avoid);
/* Clients use the key through another leader, so this one keeps a small stock in reserve. */
void refill_note_peer_demand(struct node *node, struct node_key *key);
/* The highest epoch that enough nodes hold for a batch, or NULL. */
const struct record *refill_source(const struct node *node, const struct node_key *key);
/* How long a batch is expected to take. */
millis refill_batch_time(const struct node *node, const struct node_key *key);
/* Whether this node leads a batch for the key that has not stalled. */
bool refill_is_under_way(const struct node *node, const struct node_key *key);

void refill_batch_made(struct node *node, struct node_key *key, const struct run *run);
void refill_batch_failed(struct node *node, const struct descriptor *descriptor,
                         const struct id *run_id, const struct error *why);
/* Makes the keys due whose batches have stalled. */
void refill_find_stalls(struct node *node);
/* Starts the batches that a key in use needs, and returns what it waits for next. */
enum stock_line refill_key(struct node *node, struct node_key *key);
