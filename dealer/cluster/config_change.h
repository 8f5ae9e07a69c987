/*
 * Changing the config (docs/protocols.md, "Config"). The admin keeps no state: it locks a majority
 * of the nodes, and reads the config from them.
 */
#pragma once

#include "dealer/cluster/session.h"

/* Connects, locks a majority and polls. With --unsafe, one reachable node is enough. */
MUST_USE bool change_begin(struct cluster *cluster, const struct arguments *arguments,
                           struct error *err);
/* How many nodes must store a change. */
unsigned change_majority(const struct cluster *cluster, const struct arguments *arguments);
/* Higher than any that the survey has, or that this command has used. */
uint64_t change_generation(struct cluster *cluster);

struct entry *change_sign_roster(struct cluster *cluster, const struct roster *roster,
                                 struct error *err);
struct entry *change_sign_key(struct cluster *cluster, const struct key_entry *key,
                              struct error *err);
struct entry *change_sign_client(struct cluster *cluster, const struct client_entry *client,
                                 struct error *err);
/* Under the next generation. Consumes `body`. */
struct entry *change_sign_tombstone(struct cluster *cluster, const struct id *subject,
                                    struct buffer *body, struct error *err);

/* Sends the entry to every reachable node, and returns those that stored it. */
node_set change_offer(struct cluster *cluster, const struct entry *entry);
/* The same, but it fails unless `needed` of them store it. */
MUST_USE bool change_store(struct cluster *cluster, const struct entry *entry, unsigned needed,
                           struct error *err);
/* change_store with a tombstone. */
MUST_USE bool store_tombstone(struct cluster *cluster, const struct id *subject, unsigned needed,
                              struct error *err);
/* A line for each of these nodes that did not store the last change. */
void change_print_absent(const struct cluster *cluster, node_set nodes);
