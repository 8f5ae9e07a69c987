/* What may happen to a cluster. A run leaves some kinds out, so that the rest can go deep. */
#include "random_runs/storm.h"

#define KEYS_MAX 3
#define NODES_MIN 3
#define NODES_MAX 8
#define DAY 86400000

static unsigned any_node(const struct sim *sim)
{
    return rng_node(sim->roster.nodes);
}

static struct sim_key *any_key(const struct sim *sim)
{
    return sim->keys[rng_below(sim->key_count)];
}

static unsigned sometimes_below(unsigned bound)
{
    return rng_one_in(2) ? rng_below(bound) : 0;
}

static millis draw_clock_error(void)
{
    return rng_one_in(2) ? (millis)rng_between(0, 2 * DAY) - DAY : 0;
}

static void reshare(struct storm *storm)
{
    (void)sim_call_reshare(storm->sim, NULL, any_node(storm->sim));
}

static void overlap_leaders(struct storm *storm)
{
    for (unsigned left = rng_between(2, 4); left > 0; left--) {
        reshare(storm);
        sim_run(storm->sim, rng_below(2 + storm->sim->network.jitter));
    }
}

/* The operations stay in flight while later events strike. */
static void sign(struct storm *storm)
{
    const struct sim_key *key = any_key(storm->sim);
    if (rng_one_in(4))
        sim_client_cancel(storm->client, key);
    sim_client_sign(storm->client, key, rng_between(1, 3));
}

/* Clients race for a new ticket, or for one from before any number of faults. */
static void race(struct storm *storm)
{
    struct sim *sim = storm->sim;
    unsigned answers[NODE_SLOTS] = {0};
    unsigned which = rng_below(sim->key_count);
    const struct sim_key *key = sim->keys[which];
    struct ticket *old = &storm->old_tickets[which];
    if (key->family->operation != OPERATION_SIGN_ECDSA)
        return;
    if (old->signers == 0 || rng_one_in(2))
        *old = sim_ticket(sim, key, any_node(sim), 0);
    if (old->signers == 0 || rng_one_in(3))
        return;
    sim_race(sim, key, old, 2, answers);
    storm->tally[TALLY_RACES]++;
}

static void generate(struct storm *storm)
{
    if (storm->sim->key_count < KEYS_MAX)
        (void)storm_generate(storm);
}

static void start_nodes(struct storm *storm)
{
    struct sim *sim = storm->sim;
    FOR_EACH_NODE (i, sim->roster.nodes & ~sim_running(sim)) {
        sim->host[i].date_offset = draw_clock_error();
        if (!rng_one_in(4))
            (void)sim_start(sim, i);
    }
}

static void kill_node(struct storm *storm)
{
    sim_kill(storm->sim, any_node(storm->sim));
}

static void cut_power(struct storm *storm)
{
    struct sim *sim = storm->sim;
    node_set struck = rng_one_in(4) ? sim->roster.nodes : node_bit(any_node(sim));
    FOR_EACH_NODE (i, struck)
        sim_cut_power(sim, i);
}

/* A node that is down meets it while it starts. */
static void crash_at_a_write(struct storm *storm)
{
    struct sim_host *host = &storm->sim->host[any_node(storm->sim)];
    host->disk.crash_in = rng_between(1, 12);
    host->crash_cuts_power = rng_one_in(2);
}

static void fail_a_write(struct storm *storm)
{
    struct sim_disk *disk = &storm->sim->host[any_node(storm->sim)].disk;
    disk->fail_in = rng_between(1, 12);
}

static void spoil_disk(struct storm *storm)
{
    struct sim_disk *disk = &storm->sim->host[any_node(storm->sim)].disk;
    disk->failures_per_mille = rng_one_in(3) ? 1000 : rng_below(300);
}

static void spoil_network(struct storm *storm)
{
    struct sim_network *network = &storm->sim->network;
    network->drops = sometimes_below(40);
    network->duplicates = sometimes_below(60);
    network->stalls = sometimes_below(60);
    network->breaks = sometimes_below(20);
    sim_trace(storm->sim, "per mille, %u drops, %u duplicates, %u stalls and %u breaks",
              network->drops, network->duplicates, network->stalls, network->breaks);
}

static void partition(struct storm *storm)
{
    sim_partition(storm->sim, rng_subset(storm->sim->roster.nodes));
}

static void cut_one_way(struct storm *storm)
{
    unsigned from = any_node(storm->sim);
    unsigned to = any_node(storm->sim);
    sim_trace(storm->sim, "nothing gets from n%u to n%u", from, to);
    storm->sim->network.unreachable[from] |= node_bit(to);
}

static void mend(struct storm *storm)
{
    sim_partition(storm->sim, 0);
    FOR_EACH_NODE (i, ALL_NODES)
        storm->sim->host[i].disk.failures_per_mille = 0;
}

static void back_up(struct storm *storm)
{
    node_set saved = rng_subset(storm->sim->roster.nodes);
    FOR_EACH_NODE (i, saved)
        sim_disk_copy(&storm->backups[i], &storm->sim->host[i].disk);
}

/* Only as far as the invariant promises to survive it. */
static bool try_to_lose_disk(struct storm *storm, unsigned index, const struct sim_disk *backup)
{
    if (!ledger_can_spare(storm->sim, index))
        return false;
    sim_replace_disk(storm->sim, index, backup);
    storm->tally[TALLY_LOST_DISKS]++;
    return true;
}

