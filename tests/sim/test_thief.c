/*
 * A roaming thief. In each epoch it copies k - 1 nodes, and it keeps every copy and link key. After
 * each reshare it runs its copies at their nodes' addresses, with their own link keys and with all
 * the others. It has one admin file too few, and every retired one.
 */
#include "helpers/impostor.h"

#include <inttypes.h>
#include <stdlib.h>

#define EPOCHS 4
#define QUORUM 2
#define ADMINS_AT_ONCE 3
#define COPIES_MAX ((EPOCHS + 1) * 2)
#define LINK_KEYS_MAX (COPIES_MAX * 2 * MAX_NODES)
#define SHARED_EPOCHS_MAX 64
#define SEEDS 12
/* Long enough for a heal, as the controls show. */
#define VISIT 1500

struct thief {
    struct sim *sim;
    unsigned threshold;
    bool has_link_keys;     /* the admins want them on */
    unsigned present_files; /* of the newest policy's admins */
    unsigned retired;       /* the admins below this one */

    struct node_copy *copies[COPIES_MAX];
    unsigned copy_count;
    struct link_key link_keys[LINK_KEYS_MAX];
    unsigned link_key_count;
    struct {
        struct id epoch;
        node_set nodes;
    } shares[SHARED_EPOCHS_MAX];
    unsigned most_shares; /* of one epoch */
    unsigned heals_tried;
};

static bool has_won(const struct thief *thief)
{
    return thief->most_shares >= thief->threshold;
}

static void read_shares(struct thief *thief, unsigned index)
{
    FOR_EACH_HELD (held, sim_node_key(thief->sim, index, thief->sim->keys[0])) {
        size_t at = 0;
        while (thief->shares[at].nodes != 0 &&
               !id_equal(&thief->shares[at].epoch, &held->record->epoch.id))
            assert_true(++at < SHARED_EPOCHS_MAX);
        thief->shares[at].epoch = held->record->epoch.id;
        thief->shares[at].nodes |= node_bit(index);
        if (set_size(thief->shares[at].nodes) > thief->most_shares)
            thief->most_shares = set_size(thief->shares[at].nodes);
    }
}

static node_set break_in(struct thief *thief)
{
    struct sim *sim = thief->sim;
    node_set victims = 0;
    while (set_size(victims) < thief->threshold - 1)
        victims |= node_bit(rng_node(sim->roster.nodes));
    FOR_EACH_NODE (i, victims) {
        thief->copies[thief->copy_count++] = copy_node(sim, i);
        read_shares(thief, i);
        FOR_EACH_NODE (peer, sim->roster.nodes) {
            const struct link_pair *pair = link_pair_of(sim->host[i].node, peer);
            for (unsigned n = 0; pair != NULL && n < pair->own_count; n++)
                thief->link_keys[thief->link_key_count++] = pair->own[n];
        }
    }
    return victims;
}

/* Under the number that each peer holds, which is no secret. */
static void present_link_key(struct thief *thief, unsigned index, const struct link_key *key)
{
    struct sim *sim = thief->sim;
    FOR_EACH_NODE (peer, sim->roster.nodes & ~node_bit(index)) {
        struct link_pair *own = link_pair_of(sim->host[index].node, peer);
        const struct link_pair *theirs = link_pair_of(sim->host[peer].node, index);
        struct peer *links = &sim->host[index].node->mesh.peer[peer];
        if (own == NULL || theirs == NULL)
            continue;
        own->own[0] = *key;
        own->own_number = theirs->held_number;
        links->current.proof.question++;
        for (size_t n = 0; n < INBOUND_LINKS_MAX; n++)
            links->inbound[n].proof.question++;
    }
    sim->host[index].wake_at = sim->now;
}

static void try_copy(struct thief *thief, const struct node_copy *copy, bool tries_other_keys)
{
    struct sim *sim = thief->sim;
    unsigned index = copy->index;
    struct node_copy *real = copy_swap_in(sim, copy);
    impostors_run(sim, node_bit(index), VISIT);
    for (unsigned n = 0; tries_other_keys && n < thief->link_key_count; n++) {
        present_link_key(thief, index, &thief->link_keys[n]);
        impostors_run(sim, node_bit(index), 10);
    }
    impostors_run(sim, node_bit(index), VISIT);
    thief->heals_tried += run_count(sim->host[index].node, RUN_HEAL, NULL);
    read_shares(thief, index);
    copy_put_back(sim, real);
    if (!has_won(thief))
        assert_true(scene_connects(sim, sim->roster.nodes));
}

static admin_set files_of(const struct thief *thief)
{
    return (admin_set)((1U << (thief->retired + thief->present_files)) - 1);
}

/* A policy that turns link keys off, and has only the thief's files as admins. */
static void forge_policy(struct thief *thief)
{
    struct sim *sim = thief->sim;
    struct manifest manifest = {0};
    struct sim_policy wish = {.admins = files_of(thief), .quorum = 1};
    struct policy *policy =
        sim_policy_sign(sim, sim_policy_draft(sim, wish, &manifest), wish.admins);
    FOR_EACH_NODE (i, sim->roster.nodes)
        (void)sim_policy_send(sim, &sim->admins[thief->retired].pin, i, policy, &manifest);
    sim_run(sim, 100);
    if (chain_version(&sim->host[1].node->ring.chain) == policy->terms.version) {
        chain_append(&sim->chain, policy);
        sim->chain.manifest = manifest;
        return;
    }
    manifest_free(&manifest);
    free(policy);
}

