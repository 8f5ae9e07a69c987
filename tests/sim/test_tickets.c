/* Who answers a ticket, how often and for how long, and clients that misuse them. */
#include "helpers/stock.h"

#include "crypto/ecdsa/sign.h"

#define BATCH_LIFE 600000
#define SIGNER_BATCH_LIFE 3000000

static node_set who_answers(struct sim *sim, const struct ticket *ticket)
{
    unsigned answers[NODE_SLOTS] = {0};
    node_set answered = 0;
    sim_race(sim, sim->keys[0], ticket, 6, answers);
    FOR_EACH_NODE (i, ALL_NODES) {
        assert_in_range(answers[i], 0, 1);
        answered |= answers[i] > 0 ? node_bit(i) : 0;
    }
    return answered;
}

/* The racers also ask the other members, and claim that those are signers. */
TEST(racing_requests_get_one_answer_from_each_signer_and_none_from_others)
{
    struct sim *sim = scene_open_stocked(5, 3);
    sim->network.jitter = 5;
    for (unsigned n = 0; n < 40; n++) {
        struct ticket ticket = scene_ticket(sim, 1 + n % 5);
        assert_int_equal(set_size(ticket.signers), 3);
        assert_int_equal(who_answers(sim, &ticket), ticket.signers);
        assert_int_equal(who_answers(sim, &ticket), 0);
    }
    scene_close(sim);
}

/* As if node 2 had been resumed from a snapshot of its memory. */
static void assert_audit_notices_copy(unsigned offset, const char *failure)
{
    struct sim *sim = scene_open_stocked(3, 2);
    struct ticket ticket = scene_ticket(sim, 1);
    struct batch *batch = scene_batch(sim, 2, &ticket.batch);
    uint8_t copy[PRESIGNATURE_MAX_LEN];
    size_t len = presignature_len(batch->curve);
    idle_row_cipher(batch->secret->key, ticket.position,
                    (struct span){batch_ciphertext(batch, ticket.position), len}, copy);
    assert_true(sim_redeem(sim, sim->keys[0], &ticket));
    assert_string_equal(sim->failure, "");

    ticket = offset > 0 ? scene_ticket(sim, 1) : ticket;
    idle_row_cipher(batch->secret->key, ticket.position, (struct span){copy, len},
                    batch_ciphertext(batch, ticket.position));
    batch->secret->used[ticket.position / 8] = 0;
    (void)sim_redeem(sim, sim->keys[0], &ticket);
    assert_non_null(strstr(sim->failure, failure));
    sim_free(sim);
}

TEST(the_audit_notices_a_second_answer_and_a_repeated_r)
{
    assert_audit_notices_copy(0, AUDIT_ANSWERED_TWICE);
    assert_audit_notices_copy(1, AUDIT_R_REPEATS);
}

TEST(the_audit_notices_a_stock_that_piles_up)
{
    struct sim *sim = scene_open_stocked(3, 2);
    struct ticket ticket = scene_ticket(sim, 1);
    struct batch *batch = scene_batch(sim, 1, &ticket.batch);
    unsigned size = batch->size;
    batch->size = AUDIT_STOCK_BYTES_MAX;
    sim_run(sim, A_LONG_WHILE);
    batch->size = size;
    assert_non_null(strstr(sim->failure, AUDIT_PILES_UP));
    sim_free(sim);
}

/* The audit compares every r with all before it. */
TEST(no_r_repeats_across_restarts_and_epochs)
{
    struct sim *sim = scene_open_stocked(3, 2);
    for (unsigned n = 0; n < 12; n++) {
        struct ticket spent = scene_ticket(sim, 1);
        assert_true(sim_redeem(sim, sim->keys[0], &spent));
        node_set restarted = n % 4 == 3 ? sim->roster.nodes : node_bit(n % 4);
        FOR_EACH_NODE (i, restarted)
            sim_cut_power(sim, i);
        FOR_EACH_NODE (i, restarted)
            assert_true(sim_start(sim, i));
        if (restarted == 0)
            scene_reshare(sim);
        sim_run(sim, 3000);
        assert_int_equal(who_answers(sim, &spent), 0);
        for (unsigned left = 9; left > 0; left--)
            assert_true(scene_signs_at_once(sim, 1 + left % 3));
    }
    assert_int_equal(sim->audit.answers, 2 * (1 + 12 * 10));
    scene_close(sim);
}

