/* Making a batch: the order of its rounds, who may be in it, and getting past liars. */
#include "helpers/packet.h"
#include "helpers/stock.h"

#include "crypto/ecdsa/presign.h"

#define ROUND_OF_E 4
#define LEN 32 /* of a scalar */
#define HELD_FOR 3000

/* Follows node 1's first batch on (3,2), whose signers are 1 and 2. */
struct watch {
    void (*meddle)(const struct watch *watch, struct sim_packet *packet, struct run_message *run);
    unsigned round;
    size_t byte;
    node_set signers;
    struct id nonce;
    unsigned last_round[NODE_SLOTS]; /* that each node has sent */
};

static bool watch_first_batch(struct sim *sim, struct sim_packet *packet)
{
    struct watch *watch = sim->network.tamper_context;
    struct run_message run;
    if (!packet_read_presigning(packet, &run))
        return true;
    if (id_is_zero(&watch->nonce))
        watch->nonce = run.descriptor.nonce;
    if (!id_equal(&watch->nonce, &run.descriptor.nonce))
        return true;
    if (run.round > watch->last_round[packet->from])
        watch->last_round[packet->from] = run.round;
    if (watch->meddle != NULL)
        watch->meddle(watch, packet, &run);
    return true;
}

static struct sim *start_watched_batch(struct watch *watch)
{
    struct sim *sim = scene_open_ec(3, 2);
    scene_tamper(sim, watch_first_batch, watch);
    (void)sim_ticket(sim, sim->keys[0], 1, 0);
    sim_run(sim, A_MOMENT);
    return sim;
}

static void hold_back(const struct watch *watch, struct sim_packet *packet, struct run_message *run)
{
    if (packet->from == 3 && packet->to == 2 && run->round == watch->round)
        packet->delay = HELD_FOR;
}

TEST(no_share_of_e_is_sent_while_one_message_of_round_2_is_held_back)
{
    struct watch watch = {.meddle = hold_back, .round = 2};
    struct sim *sim = start_watched_batch(&watch);
    sim_run(sim, HELD_FOR / 2);
    assert_int_equal(watch.last_round[1], ROUND_OF_E - 1);
    assert_int_equal(watch.last_round[2], 2);
    assert_int_equal(watch.last_round[3], ROUND_OF_E - 1);

    sim_run(sim, HELD_FOR); /* the control: that message was all that they were waiting for */
    FOR_EACH_NODE (i, sim->roster.nodes)
        assert_true(watch.last_round[i] >= PRESIGN_ROUNDS);
    scene_close(sim);
}

static void spoil(const struct watch *watch, struct sim_packet *packet, struct run_message *run)
{
    if (packet->from == 3 && packet->to == 2 && run->round == watch->round)
        packet_flip_payload(packet, run, watch->byte);
}

TEST(a_member_that_gets_a_bad_share_sends_nothing_more)
{
    static const struct {
        unsigned round;
        size_t place;
        const char *flaw;
    } shares[] = {{3, 0, "shares of w"},   {4, 0, "shares of e"},   {5, 0, "shares of rho"},
                  {5, 1, "shares of rho"}, {5, 7, "shares of rho"}, {6, 0, "sigma or tau"},
                  {6, 1, "sigma or tau"}};
    for (size_t n = 0; n < COUNT_OF(shares); n++) {
        struct watch watch = {
            .meddle = spoil, .round = shares[n].round, .byte = shares[n].place * LEN + LEN - 1};
        struct sim *sim = start_watched_batch(&watch);
        sim_run(sim, RUN_SILENCE_MAX);
        assert_int_equal(watch.last_round[2], shares[n].round);
        assert_true(sim_logged(sim, 2, shares[n].flaw));
        assert_true(scene_signs_at_once(sim, 1));
        scene_close(sim);
    }
    struct watch control = {0};
    scene_close(start_watched_batch(&control));
    assert_int_equal(control.last_round[2], PRESIGN_ROUNDS + 1);
}

