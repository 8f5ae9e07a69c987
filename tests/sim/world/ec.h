/* Single ECDSA requests, for tests that look at tickets. */
#pragma once

#include "world/actors.h"

/* A request to sign the digest, as yet with no ticket. */
struct use_request sim_ecdsa_request(const struct sim *sim, const struct sim_key *key,
                                     struct span digest);
/* Asks once. The ticket is void if the node has none to give. */
struct ticket sim_ticket(struct sim *sim, const struct sim_key *key, unsigned leader,
                         node_set avoid);
/* Whether the signers' answers for a new digest make a valid signature. */
bool sim_redeem(struct sim *sim, const struct sim_key *key, const struct ticket *ticket);
/* Sends each node the ticket with this many different digests, in any order, and counts answers. */
void sim_race(struct sim *sim, const struct sim_key *key, const struct ticket *ticket,
              unsigned racers, unsigned answers[static NODE_SLOTS]);
