/*
 * Changing the config (docs/protocols.md, "Config"). The admin keeps no state: it locks a majority
 * of the nodes, and reads the config from them.
 */
#pragma once

#include "dealer/cluster/session.h"

#define PROPOSAL_ADVICE ", or write a proposal for the others with --proposal FILE"

/* What a tombstone ends: a key or, with a pin, one of its clients. */
struct target {
    struct id key_id;
    struct id pin;
    struct key_owner owner; /* the key's */
};

/*
 * Connects, checks that the caller may sign, locks a majority and polls. An issuer and a proposer
 * take no lock. With --unsafe, one reachable node is enough.
 */
MUST_USE bool change_begin(struct cluster *cluster, const struct arguments *arguments,
                           struct error *err);
/* The part of that after connecting. */
MUST_USE bool change_enter(struct cluster *cluster, const struct arguments *arguments,
                           struct error *err);
/* Fails unless some signer is an admin or an issuer of the newest policy. */
MUST_USE bool change_check_standing(const struct cluster *cluster, struct error *err);
/* Fails unless the signers are a quorum, and hold the newest policy. `cure` may add to the advice.
 */
MUST_USE bool change_check_quorum(const struct cluster *cluster, const char *cure,
                                  struct error *err);
/* Fails if the caller is an issuer, and the key is not its own. */
MUST_USE bool change_check_owner(const struct cluster *cluster, const struct key_entry *key,
                                 struct error *err);
/* How many nodes must store a change. */
unsigned change_majority(const struct cluster *cluster, const struct arguments *arguments);
/*
 * For a new entry, higher than any that its subject has had. `subject` is NULL for a new one.
 * Without a policy it is higher than those of all subjects.
 */
uint64_t change_generation(struct cluster *cluster, const struct id *subject);
uint64_t change_roster_generation(struct cluster *cluster);

/* These sign as the quorum or the issuer. For a proposal they sign with the admins at hand. */
struct entry *change_sign_roster(struct cluster *cluster, const struct roster *roster,
                                 struct error *err);
struct entry *change_sign_key(struct cluster *cluster, const struct key_entry *key,
                              struct error *err);
struct entry *change_sign_client(struct cluster *cluster, const struct client_entry *client,
                                 const struct key_owner *owner, struct error *err);
/* Under the next generation. One admin signs a revocation. Consumes `body`. */
struct entry *change_sign_tombstone(struct cluster *cluster, const struct target *target,
                                    struct buffer *body, struct error *err);
/* Replaces *entry with a copy that the signers have signed too, up to a quorum. */
MUST_USE bool change_add_signatures(const struct cluster *cluster, struct entry **entry,
                                    struct error *err);

/* Sends the entry to every reachable node, and returns those that stored it. */
node_set change_offer(struct cluster *cluster, const struct entry *entry);
/* The same, but it fails unless `needed` of them store it. */
MUST_USE bool change_store(struct cluster *cluster, const struct entry *entry, unsigned needed,
                           struct error *err);
/* change_store with a tombstone. */
MUST_USE bool store_tombstone(struct cluster *cluster, const struct target *target, unsigned needed,
                              struct error *err);
/* A line for each of these nodes that did not store the last change. */
void change_print_absent(const struct cluster *cluster, node_set nodes);
