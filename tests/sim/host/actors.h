/* The admin, cron and the clients of a simulated cluster. Those that wait run the simulation. */
#ifndef HERMES_SIM_ACTORS_H
#define HERMES_SIM_ACTORS_H

#include "host/sim.h"

/* Longer than a leader's three attempts. */
#define SIM_PATIENCE 60000

struct sim_key {
    struct id id;
    char name[NAME_SIZE];
    const struct sim_family *family;
    EVP_PKEY *secret;
    struct buffer encoded;
    struct public_key public_key;
    struct id client; /* the pin of a key file that may sign */
    struct entry *client_entry;
    struct record *deal; /* the last one, finished or not */
    bool deleted;
};

/* All that the simulator knows about a kind of key, beyond its schemes. */
struct sim_family {
    /* A small key that follows from the seed. */
    EVP_PKEY *(*generate)(void);
    /* Whether the key's client gets a valid signature out of these nodes. */
    bool (*signs)(struct sim *sim, const struct sim_key *key, node_set nodes);
};

extern const struct sim_family sim_family_rsa;

/* A new key that no node knows yet. The simulation owns it. */
struct sim_key *sim_key_new(struct sim *sim, enum key_family family);
void sim_key_free(struct sim_key *key);
/* Sends the members their shares under a new key generation, and takes no step. */
void sim_deal(struct sim *sim, struct sim_key *key, unsigned threshold, node_set members);
/* A new key, dealt to the running nodes. Unless all adopt it, the simulation fails. */
struct sim_key *sim_split(struct sim *sim, enum key_family family, unsigned threshold);
/* Sends the nodes a config entry, and takes no step. */
void sim_publish(struct sim *sim, const struct entry *entry, node_set nodes);
/* Sends the nodes the key's tombstone, and takes no step. */
void sim_delete(struct sim *sim, struct sim_key *key, node_set nodes);
/*
 * Signs sim->roster anew, without `removed`. Each of `enrolled` is stopped and gets a new pin and
 * role file, but keeps its disk. No node knows until sim_publish, or until an enrolled one starts.
 */
void sim_change_roster(struct sim *sim, node_set enrolled, node_set removed);
/* Lifts the limit on staged epochs once, and perhaps the one on healing. Takes no step. */
void sim_permit(struct sim *sim, const struct sim_key *key, bool unsafe);

/* Cron asks the leader and waits for its verdict. */
bool sim_reshare(struct sim *sim, const struct sim_key *key, unsigned leader, struct error *err);
bool sim_signs(struct sim *sim, const struct sim_key *key, node_set nodes);

/* The node's own view of the key. NULL if it is down or does not know the key. */
struct key *sim_node_key(const struct sim *sim, unsigned index, const struct sim_key *key);
/* Whether all these nodes have adopted the highest adopted epoch, and hold it and no other. */
bool sim_converged(const struct sim *sim, const struct sim_key *key, node_set nodes);

#endif
