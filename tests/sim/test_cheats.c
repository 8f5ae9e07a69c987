/* A reshare goes on without a member that spoils it, if the quorum can spare one. */
#include "helpers/packet.h"

#include "protocol/use_message.h"

enum trick {
    BAD_DELTA,
    NO_DELTA,
    HANGS_UP,
    GIVES_UP,
    BLAMES_ANOTHER,
    TRICK_COUNT
};

struct cheat {
    unsigned node;
    enum trick trick;
    node_set victims;
    unsigned spoilt; /* messages */
};

/* It blames a member other than the one that it blamed before. */
static void give_up(struct sim_packet *packet, const struct run_message *run, bool blames)
{
    struct buffer notice = {0};
    struct error why;
    node_set others = run->descriptor.members & ~node_bit(packet->from);
    error_set(&why, ERROR_CONFLICT, "no");
    put_error(&notice, &why);
    if (blames)
        put_u16(&notice, node_bit(set_next(others, 0)));
    packet_write_run(packet,
                     &(struct run_message){run->descriptor, ROUND_GIVEN_UP, buffer_span(&notice)});
    buffer_free(&notice);
}

/* Its reports of what it holds would otherwise make up the quorum. */
static bool spoil(struct sim *sim, struct sim_packet *packet)
{
    struct cheat *cheat = sim->network.tamper_context;
    struct run_message run;
    if (packet->from != cheat->node)
        return true;
    packet_claim_epoch(sim, packet, &scene_adopted(sim)->epoch);
    if (!set_has(cheat->victims, packet->to) || !packet_read_run(packet, RUN_RESHARE, 1, &run))
        return true;
    cheat->spoilt++;
    if (cheat->trick == BAD_DELTA)
        packet_flip_payload(packet, &run, run.payload.len - 1);
    else if (cheat->trick == HANGS_UP && sim_dialled_link(sim, packet->to, packet->from) != 0)
        sim_break_link(sim, sim_dialled_link(sim, packet->to, packet->from));
    else if (cheat->trick > HANGS_UP)
        give_up(packet, &run, cheat->trick == BLAMES_ANOTHER);
    return cheat->trick != NO_DELTA && cheat->trick != HANGS_UP;
}

static bool reshares_despite(struct cheat cheat, unsigned nodes, unsigned threshold)
{
    struct sim *sim = scene_open(nodes, threshold);
    struct error err;
    sim->ledger.liars = node_bit(cheat.node);
    scene_tamper(sim, spoil, &cheat);
    bool ok = sim_reshare(sim, sim->keys[0], 1, &err);
    assert_true(cheat.spoilt > 0);
    assert_int_equal(scene_adopted(sim)->epoch.number > 1, ok);
    scene_tamper(sim, NULL, NULL);
    assert_true(sim_signs(sim, sim->keys[0], ALL_NODES));
    scene_close(sim);
    return ok;
}

TEST(one_cheat_does_not_block_a_reshare_that_can_spare_it)
{
    static const node_set victims[] = {ALL_NODES, 1, 2};
    for (enum trick trick = 0; trick < TRICK_COUNT; trick++) {
        for (size_t i = 0; i < COUNT_OF(victims); i++) {
            assert_true(reshares_despite((struct cheat){3, trick, victims[i], 0}, 4, 2));
            assert_true(reshares_despite((struct cheat){3, trick, victims[i], 0}, 7, 3));
        }
    }
}

TEST(a_leader_whose_deltas_are_bad_leaves_itself_out)
{
    assert_true(reshares_despite((struct cheat){1, BAD_DELTA, ALL_NODES, 0}, 4, 2));
}

TEST(the_quorum_is_never_lowered_to_get_past_a_cheat)
{
    for (enum trick trick = 0; trick < TRICK_COUNT; trick++)
        assert_false(reshares_despite((struct cheat){3, trick, ALL_NODES, 0}, 3, 2));
}

TEST(a_pass_learns_of_a_cheat_once_for_all_its_keys)
{
    struct sim *sim = scene_open(4, 2);
    struct cheat cheat = {3, NO_DELTA, ALL_NODES, 0};
    while (sim->key_count < 2 * PASS_WINDOW)
        (void)sim_split(sim, FAMILY_RSA, 2);
    sim->ledger.liars = node_bit(cheat.node);
    scene_tamper(sim, spoil, &cheat);
    const struct sim_call *call = sim_call_reshare(sim, NULL, 1);
    SIM_RUN_UNTIL(sim, call->reply_count == sim->key_count, SIM_PATIENCE);
    for (unsigned i = 0; i < sim->key_count; i++)
        assert_int_equal(ledger_adopted(sim, &sim->keys[i]->id)->record->epoch.number, 2);
    assert_int_equal(cheat.spoilt, 3 * PASS_WINDOW);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_cheat_does_not_block_a_reshare_that_can_spare_it),
        cmocka_unit_test(a_leader_whose_deltas_are_bad_leaves_itself_out),
        cmocka_unit_test(the_quorum_is_never_lowered_to_get_past_a_cheat),
        cmocka_unit_test(a_pass_learns_of_a_cheat_once_for_all_its_keys),
    };
    return RUN_TESTS(tests);
}
