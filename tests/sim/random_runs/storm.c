#include "random_runs/storm.h"

#include "world/keygen.h"
#include "world/policy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define EVENTS_MIN 30
#define EVENTS_MAX 120
/* Curves cannot be made small, so a run with EC keys costs several others. */
#define CURVE_SEED_PERIOD 11
#define EC_NODES_MIN 3
/* Link keys are not small either. This shares no factor with the other periods. */
#define LINK_KEYS_SEED_PERIOD 7

const char *const tally_names[TALLY_COUNT] = {
    [TALLY_STEPS] = "steps",
    [TALLY_ADOPTIONS] = "epochs adopted",
    [TALLY_HEALS] = "heals",
    [TALLY_CRASHES] = "crashes at a write",
    [TALLY_FAILED_WRITES] = "failed writes",
    [TALLY_LOST_DISKS] = "disks wiped or restored",
    [TALLY_ROSTERS] = "roster changes",
    [TALLY_DEALS] = "deals among faults",
    [TALLY_FALSE_REPORTS] = "false reports",
    [TALLY_EQUIVOCATIONS] = "equivocations",
    [TALLY_SIGNATURES] = "signatures among faults",
    [TALLY_SHARED_SENDS] = "requests beside another on a link",
    [TALLY_GENERATED] = "keys generated",
    [TALLY_REDEEMED] = "answers to tickets",
    [TALLY_RACES] = "races for a ticket",
    [TALLY_CHEATS_CAUGHT] = "cheats caught in presigning",
    [TALLY_UNAIDED] = "keys that recovered unaided",
    [TALLY_PERMITTED] = "keys that needed a limit lifted",
    [TALLY_DEALT_AGAIN] = "keys that needed a deal",
    [TALLY_LINK_KEYS] = "runs with a policy and link keys",
};

/* Small clusters have the thinnest margins and cost the least. */
static const unsigned cluster_sizes[] = {2, 3, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 6, 7};

static enum key_family main_family(const struct storm *storm)
{
    bool is_too_small =
        storm->curve_family == FAMILY_EC && set_size(storm->sim->roster.nodes) < EC_NODES_MIN;
    return is_too_small ? FAMILY_RSA : storm->curve_family;
}

struct sim_key *storm_new_key(struct storm *storm)
{
    enum key_family family = main_family(storm);
    return sim_key_new(storm->sim, family == FAMILY_RSA || rng_below(3) == 0 ? FAMILY_RSA : family);
}

struct sim_key *storm_generate(struct storm *storm)
{
    struct error err;
    enum key_family family = main_family(storm);
    node_set nodes = storm->sim->roster.nodes;
    if (family == FAMILY_RSA)
        return NULL;
    unsigned threshold =
        rng_between(2, family == FAMILY_EC ? (set_size(nodes) + 1) / 2 : set_size(nodes));
    struct sim_key *key = sim_generate(storm->sim, family, threshold, rng_node(nodes), &err);
    storm->tally[TALLY_GENERATED] += key != NULL;
    return key;
}

unsigned storm_draw_threshold(const struct sim *sim, const struct sim_key *key)
{
    struct error err;
    unsigned nodes = set_size(sim->roster.nodes);
    unsigned threshold = rng_between(2, rng_one_in(2) ? nodes : nodes / 2 + 1);
    while (threshold > 2 && scheme_choose(&key->public_key, nodes, threshold, &err) == NULL)
        threshold--;
    return threshold;
}

/* Returns how many liars the key can stand. */
static unsigned deal_first_key(struct storm *storm)
{
    struct sim *sim = storm->sim;
    struct sim_key *key = rng_one_in(2) ? storm_generate(storm) : NULL;
    if (key == NULL) {
        key = sim_key_new(sim, main_family(storm));
        sim_deal(sim, key, storm_draw_threshold(sim, key), sim->roster.nodes);
    }
    if (!sim_converges(sim, key, sim->roster.nodes))
        sim_fail(sim, "the nodes do not adopt the first deal");
    return ledger_tolerance(set_size(sim->roster.nodes), key->deal->epoch.threshold);
}

static node_set draw_liars(const struct sim *sim, unsigned most)
{
    node_set liars = 0;
    for (unsigned left = rng_below(most + 1); left > 0; left--)
        liars |= node_bit(rng_node(sim->roster.nodes & ~liars));
    return liars;
}