/* A roster that gives a node a pin of the thief's, which would be at its first contact. */
static void forge_rosters(struct thief *thief)
{
    struct sim *sim = thief->sim;
    struct error err;
    struct roster roster = sim->roster;
    roster.generation += 1000;
    rng_fill(&roster.node[rng_node(roster.nodes)].pin, ID_LEN);
    struct entry *forged[3] = {roster_sign(&roster, &sim->admin, &err)};
    const struct entry fields = {.kind = ENTRY_ROSTER,
                                 .generation = roster.generation,
                                 .origin = {SIGNER_QUORUM, .policy = *chain_hash(&sim->chain)},
                                 .body = forged[0]->body};
    forged[1] = sim_sign_as(sim, &fields, 1U << thief->retired);
    forged[2] = sim_sign_as(sim, &fields, 3U << (thief->retired - 1));
    for (size_t n = 0; n < COUNT_OF(forged); n++) {
        sim_publish(sim, forged[n], sim->roster.nodes);
        free(forged[n]);
    }
    sim_run(sim, 100);
    FOR_EACH_NODE (i, sim->roster.nodes)
        assert_int_equal(sim->host[i].node->ring.roster.generation, sim->roster.generation);
}

static void retire_an_admin(struct thief *thief)
{
    struct sim *sim = thief->sim;
    admin_set admins = (admin_set)(((1U << ADMINS_AT_ONCE) - 1) << ++thief->retired);
    sim_set_policy(sim, (struct sim_policy){admins, QUORUM, .link_keys = thief->has_link_keys},
                   sim->roster.nodes);
    assert_true(scene_connects(sim, sim->roster.nodes));
}

/* A node counts as broken until it has renewed with every peer, so all must take part. */
static void reshare_with_all(struct sim *sim)
{
    assert_true(scene_connects(sim, sim->roster.nodes));
    scene_reshare(sim);
    assert_int_equal(scene_adopted(sim)->fields.members, sim->roster.nodes);
}

/* It uses a copy while that is fresh, and so keeps the node until the alarm brings the admins. */
static void stay_for_a_reshare(struct thief *thief, node_set victims)
{
    struct sim *sim = thief->sim;
    unsigned index = rng_node(victims);
    struct node_copy *real = copy_node(sim, index);
    reshare_with_all(sim);
    read_shares(thief, index);
    copy_put_back(sim, real);
    sim_run(sim, 5000);
    assert_int_equal(scene_alarmed_by(sim, index), sim->roster.nodes & ~node_bit(index));
    scene_replace(sim, index);
    sim_run(sim, A_LONG_WHILE);
    assert_true(scene_settles(sim, sim->roster.nodes));
}

static void roam(struct thief *thief)
{
    struct sim *sim = thief->sim;
    retire_an_admin(thief);
    for (unsigned epoch = 0; epoch < EPOCHS && !has_won(thief); epoch++) {
        node_set victims = break_in(thief);
        if (has_won(thief))
            return;
        bool is_in_control = chain_has_link_keys(&sim->chain) != thief->has_link_keys;
        if (chain_has_link_keys(&sim->chain) && rng_one_in(4))
            stay_for_a_reshare(thief, victims);
        reshare_with_all(sim);
        if (!is_in_control && thief->retired + ADMINS_AT_ONCE < SIM_ADMINS && rng_one_in(2))
            retire_an_admin(thief);
        if (!is_in_control) {
            forge_rosters(thief);
            forge_policy(thief);
        }
        /* Each link sees each key after the last reshare, and before it only the copy's own. */
        for (unsigned n = 0; n < thief->copy_count && !has_won(thief); n++)
            try_copy(thief, thief->copies[n], epoch == EPOCHS - 1);
    }
    (void)break_in(thief);
}

/* Returns how many of the seeds gave the thief k shares of one epoch. */
static unsigned count_wins(bool has_link_keys, unsigned present_files)
{
    unsigned wins = 0;
    unsigned heals_tried = 0;
    const char *first = getenv("HERMES_SEED");
    uint64_t from = first != NULL ? strtoull(first, NULL, 10) : 0;
    print_message("%d seeds from HERMES_SEED=%" PRIu64 "\n", SEEDS, from);
    for (uint64_t seed = from; seed < from + SEEDS; seed++) {
        struct thief *thief = sim_allocate(sizeof(*thief));
        unsigned nodes = 3 + (unsigned)(seed % 3);
        thief->sim = sim_new(&(struct sim_options){.seed = seed, .nodes = nodes});
        thief->sim->network.jitter = rng_below(3);
        thief->threshold = (nodes + 1) / 2;
        thief->has_link_keys = has_link_keys;
        thief->present_files = present_files;
        (void)sim_split(thief->sim, seed % 4 == 1 ? FAMILY_EC : FAMILY_RSA, thief->threshold);
        roam(thief);
        wins += has_won(thief);
        heals_tried += thief->heals_tried;
        for (unsigned n = 0; n < thief->copy_count; n++)
            copy_free(thief->copies[n]);
        scene_close(thief->sim);
        free(thief);
    }
    assert_true(wins > 0 || heals_tried >= SEEDS);
    print_message("the thief won %u, and %u of its heals went unanswered\n", wins, heals_tried);
    return wins;
}

TEST(the_thief_never_collects_k_shares_of_one_epoch)
{
    assert_int_equal(count_wins(true, QUORUM - 1), 0);
}

TEST(control_with_link_keys_off_it_does)
{
    assert_true(count_wins(false, QUORUM - 1) > SEEDS / 2);
}

TEST(control_with_a_quorum_of_admin_files_it_does)
{
    assert_true(count_wins(true, QUORUM) > SEEDS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_thief_never_collects_k_shares_of_one_epoch),
        cmocka_unit_test(control_with_link_keys_off_it_does),
        cmocka_unit_test(control_with_a_quorum_of_admin_files_it_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
