/* One fault at each write and each message of a reshare or a heal, in turn. */
#include "helpers/scene.h"

/* The owner, three entries, the adoption and one share. */
#define FILES_AT_REST 6
/* Create, rename and sync for the share and for the adoption, then rename, sync, zero and remove.
 */
#define WRITES_OF_A_RESHARE 10

static const struct shape {
    unsigned nodes;
    unsigned threshold;
    enum key_family family;
    bool heals; /* node 3 comes back empty, in place of a reshare */
} shapes[] = {
    {3, 2, FAMILY_RSA, false}, {4, 2, FAMILY_RSA, false}, {3, 3, FAMILY_RSA, false},
    {3, 2, FAMILY_EC, false},  {3, 2, FAMILY_RSA, true},
};

struct fault {
    node_set victims;
    bool cuts_power;
    unsigned position; /* from 1 */
};

/* Returns false if the reshare was over before the fault's position. */
typedef bool striker(struct sim *sim, const struct fault *fault);

static void assert_recovers(struct sim *sim)
{
    FOR_EACH_NODE (i, sim->roster.nodes) {
        sim->host[i].disk.crash_in = sim->host[i].disk.fail_in = 0;
        assert_true(sim_start(sim, i));
        assert_false(sim->host[i].store.has_damaged_files);
    }
    sim_run(sim, 2100);
    assert_true(sim_signs(sim, sim->keys[0], ALL_NODES));
    uint64_t before = scene_adopted(sim)->epoch.number;
    scene_reshare_past_rivals(sim);
    assert_true(scene_adopted(sim)->epoch.number > before);
    assert_true(sim_signs(sim, sim->keys[0], ALL_NODES));
    FOR_EACH_NODE (i, sim->roster.nodes)
        assert_int_equal(sim_disk_count(&sim->host[i].disk, ""), FILES_AT_REST);
}

/* Returns how many positions there were. */
static unsigned try_every_position(const struct shape *shape, striker *strike, struct fault fault)
{
    for (fault.position = 1;; fault.position++) {
        struct sim *sim = scene_open_family(shape->family, shape->nodes, shape->threshold);
        if (shape->heals)
            scene_wipe(sim, 3);
        else
            (void)scene_call_leader(sim, 1);
        bool struck = strike(sim, &fault);
        assert_recovers(sim);
        scene_close(sim);
        if (!struck)
            return fault.position - 1;
    }
}

/* The leader, another member, and all nodes together. */
static void try_every_victim(striker *strike, bool cuts_power, unsigned fewest_positions)
{
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        const node_set victims[] = {node_bit(1), node_bit(3), set_lowest(ALL_NODES, shape->nodes)};
        for (size_t i = 0; i < COUNT_OF(victims); i++) {
            struct fault fault = {.victims = victims[i], .cuts_power = cuts_power};
            unsigned positions = try_every_position(shape, strike, fault);
            bool is_only_a_donor = shape->heals && !set_has(victims[i], 3);
            assert_true(is_only_a_donor || positions >= (shape->heals ? 6 : fewest_positions));
        }
    }
}

static bool crash_at_write(struct sim *sim, const struct fault *fault)
{
    FOR_EACH_NODE (i, fault->victims) {
        sim->host[i].disk.crash_in = fault->position;
        sim->host[i].crash_cuts_power = fault->cuts_power;
    }
    sim_run(sim, 500);
    return sim_running(sim) != sim->roster.nodes;
}

TEST(a_crash_at_every_write_is_survived)
{
    try_every_victim(crash_at_write, false, WRITES_OF_A_RESHARE);
    try_every_victim(crash_at_write, true, WRITES_OF_A_RESHARE);
}

static bool fail_write(struct sim *sim, const struct fault *fault)
{
    FOR_EACH_NODE (i, fault->victims)
        sim->host[i].disk.fail_in = fault->position;
    sim_run(sim, 500);
    bool struck = false;
    FOR_EACH_NODE (i, fault->victims)
        struck |= sim->host[i].disk.failures > 0;
    FOR_EACH_NODE (i, fault->cuts_power ? fault->victims : 0)
        sim_cut_power(sim, i);
    return struck;
}

TEST(a_failure_of_every_write_and_sync_is_survived_with_or_without_a_power_cut)
{
    try_every_victim(fail_write, false, WRITES_OF_A_RESHARE);
    try_every_victim(fail_write, true, WRITES_OF_A_RESHARE);
}

struct countdown {
    node_set victims;
    unsigned left;
};

/* A victim's fatal message, and whatever it would have sent after it in that step, is lost. */
static bool count_messages(struct sim *sim, struct sim_packet *packet)
{
    struct countdown *countdown = sim->network.tamper_context;
    bool is_sender = set_has(countdown->victims, packet->from);
    if (countdown->left > 0 && (is_sender || set_has(countdown->victims, packet->to)))
        countdown->left--;
    return countdown->left > 0 || !is_sender;
}

static bool crash_at_message(struct sim *sim, const struct fault *fault)
{
    struct countdown countdown = {fault->victims, fault->position};
    scene_tamper(sim, count_messages, &countdown);
    SIM_RUN_UNTIL(sim, countdown.left == 0, 500);
    scene_tamper(sim, NULL, NULL);
    FOR_EACH_NODE (i, fault->victims)
        (fault->cuts_power ? sim_cut_power : sim_kill)(sim, i);
    sim_run(sim, 500);
    return countdown.left == 0;
}

TEST(a_crash_at_every_message_is_survived)
{
    try_every_victim(crash_at_message, false, 30);
    try_every_victim(crash_at_message, true, 30);
}

TEST(control_disks_that_only_pretend_to_sync_lose_the_key)
{
    struct error err;
    struct sim *sim = scene_open(3, 2);
    FOR_EACH_NODE (i, sim->roster.nodes)
        sim->host[i].disk.skips_sync = true;
    (void)sim_reshare(sim, sim->keys[0], 1, &err);
    assert_non_null(strstr(sim->failure, LEDGER_KEY_LOST));
    sim_free(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_at_every_write_is_survived),
        cmocka_unit_test(a_failure_of_every_write_and_sync_is_survived_with_or_without_a_power_cut),
        cmocka_unit_test(a_crash_at_every_message_is_survived),
        cmocka_unit_test(control_disks_that_only_pretend_to_sync_lose_the_key),
    };
    return RUN_TESTS(tests);
}
