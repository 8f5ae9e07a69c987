/* What the store keeps for policies. */
#include "helpers/scene.h"
#include "world/policy.h"

static const struct sim_policy two_admins = {.admins = 3, .quorum = 2};

static unsigned owner_format(struct sim_host *host)
{
    struct buffer file = {0};
    assert_int_equal(host->disk_calls.read(&host->disk, STORE_OWNER, SIZE_MAX, &file), 0);
    unsigned format = envelope_format(buffer_span(&file));
    buffer_free(&file);
    return format;
}

TEST(a_directory_with_policies_is_claimed_in_format_2)
{
    struct sim *sim = scene_open(3, 2);
    struct sim_host *host = &sim->host[1];
    assert_int_equal(owner_format(host), 1);
    sim_set_policy(sim, two_admins, sim_running(sim));
    assert_int_equal(owner_format(host), 2);
    sim_kill(sim, 1);
    assert_int_equal(host->disk_calls.shred(&host->disk, STORE_OWNER, 0), 0);
    assert_true(sim_start(sim, 1));
    assert_int_equal(owner_format(host), 2);
    scene_close(sim);
}

TEST(pages_of_older_manifests_do_not_pile_up)
{
    struct sim *sim = scene_open(3, 2);
    for (unsigned i = 0; i < 3; i++) {
        sim_set_policy(sim, two_admins, sim_running(sim));
        sim_run(sim, 1000);
        assert_int_equal(sim_disk_count(&sim->host[1].disk, STORE_MANIFEST), 1);
        assert_non_null(sim_split(sim, FAMILY_RSA, 2));
    }
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_directory_with_policies_is_claimed_in_format_2),
        cmocka_unit_test(pages_of_older_manifests_do_not_pile_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
