/* Real combiners and their stocks: at a distance, with a node down, and in bursts. */
#include "helpers/packet.h"
#include "helpers/stock.h"
#include "world/client.h"

#include "node/presign/reserve.h"

#define FAR 300
/* The simulator adds a millisecond to every message. */
#define SLIP 20
#define ERASURE_MAX 5000

static bool never(void)
{
    return false;
}

/* The limits of a daemon with 8 MiB of locked memory. */
static struct sim *open_daemons(unsigned nodes, unsigned seconds, unsigned cap)
{
    static struct node_limits limits;
    const size_t heap = 4 << 20;
    limits = (struct node_limits){heap / 8, heap / 3, heap / 4, never, seconds, cap};
    struct sim *sim = sim_new(&(struct sim_options){.seed = 1, .nodes = nodes, .limits = &limits});
    (void)sim_split(sim, FAMILY_EC, 2);
    return sim;
}

static struct sim *open_far(unsigned nodes)
{
    struct sim *sim = open_daemons(nodes, 0, 0);
    sim->network.latency = FAR / 2;
    sim_run(sim, A_LONG_WHILE); /* for the nodes to measure it */
    return sim;
}

#define CLIENTS_MAX 64

struct crowd {
    struct sim *sim;
    unsigned size;
    unsigned each; /* signatures at once */
    millis pause;
    struct sim_client *clients[CLIENTS_MAX];
    millis began[CLIENTS_MAX];
    unsigned begun;
    millis slowest;
};

/* Each client begins its next signatures when it has the last, and the pause is over. */
static void run_crowd(struct crowd *crowd, millis duration)
{
    struct sim *sim = crowd->sim;
    for (millis until = sim->now + duration; sim->now < until && sim_ok(sim);) {
        sim_run(sim, 1);
        for (unsigned n = 0; n < crowd->size; n++) {
            if (crowd->clients[n] == NULL)
                crowd->clients[n] = sim_client_new(sim, COMBINER_DEFAULTS);
            struct sim_client *client = crowd->clients[n];
            sim_client_run(client, 0);
            if (client->in_flight > 0) {
                crowd->slowest = latest(crowd->slowest, sim->now - crowd->began[n]);
            } else if (sim->now >= crowd->began[n] + crowd->pause) {
                crowd->began[n] = sim->now;
                crowd->begun += crowd->each;
                sim_client_sign(client, sim->keys[0], crowd->each);
            }
        }
    }
}

static unsigned count_failures(const struct crowd *crowd)
{
    unsigned failures = crowd->begun;
    for (unsigned n = 0; n < crowd->size; n++)
        failures -= crowd->clients[n]->signatures + crowd->clients[n]->in_flight;
    return failures;
}

static void close_crowd(struct crowd *crowd)
{
    for (unsigned n = 0; n < crowd->size; n++)
        sim_client_free(crowd->clients[n]);
    scene_close(crowd->sim);
}

static uint64_t lowest_epoch(const struct sim *sim)
{
    millis lowest = NEVER;
    FOR_EACH_NODE (i, sim_running(sim))
        lowest =
            earliest(lowest, (millis)sim_node_key(sim, i, sim->keys[0])->adopted->epoch.number);
    return (uint64_t)lowest;
}

static void reshare_under(struct crowd *crowd)
{
    uint64_t before = lowest_epoch(crowd->sim);
    (void)scene_call_leader(crowd->sim, 1);
    for (unsigned n = 0; n < 300 && lowest_epoch(crowd->sim) == before; n++)
        run_crowd(crowd, 100);
    assert_true(lowest_epoch(crowd->sim) > before);
}

static void assert_reshare_is_smooth(unsigned nodes, unsigned clients, unsigned each, millis pause)
{
    struct crowd crowd = {open_far(nodes), clients, each, pause, .slowest = 0};
    run_crowd(&crowd, 8000);
    crowd.slowest = 0;
    for (unsigned n = 0; n < 2; n++) {
        reshare_under(&crowd);
        run_crowd(&crowd, pause + 2000);
    }
    assert_int_equal(count_failures(&crowd), 0);
    assert_in_range(crowd.slowest, FAR, 2 * FAR + SLIP);
    close_crowd(&crowd);
}

TEST(a_reshare_at_a_distance_costs_a_signature_one_round_trip_at_most)
{
    for (unsigned nodes = 3; nodes <= 4; nodes++) {
        assert_reshare_is_smooth(nodes, 1, 1, 7000);
        assert_reshare_is_smooth(nodes, 1, 1, 0);
    }
}