static void name_signers(const struct watch *watch, struct sim_packet *packet,
                         struct run_message *run)
{
    if (packet->from != 1 || packet->to != 3)
        return;
    run->descriptor.signers = watch->signers;
    packet_write_run(packet, run);
}

static unsigned last_round_if_node_3_is_told(node_set signers)
{
    struct watch watch = {.meddle = name_signers, .signers = signers};
    struct sim *sim = start_watched_batch(&watch);
    sim_run(sim, A_LONG_WHILE);
    assert_true(scene_signs_at_once(sim, 1));
    scene_close(sim);
    return (unsigned)latest(watch.last_round[2], watch.last_round[3]);
}

TEST(members_that_disagree_on_the_signers_open_nothing)
{
    assert_in_range(last_round_if_node_3_is_told(node_bit(1) | node_bit(3)), 1, 2);
    assert_int_equal(last_round_if_node_3_is_told(node_bit(1) | node_bit(2)), PRESIGN_ROUNDS + 1);
}

/* Node 1 invites node 2. */
static bool joins(struct sim *sim, node_set members, node_set signers, unsigned size)
{
    struct watch watch = {0};
    struct run_message invitation = scene_invitation(sim, RUN_PRESIGN, 1, members);
    invitation.descriptor.signers = signers;
    invitation.descriptor.batch_size = size;
    watch.nonce = invitation.descriptor.nonce;
    scene_tamper(sim, watch_first_batch, &watch);
    scene_send_run(sim, 1, node_bit(2), &invitation);
    sim_run(sim, A_MOMENT);
    scene_tamper(sim, NULL, NULL);
    return watch.last_round[2] > 0;
}

TEST(a_batch_with_the_wrong_members_signers_or_size_is_refused)
{
    struct sim *sim = scene_open_ec(5, 2);
    assert_false(joins(sim, 0x03, 0x03, 4)); /* too few members */
    assert_false(joins(sim, 0x0f, 0x03, 4)); /* too many */
    assert_false(joins(sim, 0x07, 0x01, 4)); /* too few signers */
    assert_false(joins(sim, 0x07, 0x07, 4)); /* too many */
    assert_false(joins(sim, 0x07, 0x09, 4)); /* a signer is no member */
    assert_false(joins(sim, 0x07, 0x06, 4)); /* the leader is no signer */
    assert_false(joins(sim, 0x0e, 0x06, 4)); /* nor even a member */
    assert_false(joins(sim, 0x23, 0x03, 4)); /* a member is not in the roster */
    assert_false(joins(sim, 0x07, 0x03, 0));
    assert_false(joins(sim, 0x07, 0x03, BATCH_MAX + 1));
    assert_true(joins(sim, 0x07, 0x03, 4));
    assert_true(joins(sim, 0x13, 0x11, BATCH_MAX));
    scene_close(sim);
}

TEST(an_rsa_key_is_not_presigned_with)
{
    struct sim *sim = scene_open(3, 2);
    assert_false(joins(sim, 0x07, 0x03, 4));
    assert_true(sim_logged(sim, 2, "have no presignatures"));
    scene_close(sim);
}

/* The audit fails the simulation if the runs pile up. */
TEST(a_leader_that_floods_the_members_is_refused_and_others_are_not)
{
    struct sim *sim = scene_open_ec(3, 2);
    unsigned joined = 0;
    for (unsigned n = 0; n < AUDIT_RUNS_MAX + 8; n++)
        joined += joins(sim, 0x07, 0x03, 1);
    assert_int_equal(joined, AUDIT_RUNS_MAX);
    assert_true(scene_signs_at_once(sim, 2));
    sim_run(sim, A_LONG_WHILE);
    assert_true(joins(sim, 0x07, 0x03, 1));
    scene_close(sim);
}

enum lie {
    LIE_WRONG_SHARE,
    LIE_MALFORMED,
    LIE_SILENCE,
    LIE_SILENCE_TO_OTHERS, /* so that to the leader it is they who seem to stall */
    LIE_COUNT
};

