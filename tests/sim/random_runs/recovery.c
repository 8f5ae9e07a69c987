/*
 * After the faults, every key must sign and reshare, and only its last epoch may stay on disk. The
 * admin helps only where the disks show one of the cases that are documented to need it.
 */
#include "random_runs/storm.h"

#include "node/epochs/lifecycle.h"

/* Long enough for every run, link and pass from before to time out. */
#define CALM_PERIOD 30000
#define RESHARES_TO_TIDY 4
/* One way. From an empty stock and with no links, a signature can take ten round trips. */
#define LATENCY_FOR_DEFAULT_TIMEOUT 150

static void end_faults(struct sim *sim)
{
    struct sim_network *network = &sim->network;
    sim_trace(sim, "the faults end");
    sim_partition(sim, 0);
    network->tamper = NULL;
    network->drops = network->duplicates = network->stalls = network->breaks = 0;
    FOR_EACH_NODE (i, ALL_NODES) {
        struct sim_disk *disk = &sim->host[i].disk;
        disk->failures_per_mille = disk->fail_in = disk->crash_in = 0;
        /* Peers believe a liar's last report until it restarts. */
        if (set_has(sim->ledger.liars | ~sim->roster.nodes, i))
            sim_kill(sim, i);
    }
    FOR_EACH_NODE (i, sim->roster.nodes)
        (void)sim_start(sim, i);
}

/* A command that failed may have reached nobody. Telling one node must be enough. */
static void repeat_config(struct sim *sim)
{
    node_set told = node_bit(rng_node(sim->roster.nodes));
    sim_publish(sim, sim->roster_entry, told);
    for (unsigned i = 0; i < sim->key_count; i++) {
        if (sim->keys[i]->deleted)
            sim_delete(sim, sim->keys[i], told);
        else
            sim_publish(sim, sim->keys[i]->client_entry, told);
    }
}

/* False only after too many faults, or a removal on top of them: the ledger sees to that. */
static bool has_enough_holders(const struct sim *sim, const struct ledger_epoch *adopted)
{
    return adopted != NULL &&
           set_size(adopted->holders & sim->roster.nodes) >= adopted->record->epoch.threshold;
}

/* An EC key needs 2k - 1 nodes. The admin leaves that many only for the last deal. */
static bool can_sign(const struct sim *sim, const struct ledger_epoch *adopted)
{
    return has_enough_holders(sim, adopted) &&
           set_size(sim->roster.nodes) >=
               scheme_nodes_to_use(adopted->record->epoch.scheme, adopted->record->epoch.threshold);
}

static bool needs_deal(const struct sim *sim, const struct sim_key *key)
{
    const struct ledger_epoch *adopted = ledger_adopted(sim, &key->id);
    const struct node_key *known = sim_node_key(sim, set_next(sim->roster.nodes, 0), key);
    bool last_deal_was_cut_short = known != NULL && adopted != NULL &&
                                   known->entry.generation > adopted->record->key.generation;
    return !has_enough_holders(sim, adopted) || last_deal_was_cut_short;
}

/* Not the ledger's adopters: a write that failed may have left the file, unknown to the node. */
static node_set knowing_adopters(const struct sim *sim, const struct sim_key *key,
                                 const struct epoch *epoch)
{
    node_set adopters = 0;
    FOR_EACH_NODE (i, sim->roster.nodes) {
        const struct node_key *known = sim_node_key(sim, i, key);
        if (known != NULL && known->adopted != NULL && epoch_equal(&known->adopted->epoch, epoch))
            adopters |= node_bit(i);
    }
    return adopters;
}

static bool lacks_witnesses(const struct sim *sim, const struct sim_key *key)
{
    const struct ledger_epoch *adopted = ledger_adopted(sim, &key->id);
    const struct epoch *epoch = &adopted->record->epoch;
    node_set holders = adopted->holders & sim->roster.nodes;
    return epoch->scheme->heal_can_leak &&
           !set_within(sim->roster.nodes & epoch->eligible, holders) &&
           set_size(holders) < 2 * epoch->threshold - 2 &&
           set_size(holders & knowing_adopters(sim, key, epoch)) < epoch->threshold;
}

