/*
 * A process that holds key files and runs the real combiner. All its keys and operations share one
 * link to each node. It runs only inside sim_client_run and sim_client_finish. A result that
 * OpenSSL does not verify fails the simulation.
 */
#pragma once

#include "world/actors.h"

#include "combiner/core.h"

#define SIM_OPERATIONS_MAX 8
#define SIM_DIGEST_LEN 16

struct sim_key_file {
    const struct sim_key *key; /* NULL until it is first used */
    struct combiner_key loaded;
    struct sim_operation {
        struct key_operation *op; /* NULL if the slot is free */
        uint8_t digest[SIM_DIGEST_LEN];
    } slot[SIM_OPERATIONS_MAX];
};

/* The simulator has no TLS to attach to, so this is one connection for each key file. */
struct sim_client_link {
    bool is_refused;
    struct sim_call *call[SIM_KEYS_MAX];
    size_t read[SIM_KEYS_MAX]; /* how many bytes of each call's replies */
};

struct sim_client {
    struct sim *sim;
    struct node_health health;
    struct link_set links;
    struct sim_client_link link[NODE_SLOTS];
    struct sim_key_file file[SIM_KEYS_MAX];
    node_set resolving;

    /* Faults, for new links. */
    node_set refusing;
    node_set silent;
    node_set released; /* it takes them for nodes that know no policies */

    bool checks_all;         /* new operations test every node, as the dealer's do */
    struct node_check check; /* of the last such one */

    unsigned in_flight;
    unsigned signatures;
    unsigned dials;
    unsigned shared_sends; /* on a link where another operation's request was still out */
    struct error err;      /* of the last operation that failed */
};

/* It knows the admins' present policy and roster. */
struct sim_client *sim_client_new(struct sim *sim, struct combiner_options options);
/* Cancels what is in flight. */
void sim_client_free(struct sim_client *client);
/* On first use, it is loaded as the dealer would write it then. */
struct sim_key_file *sim_client_key_file(struct sim_client *client, const struct sim_key *key);
/* Begins up to `count` signatures, as far as the key has free slots. Takes no step. */
void sim_client_sign(struct sim_client *client, const struct sim_key *key, unsigned count);
/* Cancels one of the key's operations, if it has any. */
void sim_client_cancel(struct sim_client *client, const struct sim_key *key);
/* Gives the core all that has arrived. Takes no step. False if there was nothing. */
bool sim_client_read(struct sim_client *client);
/* Like sim_run. */
void sim_client_run(struct sim_client *client, millis duration);
/* Runs until nothing is in flight. If that takes longer than the time-out, the simulation fails. */
void sim_client_finish(struct sim_client *client);
/* Makes `count` signatures at once, and returns whether all succeeded. */
bool sim_client_signs(struct sim_client *client, const struct sim_key *key, unsigned count);