static bool lie_in_presigning(struct sim *sim, struct sim_packet *packet)
{
    const enum lie *lie = sim->network.tamper_context;
    struct run_message run;
    if (!set_has(sim->ledger.liars, packet->from) || !packet_read_presigning(packet, &run) ||
        run.round != 3)
        return true;
    if (*lie == LIE_WRONG_SHARE)
        packet_flip_payload(packet, &run, LEN - 1);
    if (*lie == LIE_MALFORMED)
        buffer_truncate(&packet->bytes, packet->bytes.len - 1);
    if (*lie == LIE_SILENCE_TO_OTHERS)
        return packet->to == run.descriptor.initiator;
    return *lie != LIE_SILENCE;
}

struct verdict {
    unsigned signatures;
    node_set suspects; /* of the honest nodes */
};

#define SIGNATURES 40

static struct verdict sign_among_liars(unsigned nodes, unsigned threshold, node_set liars,
                                       enum lie lie)
{
    struct verdict verdict = {0};
    struct sim *sim = scene_open_ec(nodes, threshold);
    node_set honest = sim->roster.nodes & ~liars;
    sim->ledger.liars = liars;
    scene_tamper(sim, lie_in_presigning, &lie);
    /* Four nodes have three sets to try. Seven have more than may be stalled at once. */
    millis patience = nodes == 4 ? RUN_SILENCE_MAX / 5 : A_LONG_WHILE;
    for (millis until = sim->now + patience; sim->now < until && !scene_signs_at_once(sim, 1);)
        sim_run(sim, A_MOMENT);
    sim_run(sim, A_MOMENT);
    while (verdict.signatures < SIGNATURES && scene_signs_at_once(sim, 1))
        verdict.signatures++;
    FOR_EACH_NODE (i, honest)
        verdict.suspects |= suspects_now(sim->host[i].node);
    scene_close(sim);
    return verdict;
}

TEST(presigning_goes_on_with_t_liars_among_3t_plus_1)
{
    for (enum lie lie = 0; lie < LIE_COUNT; lie++) {
        assert_int_equal(sign_among_liars(4, 2, node_bit(2), lie).signatures, SIGNATURES);
        assert_int_equal(sign_among_liars(7, 3, node_bit(2) | node_bit(5), lie).signatures,
                         SIGNATURES);
    }
    assert_int_equal(sign_among_liars(4, 2, node_bit(2) | node_bit(3), LIE_WRONG_SHARE).signatures,
                     0);
}

TEST(a_single_liar_is_named_and_nobody_else)
{
    for (enum lie lie = 0; lie < LIE_SILENCE; lie++) {
        for (unsigned liar = 2; liar <= 3; liar++)
            assert_int_equal(sign_among_liars(4, 2, node_bit(liar), lie).suspects, node_bit(liar));
        for (unsigned liar = 2; liar <= 5; liar++)
            assert_int_equal(sign_among_liars(7, 3, node_bit(liar), lie).suspects, node_bit(liar));
    }
    assert_int_equal(sign_among_liars(4, 2, 0, LIE_WRONG_SHARE).suspects, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_share_of_e_is_sent_while_one_message_of_round_2_is_held_back),
        cmocka_unit_test(a_member_that_gets_a_bad_share_sends_nothing_more),
        cmocka_unit_test(members_that_disagree_on_the_signers_open_nothing),
        cmocka_unit_test(a_batch_with_the_wrong_members_signers_or_size_is_refused),
        cmocka_unit_test(an_rsa_key_is_not_presigned_with),
        cmocka_unit_test(a_leader_that_floods_the_members_is_refused_and_others_are_not),
        cmocka_unit_test(presigning_goes_on_with_t_liars_among_3t_plus_1),
        cmocka_unit_test(a_single_liar_is_named_and_nobody_else),
    };
    return RUN_TESTS(tests);
}
