/*
 * One seeded run. The seed picks a cluster, its keys and its liars, and then a series of faults and
 * admin commands. The ledger checks the disks throughout. Once the faults end, the cluster must
 * sign, reshare and tidy up.
 */
#pragma once

#include "random_runs/weakness.h"
#include "world/client.h"
#include "world/ec.h"

/* What runs have got as far as doing, which shows that they test something. */
enum tally {
    TALLY_STEPS,
    TALLY_ADOPTIONS,
    TALLY_HEALS,
    TALLY_CRASHES,
    TALLY_FAILED_WRITES,
    TALLY_LOST_DISKS,
    TALLY_ROSTERS,
    TALLY_DEALS,
    TALLY_FALSE_REPORTS,
    TALLY_EQUIVOCATIONS,
    TALLY_SIGNATURES,
    TALLY_SHARED_SENDS,
    TALLY_GENERATED,
    TALLY_REDEEMED,
    TALLY_RACES,
    TALLY_CHEATS_CAUGHT,
    TALLY_UNAIDED,
    TALLY_PERMITTED,
    TALLY_DEALT_AGAIN,
    TALLY_LINK_KEYS,
    TALLY_COUNT
};

extern const char *const tally_names[TALLY_COUNT];

struct outcome {
    char failure[ERROR_TEXT_MAX]; /* empty if the run passed */
    uint64_t digest;
    uint64_t tally[TALLY_COUNT];
};

/* `trace` may be NULL. */
struct outcome storm_run(uint64_t seed, enum weakness weakness, FILE *trace);

/* The rest is for this folder. */
struct storm {
    struct sim *sim;
    struct sim_client *client; /* lives through the whole run */
    uint64_t *tally;
    unsigned events;              /* a bit for each kind that this run uses */
    unsigned lies;                /* likewise */
    enum key_family curve_family; /* of most of its keys, or RSA if all are RSA keys */
    struct ticket old_tickets[SIM_KEYS_MAX];
    struct sim_disk backups[NODE_SLOTS];
};

struct sim_key *storm_new_key(struct storm *storm);
/* NULL if the run has no EC keys, or if the generation fails. */
struct sim_key *storm_generate(struct storm *storm);
/* One that the key's family allows on the present roster. */
unsigned storm_draw_threshold(const struct sim *sim, const struct sim_key *key);

void events_choose(struct storm *storm);
void events_strike(struct storm *storm);
void liar_install(struct storm *storm, node_set liars);
void recovery_check(struct storm *storm);
