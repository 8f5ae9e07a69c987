/* The admin, cron and the clients of a simulated cluster. Those that wait run the simulation. */
#pragma once

#include "world/sim.h"

#include "protocol/use_message.h"

/* Longer than a leader's three attempts. */
#define SIM_PATIENCE 60000
#define SIM_ANSWER_PATIENCE 5000

struct sim_key {
    struct id id;
    char name[NAME_SIZE];
    const struct sim_family *family;
    EVP_PKEY *secret; /* NULL if the nodes generated it */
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
    enum operation operation; /* by which it signs */
    enum group_id group;      /* in which the nodes generate such keys, if they can */
};

extern const struct sim_family sim_family_rsa;
extern const struct sim_family sim_family_ec;
extern const struct sim_family sim_family_ed25519;

/* For a family's `generate`. */
EVP_PKEY *sim_key_from_params(const char *type, OSSL_PARAM *params);

/* A new key that no node knows yet. The simulation owns it. */
struct sim_key *sim_key_new(struct sim *sim, enum key_family family);
/* The same with only an id, a name and a client. */
struct sim_key *sim_key_blank(struct sim *sim, enum key_family family);
void sim_key_free(struct sim_key *key);
/* Sends the members their shares under a new key generation, and takes no step. */
void sim_deal(struct sim *sim, struct sim_key *key, unsigned threshold, node_set members);
/* The same for shares that exist already. A node that gets an empty one uses what it generated. */
void sim_send_deal(struct sim *sim, struct sim_key *key, const struct scheme *scheme,
                   const struct sharing *sharing, struct buffer shares[static NODE_SLOTS]);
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

/* Cron asks the leader to reshare the key, or every key if it is NULL. Takes no step. */
struct sim_call *sim_call_reshare(struct sim *sim, const struct sim_key *key, unsigned leader);
bool sim_await_verdict(struct sim *sim, struct sim_call *call, struct error *err);
/* Both, and hangs up. */
bool sim_reshare(struct sim *sim, const struct sim_key *key, unsigned leader, struct error *err);
/* Whether a new process with the key's file gets a signature, when only these nodes let it in. */
bool sim_signs(struct sim *sim, const struct sim_key *key, node_set nodes);
/* Takes no step. */
struct sim_call *sim_call_use(struct sim *sim, const struct id *pin, unsigned node,
                              const struct use_request *use);
/* Waits for the calls and hangs up. A node that refuses or is silent leaves its reply empty. */
void sim_collect(struct sim *sim, struct sim_call *const calls[static NODE_SLOTS], node_set nodes,
                 struct use_reply replies[static NODE_SLOTS]);
/* Both, as the key's client. */
void sim_ask(struct sim *sim, const struct sim_key *key, const struct use_request *use,
             node_set nodes, struct use_reply replies[static NODE_SLOTS]);

/* The node's own view of the key. NULL if it is down or does not know the key. */
struct node_key *sim_node_key(const struct sim *sim, unsigned index, const struct sim_key *key);
/* Whether all these nodes have adopted the highest adopted epoch, and hold it and no other. */
bool sim_converged(const struct sim *sim, const struct sim_key *key, node_set nodes);
/* The same after waiting for it. */
bool sim_converges(struct sim *sim, const struct sim_key *key, node_set nodes);
