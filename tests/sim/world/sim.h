/*
 * A whole cluster in one thread: real nodes and real stores, on a simulated network, clock and
 * disks. Everything follows from the seed. Nothing goes wrong until a test asks for it. After
 * every step the ledger checks the disks, and the audit the presignatures.
 *
 *     struct sim *sim = sim_new(&(struct sim_options){.seed = 1, .nodes = 3});
 *     struct sim_key *key = sim_split(sim, FAMILY_RSA, 2);
 *     ok = sim_reshare(sim, key, 1, &err) && sim_signs(sim, key, ALL_NODES) && sim_ok(sim);
 *     sim_free(sim);
 *
 * sim_split and the like are in actors.h.
 */
#pragma once

#include "world/audit.h"
#include "world/disk.h"
#include "world/ledger.h"
#include "world/network.h"
#include "world/rng.h"

#include "aux-daemon/store/store.h"

#include <stdio.h>

#define SIM_KEYS_MAX 16
#define SIM_ADMINS 6
#define SIM_ISSUERS 2

struct sim_options {
    uint64_t seed;
    unsigned nodes;
    FILE *trace;                      /* may be NULL */
    const struct node_limits *limits; /* NULL for as much memory as the nodes want */
    /* May replace a node's storage callbacks, each time it starts. Their context is its store. */
    void (*adapt_storage)(struct node_storage *storage);
};

/* The machine at one index. */
struct sim_host {
    struct store store; /* first, so that a storage callback's context is also the host */
    struct sim *sim;
    unsigned index;
    char address[ADDRESS_SIZE];
    struct credentials credentials; /* its role file */
    struct sim_disk disk;
    struct disk disk_calls;
    struct node *node; /* NULL while it is down */
    millis clock_offset;
    millis date_offset; /* a node reads the date when it starts */
    millis wake_at;
    bool crash_cuts_power; /* when disk.crash_in strikes */
    struct buffer log;
    unsigned crashes;
};

struct sim {
    struct sim_options options;
    millis now;
    uint64_t steps;
    unsigned steps_this_instant;
    uint64_t digest;              /* of every message and every line of the trace */
    char failure[ERROR_TEXT_MAX]; /* the first one; empty if there is none */
    struct sim_host host[NODE_SLOTS];
    struct sim_network network;
    struct ledger ledger;
    struct audit audit;

    /* What the admin knows. */
    struct identity admin; /* the first, whose pin is the cluster's id */
    struct chain chain;
    struct identity admins[SIM_ADMINS]; /* these two are drawn for the first policy */
    struct identity issuers[SIM_ISSUERS];
    struct identity cron;
    struct roster roster;
    struct entry *roster_entry;
    uint64_t generation;
    millis admin_date_offset;
    struct sim_key *keys[SIM_KEYS_MAX];
    unsigned key_count;
};

/* Nodes 1 to options->nodes, all serving. */
struct sim *sim_new(const struct sim_options *options);
void sim_free(struct sim *sim);

/* Takes the next event, if one is due by then. Otherwise it moves the clock there and is false. */
bool sim_step(struct sim *sim, millis until);
void sim_run(struct sim *sim, millis duration);
/* Steps until the condition holds or the patience is spent. The caller tests it again. */
#define SIM_RUN_UNTIL(sim, condition, patience)                                                    \
    for (millis until_ = (sim)->now + (patience); !(condition) && sim_step(sim, until_);)          \
    continue

/* No step is taken after a failure. */
void sim_fail(struct sim *sim, const char *format, ...) PRINTF_LIKE(2, 3);
bool sim_ok(const struct sim *sim);
void sim_trace(struct sim *sim, const char *format, ...) PRINTF_LIKE(2, 3);
void sim_digest(struct sim *sim, struct span bytes);
/* Zeroed. It aborts the test if there is no memory. */
void *sim_allocate(size_t size);
/* Aborts the test with the error, for things that only a broken test can make fail. */
void sim_require(bool ok, const struct error *err);
millis sim_date(const struct sim *sim);

/* False if a fault of its disk stopped it. Any other refusal to start fails the simulation. */
bool sim_start(struct sim *sim, unsigned index);
/* Its peers see its links close. What it wrote without syncing stays in the cache. */
void sim_kill(struct sim *sim, unsigned index);
/* Its peers hear nothing, and what it had not synced may be lost. */
void sim_cut_power(struct sim *sim, unsigned index);
/* Stops the node and gives it a copy of the backup, or with NULL an empty disk. */
void sim_replace_disk(struct sim *sim, unsigned index, const struct sim_disk *backup);
node_set sim_running(const struct sim *sim);
/* Whether the node has ever logged a line that contains the text. */
bool sim_logged(const struct sim *sim, unsigned index, const char *text);
/* The node's own clock. */
millis sim_host_now(const struct sim_host *host);