TEST(so_it_does_under_heavy_demand)
{
    assert_reshare_is_smooth(4, 8, 6, 0);
}

/* Each leader can make only twice the tickets that these callers take. */
TEST(busy_callers_do_not_notice_a_reshare_however_soon_it_comes)
{
    for (millis moment = 0; moment <= 3000; moment += 3000) {
        struct crowd crowd = {open_far(4), CLIENTS_MAX, 1, 0, .slowest = 0};
        run_crowd(&crowd, 3000); /* their first signatures wait for a batch */
        crowd.slowest = 0;
        run_crowd(&crowd, moment);
        reshare_under(&crowd);
        run_crowd(&crowd, 1500);
        assert_int_equal(count_failures(&crowd), 0);
        assert_in_range(crowd.slowest, FAR, FAR + SLIP);
        close_crowd(&crowd);
    }
}

TEST(the_old_tickets_of_the_slowest_leader_are_still_answered)
{
    struct crowd crowd = {open_far(4), 8, 1, 0, .slowest = 0};
    run_crowd(&crowd, 8000);
    crowd.slowest = 0;
    stock_of(sim_node_key(crowd.sim, 1, crowd.sim->keys[0]))->refill.retry_at =
        sim_host_now(&crowd.sim->host[1]) + 6 * (millis)FAR;
    reshare_under(&crowd);
    run_crowd(&crowd, 1500);
    assert_in_range(crowd.slowest, FAR, FAR + SLIP);
    close_crowd(&crowd);
}

static unsigned tickets_out(const struct sim *sim)
{
    unsigned out = 0;
    FOR_EACH_NODE (i, sim->roster.nodes) {
        FOR_EACH_BATCH (batch, stock_of(sim_node_key(sim, i, sim->keys[0])))
            out += batch->leader == i ? batch->unused - batch->unissued : 0;
    }
    return out;
}

static void sign_in_turn(struct sim_client *client, unsigned count)
{
    while (count-- > 0)
        assert_true(sim_client_signs(client, client->sim->keys[0], 1));
}

TEST(a_busy_caller_holds_one_ticket_and_wastes_none)
{
    for (unsigned threshold = 2; threshold <= 3; threshold++) {
        struct sim *sim = scene_open_stocked(2 * threshold - 1, threshold);
        struct sim_client *client = sim_client_new(sim, COMBINER_DEFAULTS);
        sign_in_turn(client, 12);
        assert_int_equal(tickets_out(sim), 1);

        /* As if a second leader had been asked because the first was late. */
        struct ticket *held = client->file[0].loaded.idle_tickets->by_leader;
        unsigned leader = held[1].signers == 0 ? 1 : 2;
        held[leader] = scene_ticket(sim, leader);
        sign_in_turn(client, 2);
        assert_int_equal(tickets_out(sim), 1);
        sim_client_free(client);
        scene_close(sim);
    }
}

TEST(the_first_signatures_at_a_distance_take_well_under_the_time_out)
{
    struct crowd crowd = {open_far(4), 8, SIM_OPERATIONS_MAX, 0, .slowest = 0};
    run_crowd(&crowd, 5000);
    assert_int_equal(count_failures(&crowd), 0);
    assert_in_range(crowd.slowest, 4 * FAR, 3500);
    close_crowd(&crowd);
}

static bool drop_presigning(struct sim *sim, struct sim_packet *packet)
{
    struct run_message run;
    (void)sim;
    return !packet_read_presigning(packet, &run);
}

/* How long node 1 keeps two shares. */
static millis overlap_without_presigning(struct sim *sim)
{
    assert_true(scene_signs_at_once(sim, 1));
    scene_tamper(sim, drop_presigning, NULL);
    (void)scene_call_leader(sim, 1);
    SIM_RUN_UNTIL(sim, scene_shares(sim, 1) == 2, A_LONG_WHILE);
    millis staged_at = sim->now;
    SIM_RUN_UNTIL(sim, scene_shares(sim, 1) == 1, A_LONG_WHILE);
    millis overlap = sim->now - staged_at;
    scene_close(sim);
    return overlap;
}