/* The admin's command may reach any of the nodes, or none. */
static void change_roster(struct storm *storm, node_set enrolled, node_set removed)
{
    struct sim *sim = storm->sim;
    sim->admin_date_offset = draw_clock_error();
    sim_change_roster(sim, enrolled, removed);
    sim_publish(sim, sim->roster_entry,
                rng_one_in(2) ? sim->roster.nodes : rng_subset(sim->roster.nodes));
    storm->tally[TALLY_ROSTERS]++;
}

/* With link keys, such a node cannot be told from a thief, and needs a new identity. */
static void lose_disk(struct storm *storm)
{
    unsigned index = any_node(storm->sim);
    if (try_to_lose_disk(storm, index, rng_one_in(2) ? &storm->backups[index] : NULL) &&
        chain_has_link_keys(&storm->sim->chain))
        change_roster(storm, node_bit(index), 0);
}

static void add_node(struct storm *storm)
{
    node_set nodes = storm->sim->roster.nodes;
    if (set_size(nodes) < NODES_MAX)
        change_roster(storm, set_lowest(ALL_NODES & ~nodes, 1), 0);
}

static void replace_node(struct storm *storm)
{
    unsigned index = any_node(storm->sim);
    if (rng_one_in(2))
        (void)try_to_lose_disk(storm, index, NULL);
    change_roster(storm, node_bit(index), 0);
}

/* Like the dealer, it leaves every key enough nodes. The one that leaves may run on, unaware. */
static void remove_node(struct storm *storm)
{
    struct sim *sim = storm->sim;
    unsigned index = any_node(sim);
    node_set rest = sim->roster.nodes & ~node_bit(index);
    for (unsigned i = 0; i < sim->key_count; i++) {
        const struct ledger_epoch *adopted = ledger_adopted(sim, &sim->keys[i]->id);
        if (adopted != NULL && set_size(adopted->holders & rest) < adopted->record->epoch.threshold)
            return;
        const struct epoch *dealt = &sim->keys[i]->deal->epoch;
        if (dealt->scheme->needs_honest_majority &&
            set_size(rest) < scheme_nodes_to_use(dealt->scheme, dealt->threshold))
            return;
    }
    if (set_size(rest) < NODES_MIN || set_within(rest, sim->ledger.liars))
        return;
    if (rng_one_in(2))
        (void)try_to_lose_disk(storm, index, NULL);
    change_roster(storm, 0, node_bit(index));
}

static void deal(struct storm *storm)
{
    struct sim *sim = storm->sim;
    struct sim_key *key =
        sim->key_count < KEYS_MAX && rng_one_in(2) ? storm_new_key(storm) : any_key(sim);
    if (key->deleted || key->secret == NULL)
        return;
    unsigned nodes = set_size(sim->roster.nodes);
    unsigned threshold = storm_draw_threshold(sim, key);
    node_set members = sim->roster.nodes;
    while (set_size(members) > threshold + ledger_tolerance(nodes, threshold) && rng_one_in(2))
        members &= ~node_bit(rng_node(members));
    sim_deal(sim, key, threshold, members);
    storm->tally[TALLY_DEALS]++;
}

/* The first key stays, so that every run has one to recover. */
static void delete_key(struct storm *storm)
{
    struct sim *sim = storm->sim;
    struct sim_key *key = any_key(sim);
    if (key != sim->keys[0])
        sim_delete(sim, key, rng_subset(sim->roster.nodes));
}

static const struct event {
    void (*strike)(struct storm *storm);
    unsigned weight;
    bool always;
} events[] = {
    {reshare, 20, true},     {start_nodes, 20, true},      {mend, 8, true},
    {sign, 4, true},         {overlap_leaders, 15, false}, {kill_node, 3, false},
    {cut_power, 3, false},   {crash_at_a_write, 8, false}, {fail_a_write, 6, false},
    {spoil_disk, 2, false},  {spoil_network, 3, false},    {partition, 3, false},
    {cut_one_way, 3, false}, {back_up, 3, true},           {lose_disk, 4, false},
    {add_node, 1, false},    {replace_node, 2, false},     {remove_node, 2, false},
    {deal, 2, false},        {delete_key, 1, false},       {race, 4, true},
    {generate, 2, false},
};

void events_choose(struct storm *storm)
{
    for (size_t i = 0; i < COUNT_OF(events); i++)
        storm->events |= events[i].always || rng_one_in(2) ? 1U << i : 0;
    storm->sim->network.jitter = rng_below(rng_one_in(4) ? 200 : 20);
    if (storm->sim->options.seed % 5 == 4)
        storm->sim->network.latency = rng_between(25, 300);
}

static unsigned weight_of(const struct storm *storm, size_t event)
{
    return (storm->events >> event & 1) != 0 ? events[event].weight : 0;
}

void events_strike(struct storm *storm)
{
    unsigned total = 0;
    for (size_t i = 0; i < COUNT_OF(events); i++)
        total += weight_of(storm, i);
    size_t chosen = 0;
    for (unsigned draw = rng_below(total); draw >= weight_of(storm, chosen); chosen++)
        draw -= weight_of(storm, chosen);
    events[chosen].strike(storm);
}
