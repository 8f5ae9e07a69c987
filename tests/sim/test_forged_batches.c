/* A liar opens batches in the honest leaders' names, to use up what each may have under way. */
#include "helpers/packet.h"
#include "helpers/stock.h"

#include "node/presign/refill.h"

#define LIAR 4
#define HONEST 0x7U

static void forge(struct sim *sim, unsigned leader, unsigned member)
{
    node_set signers = node_bit(leader) | node_bit(member);
    for (unsigned n = 0; n < 2 * PRESIGN_IN_FLIGHT_MAX / BATCH_MAX; n++) {
        struct run_message run =
            scene_invitation(sim, RUN_PRESIGN, leader, signers | node_bit(LIAR));
        run.descriptor.signers = signers;
        run.descriptor.batch_size = BATCH_MAX;
        scene_send_run(sim, LIAR, node_bit(member), &run);
    }
}

/* The liar's node runs the honest code, which would end the forged runs. */
static bool never_give_up(struct sim *sim, struct sim_packet *packet)
{
    struct run_message run;
    (void)sim;
    return packet->from != LIAR || !packet_read_run(packet, RUN_PRESIGN, ROUND_GIVEN_UP, &run);
}

TEST(the_honest_leaders_still_presign)
{
    struct sim *sim = scene_open_ec(4, 2);
    scene_tamper(sim, never_give_up, NULL);
    FOR_EACH_NODE (leader, HONEST) {
        FOR_EACH_NODE (member, HONEST & ~node_bit(leader))
            forge(sim, leader, member);
    }
    sim_run(sim, A_MOMENT);
    FOR_EACH_NODE (leader, HONEST)
        assert_false(LIST_EMPTY(&sim->host[leader].node->runs.active)); /* the forgeries came */
    FOR_EACH_NODE (leader, HONEST)
        assert_true(scene_signs_at_once(sim, leader));
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_honest_leaders_still_presign)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
