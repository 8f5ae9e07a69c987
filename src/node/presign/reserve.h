/*
 * The larger stock of a key with no spare node, which must sign while one node reboots. See
 * "Stocks" in docs/protocols.md.
 */
#pragma once

#include "node/presign/stock.h"

#define RESERVE_SECONDS_DEFAULT 80
#define RESERVE_SECONDS_MAX 600
#define RESERVE_DEFAULT 8192
#define RESERVE_MAX 100000

/* Version 0.1.0 keeps only 32 batches of a key for each leader. */
void reserve_note_version(struct node *node, unsigned peer, bool speaks_v2);
/* Adds the time left of each key in use to a reply to MESSAGE_HISTORY. */
void put_stock_notes(struct node *node, struct inbound_request *call);

/* Call the rest with the keyring locked. */

/* Counts a request. True if the node's thread should look at the reserve soon. */
bool reserve_note_use(struct stock *stock, bool has_redeemed, bool has_issued, millis now);
/* Moves the reserve towards what the demand calls for, and returns it. */
unsigned reserve_review(const struct node *node, struct stock *stock, bool is_new_epoch);
/* How long this leader's tickets last with a node down. -1 without demand, or with a spare node. */
millis reserve_time_left(const struct node_key *key, millis now);