TEST(erasure_is_bounded_even_if_presigning_never_succeeds)
{
    assert_in_range(overlap_without_presigning(open_daemons(3, 0, 0)), 500, 600);
    /* Adoption needs a finished poll, which may be a round trip away. */
    assert_in_range(overlap_without_presigning(open_far(3)), 10 * FAR, ERASURE_MAX + FAR);
}

/* Node 1 adopts each epoch at once, and reshares again before node 2's delay is over. */
TEST(further_reshares_do_not_put_erasure_off)
{
    struct sim *sim = open_daemons(3, 0, 0);
    assert_true(scene_signs_at_once(sim, 2));
    sim_run(sim, A_MOMENT);
    scene_tamper(sim, drop_presigning, NULL);
    stock_let_idle(stock_of(sim_node_key(sim, 1, sim->keys[0])));
    const struct node_key *key = sim_node_key(sim, 2, sim->keys[0]);
    for (unsigned round = 0; round < 2; round++) {
        struct id old = key->adopted->epoch.id;
        millis began = sim->now;
        unsigned most_shares = 0;
        for (unsigned n = 0; n < 10 && key_held_share(key, &old) != NULL; n++) {
            (void)scene_call_leader(sim, 1);
            sim_run(sim, 200);
            most_shares = (unsigned)latest(most_shares, scene_shares(sim, 2));
        }
        assert_in_range(sim->now - began, 500, 800);
        assert_true(most_shares > 2);
    }
    scene_close(sim);
}

/* A tenth of the default, at a tenth of the rate that the default is for. */
static unsigned failures_in_reboot(unsigned seconds, unsigned down, bool after_reshare)
{
    struct crowd crowd = {open_daemons(3, seconds, RESERVE_DEFAULT / 8), 1, 1, 100, .slowest = 0};
    run_crowd(&crowd, 8000);
    if (after_reshare)
        reshare_under(&crowd);
    FOR_EACH_NODE (i, seconds > 0 ? crowd.sim->roster.nodes : 0) {
        millis left = reserve_time_left(sim_node_key(crowd.sim, i, crowd.sim->keys[0]),
                                        sim_host_now(&crowd.sim->host[i]));
        assert_in_range(left, 65000, 110000);
    }
    (down == 2 ? sim_cut_power : sim_kill)(crowd.sim, down);
    run_crowd(&crowd, seconds > 0 ? 60000 : 10000);
    assert_true(sim_start(crowd.sim, down));
    run_crowd(&crowd, 5000);
    unsigned failures = count_failures(&crowd);
    close_crowd(&crowd);
    return failures;
}

TEST(three_nodes_ride_out_a_reboot_of_any_one)
{
    for (unsigned down = 1; down <= 3; down++)
        assert_int_equal(failures_in_reboot(RESERVE_SECONDS_DEFAULT, down, down == 3), 0);
    assert_int_not_equal(failures_in_reboot(0, 1, false), 0);
}

static unsigned stock_at_ten_a_second(unsigned nodes, unsigned cap)
{
    struct crowd crowd = {open_daemons(nodes, RESERVE_SECONDS_DEFAULT, cap), 1, 1, 100,
                          .slowest = 0};
    run_crowd(&crowd, 30000);
    unsigned stock = scene_stock(crowd.sim, 1);
    close_crowd(&crowd);
    return stock;
}

TEST(a_reserve_keeps_to_its_cap_and_is_only_for_keys_with_no_spare_node)
{
    assert_in_range(stock_at_ten_a_second(3, 400), 256, 400);
    assert_in_range(stock_at_ten_a_second(4, 400), 16, 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reshare_at_a_distance_costs_a_signature_one_round_trip_at_most),
        cmocka_unit_test(so_it_does_under_heavy_demand),
        cmocka_unit_test(busy_callers_do_not_notice_a_reshare_however_soon_it_comes),
        cmocka_unit_test(the_old_tickets_of_the_slowest_leader_are_still_answered),
        cmocka_unit_test(a_busy_caller_holds_one_ticket_and_wastes_none),
        cmocka_unit_test(the_first_signatures_at_a_distance_take_well_under_the_time_out),
        cmocka_unit_test(erasure_is_bounded_even_if_presigning_never_succeeds),
        cmocka_unit_test(further_reshares_do_not_put_erasure_off),
        cmocka_unit_test(three_nodes_ride_out_a_reboot_of_any_one),
        cmocka_unit_test(a_reserve_keeps_to_its_cap_and_is_only_for_keys_with_no_spare_node),
    };
    return RUN_TESTS(tests);
}