static bool any_is_full(const struct sim *sim, const struct sim_key *key)
{
    FOR_EACH_NODE (i, sim->roster.nodes) {
        const struct node_key *known = sim_node_key(sim, i, key);
        if (known != NULL && staging_is_full(sim->host[i].node, known))
            return true;
    }
    return false;
}

static enum tally help_if_needed(struct sim *sim, struct sim_key *key)
{
    if (needs_deal(sim, key)) {
        sim_deal(sim, key, storm_draw_threshold(sim, key), sim->roster.nodes);
        SIM_RUN_UNTIL(sim, !needs_deal(sim, key), SIM_PATIENCE);
        return TALLY_DEALT_AGAIN;
    }
    bool unsafe = lacks_witnesses(sim, key);
    if (!unsafe && !any_is_full(sim, key))
        return TALLY_UNAIDED;
    sim_permit(sim, key, unsafe);
    sim_run(sim, CALM_PERIOD);
    return TALLY_PERMITTED;
}

static node_set nodes_of(const struct sim *sim, const struct sim_key *key)
{
    return ledger_adopted(sim, &key->id)->record->epoch.eligible & sim->roster.nodes;
}

/* Whether an epoch above the adopted one is on a quorum of its nodes, or else on any node. */
static bool higher_is_staged(const struct sim *sim, const struct sim_key *key, bool on_quorum)
{
    const struct ledger_epoch *adopted = ledger_adopted(sim, &key->id);
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL; at = at->older) {
        const struct epoch *epoch = &at->record->epoch;
        unsigned quorum =
            epoch->threshold + ledger_tolerance(set_size(epoch->nodes), epoch->threshold);
        if (id_equal(&at->record->key.id, &key->id) &&
            (adopted == NULL || epoch_compare(epoch, &adopted->record->epoch) > 0) &&
            set_size(at->holders & epoch->nodes & sim->roster.nodes) >= (on_quorum ? quorum : 1))
            return true;
    }
    return false;
}

/* An abandoned attempt may outrank the first new epoch, and then it stays until the next. */
static void reshare_past_attempts(struct sim *sim, const struct sim_key *key)
{
    struct error err;
    unsigned left = RESHARES_TO_TIDY;
    do {
        if (!sim_reshare(sim, key, rng_node(sim->roster.nodes), &err))
            sim_fail(sim, "%s does not reshare once the faults have ended: %s", key->name,
                     err.text);
    } while (sim_ok(sim) && --left > 0 && higher_is_staged(sim, key, false));
}

/* As docs/limits.md advises, a client that is further away has a longer time-out. */
static millis timeout_for(const struct sim *sim)
{
    return COMBINER_DEFAULTS.timeout * latest(sim->network.latency, LATENCY_FOR_DEFAULT_TIMEOUT) /
           LATENCY_FOR_DEFAULT_TIMEOUT;
}

/*
 * The client that saw the faults must recover too, unless its key file is out of date: every node
 * that it knows has left, or a later deal changed the threshold.
 */
static bool signs_again(struct storm *storm, const struct sim_key *key)
{
    struct sim *sim = storm->sim;
    struct sim_client *client = storm->client;
    unsigned threshold = ledger_adopted(sim, &key->id)->record->epoch.threshold;
    bool is_current = (client->health.roster.nodes & sim->roster.nodes) != 0 &&
                      sim_client_key_file(client, key)->loaded.threshold == threshold;
    struct sim_client *fresh = is_current ? NULL : sim_client_new(sim, COMBINER_DEFAULTS);
    client = is_current ? client : fresh;
    client->links.options.timeout = timeout_for(sim);
    /* Until the waits of an outage are paid off, it gives up early on purpose: see patience.h. */
    millis allowance = (sim->now - client->health.stall_paid_at) / 10;
    millis needed = latest(1000, 20 * (sim->network.latency + sim->network.jitter / 2));
    client->links.options.is_patient = allowance < needed && fresh == NULL;
    bool ok = sim_client_signs(client, key, 3);
    if (fresh != NULL)
        sim_client_free(fresh);
    return ok;
}