static void restart_node(struct sim *sim, unsigned index)
{
    sim_cut_power(sim, index);
    assert_true(sim_start(sim, index));
    sim_run(sim, 5000);
}

static void restart_signer(struct sim *sim)
{
    restart_node(sim, 2);
}

static void restart_other_member(struct sim *sim)
{
    restart_node(sim, 3);
}

static void break_link_to_signer(struct sim *sim)
{
    sim_break_link(sim, sim_dialled_link(sim, 1, 2));
}

static void break_link_from_signer(struct sim *sim)
{
    sim_break_link(sim, sim_dialled_link(sim, 2, 1));
}

static void break_link_to_other_member(struct sim *sim)
{
    sim_break_link(sim, sim_dialled_link(sim, 1, 3));
}

static void outlast_batch(struct sim *sim)
{
    sim_run(sim, BATCH_LIFE + 5000);
}

static void outlast_signers_batch(struct sim *sim)
{
    sim_run(sim, SIGNER_BATCH_LIFE + 5000);
}

static void nearly_outlast_batch(struct sim *sim)
{
    sim_run(sim, BATCH_LIFE - 5000);
}

/* Which of its signers, 1 and 2, still have node 1's batch afterwards. */
static node_set keepers_after(void (*event)(struct sim *sim))
{
    struct sim *sim = scene_open_stocked(3, 2);
    struct ticket ticket = scene_ticket(sim, 1);
    node_set keepers = 0;
    assert_int_equal(ticket.signers, 0x03);
    event(sim);
    sim_run(sim, 3000);
    FOR_EACH_NODE (i, sim->roster.nodes)
        keepers |= scene_batch(sim, i, &ticket.batch) != NULL ? node_bit(i) : 0;
    assert_int_equal(who_answers(sim, &ticket), keepers);
    FOR_EACH_NODE (i, sim->roster.nodes)
        assert_true(scene_signs_at_once(sim, i));
    scene_close(sim);
    return keepers;
}

TEST(a_batch_dies_with_its_epoch_and_on_expiry)
{
    assert_int_equal(keepers_after(scene_reshare), 0);
    assert_int_equal(keepers_after(outlast_batch), 0x02);
    assert_int_equal(keepers_after(outlast_signers_batch), 0);
    assert_int_equal(keepers_after(nearly_outlast_batch), 0x03);
}

TEST(a_leader_learns_that_a_link_between_two_other_signers_broke)
{
    struct sim *sim = scene_open_stocked(5, 3);
    struct ticket broken = scene_ticket(sim, 1);
    struct ticket whole = scene_ticket(sim, 3);
    assert_int_equal(broken.signers, 0x07);
    sim_break_link(sim, sim_dialled_link(sim, 2, 3));
    sim_run(sim, A_MOMENT);
    assert_null(scene_batch(sim, 1, &broken.batch));
    assert_true(sim_redeem(sim, sim->keys[0], &whole));
    scene_close(sim);
}

TEST(a_batch_dies_when_a_signer_restarts_or_its_link_breaks)
{
    assert_int_equal(keepers_after(restart_signer), 0);
    assert_int_equal(keepers_after(break_link_to_signer), 0);
    assert_int_equal(keepers_after(break_link_from_signer), 0);
    assert_int_equal(keepers_after(restart_other_member), 0x03);
    assert_int_equal(keepers_after(break_link_to_other_member), 0x03);
}

/* Another key file for the same key. */
static struct id enrol_client(struct sim *sim)
{
    struct error err;
    const struct client_entry client = {.pin = id_of(7),
                                        .generation = sim->generation + 1,
                                        .key_id = sim->keys[0]->id,
                                        .name = "greedy",
                                        .rights = RIGHT_SIGN};
    struct entry *entry = client_entry_sign(&client, &sim->admin, &err);
    assert_ok(entry != NULL, &err);
    sim_publish(sim, entry, sim->roster.nodes);
    free(entry);
    sim_run(sim, A_MOMENT);
    return client.pin;
}

