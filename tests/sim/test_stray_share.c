/* A share file that a failed write left behind is in no node's memory, and must still go. */
#include "helpers/scene.h"

static int break_at_sync(void *context)
{
    struct sim_disk *disk = context;
    disk->failures_per_mille = 1000;
    return sim_disk_as_disk(disk).sync_names(disk);
}

TEST(it_is_erased_once_the_disk_works_again)
{
    struct error err;
    struct sim *sim = sim_new(&(struct sim_options){.seed = 1, .nodes = 3});
    const struct sim_key *key = sim_split(sim, FAMILY_RSA, 2);
    struct sim_host *host = &sim->host[3];
    host->disk_calls.sync_names = break_at_sync;
    assert_false(sim_reshare(sim, key, 1, &err));
    assert_int_equal(sim_disk_count(&host->disk, STORE_SHARE), 2);

    sim_partition(sim, node_bit(3)); /* or a heal would write the same file again */
    host->disk_calls = sim_disk_as_disk(&host->disk);
    host->disk.failures_per_mille = 0;
    SIM_RUN_UNTIL(sim, sim_logged(sim, 3, "can be written again"), SIM_PATIENCE);
    assert_int_equal(sim_disk_count(&host->disk, STORE_SHARE), 1);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_is_erased_once_the_disk_works_again)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
