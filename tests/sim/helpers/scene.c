#include "helpers/scene.h"

struct sim *scene_open_family(enum key_family family, unsigned nodes, unsigned threshold)
{
    struct sim *sim = sim_new(&(struct sim_options){.seed = 1, .nodes = nodes});
    (void)sim_split(sim, family, threshold);
    sim_run(sim, 100);
    assert_string_equal(sim->failure, "");
    return sim;
}

struct sim *scene_open(unsigned nodes, unsigned threshold)
{
    return scene_open_family(FAMILY_RSA, nodes, threshold);
}

void scene_close(struct sim *sim)
{
    assert_string_equal(sim->failure, "");
    sim_free(sim);
}

void scene_tamper(struct sim *sim, bool (*tamper)(struct sim *sim, struct sim_packet *packet),
                  void *context)
{
    sim->network.tamper = tamper;
    sim->network.tamper_context = context;
}

const struct record *scene_adopted(const struct sim *sim)
{
    return ledger_adopted(sim, &sim->keys[0]->id)->record;
}

unsigned scene_shares(const struct sim *sim, unsigned index)
{
    return sim_disk_count(&sim->host[index].disk, STORE_SHARE);
}

static bool is_settled(const struct sim *sim, node_set nodes)
{
    FOR_EACH_NODE (i, nodes) {
        const struct node_key *key = sim_node_key(sim, i, sim->keys[0]);
        if (key == NULL || key->held == NULL || key->held->lower != NULL || key->adopted == NULL ||
            !epoch_equal(&key->adopted->epoch, &key->held->record->epoch) ||
            !node_keyring(sim->host[i].node)->ready)
            return false;
    }
    return sim_converged(sim, sim->keys[0], nodes);
}

bool scene_settles(struct sim *sim, node_set nodes)
{
    SIM_RUN_UNTIL(sim, is_settled(sim, nodes), A_LONG_WHILE);
    assert_string_equal(sim->failure, "");
    return is_settled(sim, nodes);
}

void scene_reshare(struct sim *sim)
{
    struct error err;
    assert_ok(sim_reshare(sim, sim->keys[0], set_next(sim_running(sim), 0), &err), &err);
    assert_true(scene_settles(sim, sim_running(sim)));
}

void scene_reshare_past_rivals(struct sim *sim)
{
    struct error err;
    assert_ok(sim_reshare(sim, sim->keys[0], set_next(sim_running(sim), 0), &err), &err);
    scene_reshare(sim);
}

struct sim_call *scene_call_leader(struct sim *sim, unsigned leader)
{
    return sim_call_reshare(sim, sim->keys[0], leader);
}

void scene_wipe(struct sim *sim, unsigned index)
{
    sim_replace_disk(sim, index, NULL);
    assert_true(sim_start(sim, index));
}