/* Most pauses end in the middle of a reshare. A few outlast every time-out. */
static millis draw_pause(const struct sim *sim)
{
    if (rng_one_in(40))
        return rng_below(15000);
    return rng_below(rng_one_in(5) ? 2500 : 20 + 8 * sim->network.jitter);
}

static uint64_t count_lines(const struct buffer *log, const char *text)
{
    uint64_t count = 0;
    for (size_t at = 0; at < log->len; at += strlen((const char *)log->data + at) + 1)
        count += strstr((const char *)log->data + at, text) != NULL;
    return count;
}

static void take_tally(const struct sim *sim, uint64_t tally[static TALLY_COUNT])
{
    tally[TALLY_STEPS] = sim->steps;
    tally[TALLY_REDEEMED] = sim->audit.answers;
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL; at = at->older)
        tally[TALLY_ADOPTIONS] += at->adopted;
    FOR_EACH_NODE (i, ALL_NODES) {
        tally[TALLY_HEALS] += count_lines(&sim->host[i].log, "healed epoch");
        tally[TALLY_CHEATS_CAUGHT] += count_lines(&sim->host[i].log, "aborted: a member cheated");
        tally[TALLY_CRASHES] += sim->host[i].crashes;
        tally[TALLY_FAILED_WRITES] += sim->host[i].disk.failures;
    }
}

static void trace_disks(struct sim *sim)
{
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL; at = at->older) {
        char id[ID_HEX_SIZE];
        id_to_hex(&at->record->epoch.id, id);
        if ((at->holders | at->adopters) != 0)
            sim_trace(sim, "epoch %" PRIu64 " of %s, %.8s: held by %#x, adopted by %#x",
                      at->record->epoch.number, at->record->key.name, id, at->holders,
                      at->adopters);
    }
    FOR_EACH_NODE (i, ALL_NODES) {
        for (unsigned n = 0; n < sim->host[i].disk.count; n++)
            sim_trace(sim, "n%u has %s", i, sim->host[i].disk.names[n].text);
    }
}

struct outcome storm_run(uint64_t seed, enum weakness weakness, FILE *trace)
{
    struct outcome outcome = {0};
    struct storm *storm = sim_allocate(sizeof(*storm));
    weakness_set(weakness);
    struct sim *sim = sim_new(&(struct sim_options){
        .seed = seed,
        .nodes = cluster_sizes[seed % COUNT_OF(cluster_sizes)],
        .trace = trace,
        .adapt_storage = weakness_adapt_storage,
    });
    storm->sim = sim;
    storm->curve_family = seed % CURVE_SEED_PERIOD == 1   ? FAMILY_EC
                          : seed % CURVE_SEED_PERIOD == 6 ? FAMILY_ED25519
                                                          : FAMILY_RSA;
    storm->tally = outcome.tally;
    if (seed % LINK_KEYS_SEED_PERIOD == 2) {
        sim_set_policy(sim, (struct sim_policy){.admins = 0xe, .quorum = 2, .link_keys = true},
                       sim->roster.nodes);
        outcome.tally[TALLY_LINK_KEYS]++;
    }
    liar_install(storm, draw_liars(sim, deal_first_key(storm)));
    storm->client = sim_client_new(sim, COMBINER_DEFAULTS);
    events_choose(storm);
    for (unsigned left = rng_between(EVENTS_MIN, EVENTS_MAX); left > 0 && sim_ok(sim); left--) {
        events_strike(storm);
        sim_client_run(storm->client, draw_pause(sim));
    }
    sim_client_finish(storm->client);
    outcome.tally[TALLY_SIGNATURES] = storm->client->signatures;
    outcome.tally[TALLY_SHARED_SENDS] = storm->client->shared_sends;
    if (sim_ok(sim))
        recovery_check(storm);
    if (!sim_ok(sim))
        trace_disks(sim);

    take_tally(sim, outcome.tally);
    memcpy(outcome.failure, sim->failure, sizeof(outcome.failure));
    outcome.digest = sim->digest;
    FOR_EACH_NODE (i, ALL_NODES)
        sim_disk_clear(&storm->backups[i]);
    sim_client_free(storm->client);
    free(storm);
    sim_free(sim);
    weakness_set(WEAKNESS_NONE);
    return outcome;
}