TEST(a_forged_ticket_burns_no_presignature)
{
    struct sim *sim = scene_open_stocked(3, 2);
    struct ticket mine = scene_ticket(sim, 1);
    struct ticket theirs = scene_ticket(sim, 1);
    struct ticket forged[] = {mine, theirs, theirs, theirs, theirs};
    forged[0].position = theirs.position;
    forged[1].tag[TICKET_TAG_LEN - 1] ^= 1;
    forged[2].position = UINT16_MAX;
    forged[3].position = scene_batch(sim, 1, &theirs.batch)->size;
    forged[4].batch = id_of(1);
    for (size_t n = 0; n < COUNT_OF(forged); n++)
        assert_int_equal(who_answers(sim, &forged[n]), 0);
    assert_true(sim_redeem(sim, sim->keys[0], &theirs));
    assert_true(sim_redeem(sim, sim->keys[0], &mine));
    scene_close(sim);
}

#define GRABS 120

/* Returns how many tickets it got. With `forges`, each request pretends to redeem one. */
static unsigned grab(struct sim *sim, const struct id *pin, bool forges)
{
    struct sim_call *calls[GRABS][NODE_SLOTS] = {0};
    struct use_request use = sim_ecdsa_request(sim, sim->keys[0], NO_BYTES);
    unsigned tickets = 0;
    use.wants_ticket = true;
    use.ticket.signers = forges ? 0x03 : 0;
    for (size_t n = 0; n < GRABS; n++)
        calls[n][1] = sim_call_use(sim, pin, 1, &use);
    for (size_t n = 0; n < GRABS; n++) {
        struct use_reply replies[NODE_SLOTS] = {0};
        sim_collect(sim, calls[n], node_bit(1), replies);
        tickets += replies[1].ticket.signers != 0;
    }
    return tickets;
}

/* The audit bounds the memory throughout. */
static void assert_hoarder_is_held_back(bool forges)
{
    struct sim *sim = scene_open_stocked(3, 2);
    const struct id hoarder = enrol_client(sim);
    millis start = sim->now;
    unsigned asked = 0;
    unsigned hoard = 0;
    for (; sim->now < start + 3200; asked += GRABS) {
        hoard += grab(sim, &hoarder, forges);
        assert_true(scene_signs_at_once(sim, 1));
        sim_run(sim, 40);
    }
    unsigned allowed = 2048 + (unsigned)(sim->now - start) / 10 + 1;
    assert_in_range(hoard, allowed / 2, allowed);
    assert_true(asked > 2 * allowed);
    scene_close(sim);
}

TEST(a_client_that_hoards_or_forges_tickets_starves_nobody)
{
    assert_hoarder_is_held_back(false);
    assert_hoarder_is_held_back(true);
}

TEST(a_client_cannot_fill_the_line_of_those_who_wait)
{
    struct sim *sim = scene_open_ec(3, 2);
    const struct id hoarder = enrol_client(sim);
    struct use_request use = sim_ecdsa_request(sim, sim->keys[0], NO_BYTES);
    use.wants_ticket = true;
    for (unsigned n = 0; n < 5000; n++)
        (void)sim_call_use(sim, &hoarder, 1, &use);
    sim_run(sim, 2);
    assert_int_equal(sim->host[1].node->ticket_queue.count, 2048);
    assert_true(scene_signs_at_once(sim, 1));
    sim_run(sim, TICKET_WAIT + A_MOMENT);
    assert_int_equal(sim->host[1].node->ticket_queue.count, 0);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(racing_requests_get_one_answer_from_each_signer_and_none_from_others),
        cmocka_unit_test(the_audit_notices_a_second_answer_and_a_repeated_r),
        cmocka_unit_test(the_audit_notices_a_stock_that_piles_up),
        cmocka_unit_test(no_r_repeats_across_restarts_and_epochs),
        cmocka_unit_test(a_batch_dies_with_its_epoch_and_on_expiry),
        cmocka_unit_test(a_leader_learns_that_a_link_between_two_other_signers_broke),
        cmocka_unit_test(a_batch_dies_when_a_signer_restarts_or_its_link_breaks),
        cmocka_unit_test(a_forged_ticket_burns_no_presignature),
        cmocka_unit_test(a_client_that_hoards_or_forges_tickets_starves_nobody),
        cmocka_unit_test(a_client_cannot_fill_the_line_of_those_who_wait),
    };
    return RUN_TESTS(tests);
}
