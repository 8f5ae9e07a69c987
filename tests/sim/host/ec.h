/* P-256 keys: generating one, and the steps of a client that signs with tickets. */
#ifndef HERMES_SIM_EC_H
#define HERMES_SIM_EC_H

#include "host/actors.h"

/* The admin's side of one key generation. Starts as {0}, apart from the first two. */
struct sim_keygen {
    struct sim_key *key; /* from sim_key_blank */
    unsigned threshold;
    struct sim_call *calls[NODE_SLOTS]; /* a node forgets the request when its link closes */
};

/* Tells these nodes to expect the generation. */
bool sim_keygen_announce(struct sim *sim, struct sim_keygen *keygen, node_set nodes,
                         struct error *err);
/* Has one node lead, and deals the epoch if all report the same commitments. Hangs up. */
bool sim_keygen_finish(struct sim *sim, struct sim_keygen *keygen, unsigned leader,
                       struct error *err);
/* Both steps. It does not wait for the adoption. After a failure the key is gone, and it is NULL.
 */
struct sim_key *sim_generate(struct sim *sim, unsigned threshold, unsigned leader,
                             struct error *err);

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

#endif
