/* Generating a P-256 key. */
#pragma once

#include "world/actors.h"

/* The admin's side of one key generation. Starts as {0}, apart from the first two. */
struct sim_keygen {
    struct sim_key *key; /* from sim_key_blank */
    unsigned threshold;
    struct sim_call *calls[NODE_SLOTS]; /* a node forgets the request when its link closes */
};

/* Tells these nodes to expect the generation. */
bool sim_keygen_announce(struct sim *sim, struct sim_keygen *keygen, node_set nodes,
                         struct error *err);
/*
 * Announces it to all, has one node lead, and deals the epoch if all report the same commitments.
 * It does not wait for the adoption. After a failure the key is gone, and it is NULL.
 */
struct sim_key *sim_generate(struct sim *sim, enum key_family family, unsigned threshold,
                             unsigned leader, struct error *err);