/* Each of the other nodes refuses the client or is silent. */
static bool signs_with_only(struct sim *sim, const struct sim_key *key, node_set signers)
{
    struct combiner_options options = COMBINER_DEFAULTS;
    options.timeout = 2 * timeout_for(sim); /* on a slow network, presigning twice takes over 5 s */
    struct sim_client *client = sim_client_new(sim, options);
    client->silent = rng_subset(ALL_NODES & ~signers);
    client->refusing = ALL_NODES & ~signers & ~client->silent;
    sim_trace(sim, "%#x refuse a client, and %#x are silent", client->refusing, client->silent);
    bool ok = sim_client_signs(client, key, 2);
    sim_client_free(client);
    return ok;
}

static void check_key(struct storm *storm, struct sim_key *key)
{
    struct sim *sim = storm->sim;
    SIM_RUN_UNTIL(sim, !higher_is_staged(sim, key, true), SIM_PATIENCE);
    if (higher_is_staged(sim, key, true))
        sim_fail(sim, "a quorum holds an epoch of %s that no node adopts", key->name);
    if (can_sign(sim, ledger_adopted(sim, &key->id)) && !signs_again(storm, key))
        sim_fail(sim, "%s does not sign once the faults have ended", key->name);
    if (key->secret == NULL && needs_deal(sim, key)) {
        sim_delete(sim, key, sim->roster.nodes); /* nobody can deal a generated key again */
        return;
    }
    storm->tally[help_if_needed(sim, key)]++;
    reshare_past_attempts(sim, key);
    if (!sim_ok(sim))
        return;
    SIM_RUN_UNTIL(sim, sim_converged(sim, key, nodes_of(sim, key)), SIM_PATIENCE);
    if (!sim_converged(sim, key, nodes_of(sim, key)))
        sim_fail(sim, "the nodes do not settle on one epoch of %s", key->name);
    node_set signers = nodes_of(sim, key);
    while (set_size(signers) > ledger_adopted(sim, &key->id)->record->epoch.threshold)
        signers &= ~node_bit(rng_node(signers));
    if (!signs_with_only(sim, key, signers))
        sim_fail(sim, "nodes %#x do not sign with the last epoch of %s", signers, key->name);
}

/*
 * The owner and the roster; the policy, its manifest and the link keys; for each key two entries,
 * and unless it is deleted, its epoch.
 */
static bool is_tidy(const struct sim *sim, unsigned index)
{
    const struct sim_disk *disk = &sim->host[index].disk;
    unsigned shares = 0;
    unsigned files = sim->chain.newest != NULL ? 5 : 2;
    for (unsigned i = 0; i < sim->key_count; i++) {
        const struct sim_key *key = sim->keys[i];
        shares += !key->deleted && set_has(nodes_of(sim, key), index);
        files += key->deleted ? 2 : 3;
    }
    return sim_disk_count(disk, STORE_SHARE) == shares &&
           sim_disk_count(disk, "") <= files + shares;
}

static void check_files(struct sim *sim, unsigned index)
{
    SIM_RUN_UNTIL(sim, is_tidy(sim, index), SIM_PATIENCE);
    if (!is_tidy(sim, index))
        sim_fail(sim, "n%u keeps files that it does not need", index);
}

/* A liar's garbled proof may have raised an alarm, but the good ones since have cleared it. */
static void check_links(struct sim *sim, unsigned index)
{
    const struct node *node = sim->host[index].node;
    SIM_RUN_UNTIL(sim, node_reachable(node) == sim->roster.nodes, SIM_PATIENCE);
    if (node_reachable(node) != sim->roster.nodes || node->alarms[ALARM_LINK] != 0)
        sim_fail(sim, "n%u is locked out by some of its peers", index);
}

void recovery_check(struct storm *storm)
{
    struct sim *sim = storm->sim;
    end_faults(sim);
    repeat_config(sim);
    sim_run(sim, CALM_PERIOD);
    (void)sim_client_read(storm->client); /* what a fault left on its links is still a fault */
    for (unsigned i = 0; i < sim->key_count && sim_ok(sim); i++) {
        if (!sim->keys[i]->deleted)
            check_key(storm, sim->keys[i]);
    }
    for (unsigned i = 1; i <= MAX_NODES && sim_ok(sim); i++) {
        if (!set_has(sim->roster.nodes, i))
            continue;
        check_files(sim, i);
        if (sim_ok(sim) && chain_has_link_keys(&sim->chain))
            check_links(sim, i);
    }
}
