/* A fault at every step of first contact and of renewal. No honest node may be locked out. */
#include "helpers/impostor.h"

#define NODES 3
#define TURMOIL 300

enum fault {
    KILL_AT_MESSAGE,
    POWER_CUT_AT_MESSAGE,
    KILL_AT_WRITE,
    POWER_CUT_AT_WRITE,
    FAILED_WRITE,
    FAILED_WRITE_THEN_KILL,
    FAILED_WRITE_THEN_POWER_CUT,
    FAULT_COUNT
};

struct trial {
    bool is_renewal;
    enum fault fault;
    unsigned victim;
    unsigned step; /* the message or disk operation, from 1 */
    unsigned messages;
};

static bool count_messages(struct sim *sim, struct sim_packet *packet)
{
    struct trial *trial = sim->network.tamper_context;
    struct message message;
    struct error err;
    trial->messages += message_parse(buffer_span(&packet->bytes), &message, &err) &&
                       message.type == MESSAGE_LINK_KEY &&
                       (packet->from == trial->victim || packet->to == trial->victim);
    return true;
}

static bool has_struck(const struct sim *sim, const struct trial *trial)
{
    const struct sim_host *host = &sim->host[trial->victim];
    if (trial->fault <= POWER_CUT_AT_MESSAGE)
        return trial->messages >= trial->step;
    return host->crashes + host->disk.failures > 0;
}

/* The victim learns the policy from a peer, so that the steps are counted from before that. */
static void begin(struct sim *sim, struct trial *trial)
{
    struct sim_host *host = &sim->host[trial->victim];
    scene_set_link_keys(sim, true, trial->is_renewal ? sim->roster.nodes : node_bit(NODES));
    if (trial->is_renewal) {
        assert_true(scene_connects(sim, sim->roster.nodes));
        (void)scene_call_leader(sim, 1);
    }
    scene_tamper(sim, count_messages, trial);
    host->crash_cuts_power = trial->fault == POWER_CUT_AT_WRITE;
    if (trial->fault >= FAILED_WRITE)
        host->disk.fail_in = trial->step;
    else if (trial->fault >= KILL_AT_WRITE)
        host->disk.crash_in = trial->step;
}

static void restart(struct sim *sim, unsigned index, bool cuts_power)
{
    (cuts_power ? sim_cut_power : sim_kill)(sim, index);
    assert_true(sim_start(sim, index));
}

static void assert_nobody_is_locked_out(struct sim *sim)
{
    assert_true(scene_connects(sim, sim->roster.nodes));
    scene_reshare_past_rivals(sim);
    assert_int_equal(scene_adopted(sim)->fields.members, sim->roster.nodes);
    FOR_EACH_NODE (i, sim->roster.nodes)
        assert_false(sim_logged(sim, i, "link alarm"));
}

/* False if the exchange ended before that step. */
static bool try_fault(struct trial trial)
{
    struct sim *sim = scene_open(NODES, 2);
    begin(sim, &trial);
    SIM_RUN_UNTIL(sim, has_struck(sim, &trial), TURMOIL);
    bool was_struck = has_struck(sim, &trial);
    if (was_struck) {
        /* Whatever the node then tells its peers must survive the restart. */
        if (trial.fault >= FAILED_WRITE)
            sim_run(sim, TURMOIL);
        if (trial.fault != FAILED_WRITE)
            restart(sim, trial.victim,
                    trial.fault == POWER_CUT_AT_MESSAGE ||
                        trial.fault == FAILED_WRITE_THEN_POWER_CUT);
        assert_true(scene_connects(sim, sim->roster.nodes));
        sim_run(sim, TURMOIL);
        restart(sim, trial.victim, true);
        sim_run(sim, RUN_SILENCE_MAX);
        assert_nobody_is_locked_out(sim);
    }
    scene_close(sim);
    return was_struck;
}

/* Node 1 leads the reshare. Each node is at both ends of a renewal. */
static void try_every_fault(bool is_renewal)
{
    unsigned trials = 0;
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
        for (unsigned victim = 1; victim <= 2; victim++) {
            struct trial trial = {is_renewal, fault, victim, .step = 1};
            while (try_fault(trial))
                trial.step++;
            assert_true(trial.step > 8);
            trials += trial.step - 1;
        }
    }
    print_message("%u faults\n", trials);
}

TEST(no_fault_at_first_contact_locks_a_node_out)
{
    try_every_fault(false);
}

TEST(no_fault_in_a_renewal_locks_a_node_out)
{
    try_every_fault(true);
}

TEST(control_a_disk_that_only_pretends_to_sync_does)
{
    struct sim *sim = scene_open(NODES, 2);
    scene_set_link_keys(sim, true, sim->roster.nodes);
    assert_true(scene_connects(sim, sim->roster.nodes));
    sim->host[2].disk.skips_sync = true;
    sim->ledger.liars = node_bit(2);
    for (unsigned tries = 0; tries < 20 && scene_alarmed_by(sim, 2) == 0; tries++) {
        struct error err;
        assert_ok(sim_reshare(sim, sim->keys[0], 1, &err), &err);
        restart(sim, 2, true);
        sim_run(sim, 5000);
    }
    assert_int_equal(scene_alarmed_by(sim, 2), node_bit(1) | node_bit(3));
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_fault_at_first_contact_locks_a_node_out),
        cmocka_unit_test(no_fault_in_a_renewal_locks_a_node_out),
        cmocka_unit_test(control_a_disk_that_only_pretends_to_sync_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
