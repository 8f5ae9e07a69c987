/* The cluster host itself: its fault-free mode, its hook, its disks and its ledger. */
#include "helpers/packet.h"

TEST(a_cluster_without_faults_signs_and_reshares)
{
    static const unsigned shapes[][2] = {{2, 2}, {3, 2}, {3, 3}, {5, 3}, {16, 11}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct error err;
        struct sim *sim = sim_new(&(struct sim_options){.seed = i, .nodes = shapes[i][0]});
        const struct sim_key *key = sim_split(sim, FAMILY_RSA, shapes[i][1]);
        assert_true(sim_reshare(sim, key, 1, &err));
        sim_run(sim, 100);
        assert_true(sim_converged(sim, key, sim->roster.nodes));
        assert_int_equal(ledger_adopted(sim, &key->id)->record->epoch.number, 2);
        assert_true(sim_signs(sim, key, set_lowest(ALL_NODES, shapes[i][1])));
        assert_false(sim_signs(sim, key, set_lowest(ALL_NODES, shapes[i][1] - 1)));
        scene_close(sim);
    }
}

static bool spoil_runs_of_node_2(struct sim *sim, struct sim_packet *packet)
{
    (void)sim;
    if (packet->from == 2 && packet_is(packet, MESSAGE_RUN, KIND_REQUEST))
        packet->bytes.data[packet->bytes.len - 1] ^= 1;
    return true;
}

TEST(the_hook_changes_messages)
{
    struct error err;
    struct sim *sim = sim_new(&(struct sim_options){.seed = 1, .nodes = 3});
    const struct sim_key *key = sim_split(sim, FAMILY_RSA, 2);
    sim->network.tamper = spoil_runs_of_node_2;
    assert_false(sim_reshare(sim, key, 1, &err));
    assert_true(sim_logged(sim, 1, "a bad delta came from n2"));
    sim->network.tamper = NULL;
    assert_true(sim_reshare(sim, key, 1, &err));
    scene_close(sim);
}

static unsigned survivals_of_a_power_cut(bool syncs)
{
    static struct sim_disk disk;
    const struct disk calls = sim_disk_as_disk(&disk);
    unsigned survivals = 0;
    for (unsigned i = 0; i < 100; i++) {
        assert_int_equal(calls.create(&disk, "file", NO_BYTES), 0);
        if (syncs)
            assert_int_equal(calls.sync_names(&disk), 0);
        sim_disk_cut_power(&disk);
        survivals += sim_disk_count(&disk, "file");
        sim_disk_clear(&disk);
    }
    return survivals;
}

TEST(only_a_synced_name_is_sure_to_survive)
{
    rng_seed(1);
    assert_int_equal(survivals_of_a_power_cut(true), 100);
    assert_in_range(survivals_of_a_power_cut(false), 1, 99);
}

TEST(the_ledger_sees_shares_vanish)
{
    struct sim *sim = sim_new(&(struct sim_options){.seed = 1, .nodes = 3});
    (void)sim_split(sim, FAMILY_RSA, 2);
    sim_disk_clear(&sim->host[1].disk);
    sim_run(sim, 3000);
    assert_true(sim_ok(sim));
    sim_disk_clear(&sim->host[2].disk);
    sim_run(sim, 3000);
    assert_non_null(strstr(sim->failure, LEDGER_KEY_LOST));
    sim_free(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cluster_without_faults_signs_and_reshares),
        cmocka_unit_test(the_hook_changes_messages),
        cmocka_unit_test(only_a_synced_name_is_sure_to_survive),
        cmocka_unit_test(the_ledger_sees_shares_vanish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
