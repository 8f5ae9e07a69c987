/*
 * Blame is kept by index, and a liar's successor takes its index. Each scenario runs twice: as a
 * control with the liar left in place, and with the liar replaced before the blame is reported.
 */
#include "helpers/impostor.h"
#include "helpers/packet.h"
#include "helpers/stock.h"
#include "world/client.h"

#define LIAR 2
#define BYSTANDER 3

static struct sim *sim;
static struct sim_client *client;

static void open_scene(enum key_family family, unsigned nodes)
{
    sim = scene_open_family(family, nodes, 2);
    client = sim_client_new(sim, (struct combiner_options){.timeout = 60000, .hedge = 100});
    assert_true(sim_client_signs(client, sim->keys[0], 1));
}

static void replace_liar(void)
{
    scene_replace(sim, LIAR);
    sim_run(sim, A_LONG_WHILE);
}

/* The nodes that any node has heard an accusation against, or suspects on its own. */
static node_set close_scene(void)
{
    node_set blamed = 0;
    for (unsigned n = 0; n < 8; n++)
        assert_true(sim_client_signs(client, sim->keys[0], 1));
    sim_run(sim, A_LONG_WHILE);
    FOR_EACH_NODE (i, sim->roster.nodes) {
        blamed |= suspects_now(sim->host[i].node);
        FOR_EACH_NODE (j, sim->roster.nodes)
            blamed |= sim->host[i].node->suspects.accusers[j][0].until != 0 ? node_bit(j) : 0;
    }
    sim_client_free(client);
    scene_close(sim);
    return blamed;
}

TEST(a_quiet_server_does_not_accuse_the_successor)
{
    for (unsigned is_replaced = 0; is_replaced <= 1; is_replaced++) {
        open_scene(FAMILY_RSA, 4);
        node_health_accuse(&client->health, node_bit(LIAR));
        if (is_replaced)
            replace_liar();
        assert_int_equal(close_scene(), is_replaced ? 0 : node_bit(LIAR));
    }
}

TEST(a_server_with_an_old_roster_may_still_accuse_the_nodes_that_it_knows)
{
    open_scene(FAMILY_RSA, 4);
    node_health_accuse(&client->health, node_bit(LIAR) | node_bit(BYSTANDER));
    replace_liar();
    assert_int_equal(close_scene(), node_bit(BYSTANDER));
}

/* A good signature with the successor would otherwise clear the liar, and leave its partner. */
TEST(a_bad_ecdsa_signature_is_not_put_down_to_the_liars_partner)
{
    for (unsigned is_replaced = 0; is_replaced <= 1; is_replaced++) {
        open_scene(FAMILY_EC, 4);
        node_health_note_signers(&client->health, node_bit(LIAR) | node_bit(BYSTANDER), 0);
        if (is_replaced) {
            bool is_foreign = false;
            struct error err;
            replace_liar();
            assert_ok(node_health_offer_roster(&client->health, sim->roster_entry->encoded,
                                               &is_foreign, &err),
                      &err);
        }
        node_health_note_signers(&client->health, 0, node_bit(LIAR));
        assert_int_equal(close_scene(), is_replaced ? 0 : node_bit(BYSTANDER));
    }
}

static bool spoil_presigning(struct sim *unused, struct sim_packet *packet)
{
    struct run_message run;
    (void)unused;
    if (packet->from == LIAR && packet_read_presigning(packet, &run) && run.round == 3)
        packet_flip_payload(packet, &run, run.payload.len - 1);
    return true;
}

/* While node 4 is down, no other set of members can show which one cheats. */
TEST(a_failed_batch_is_not_put_down_to_the_successor)
{
    for (unsigned is_replaced = 0; is_replaced <= 1; is_replaced++) {
        sim = scene_open_ec(4, 2);
        sim->ledger.liars = node_bit(LIAR);
        sim_kill(sim, 4);
        scene_tamper(sim, spoil_presigning, NULL);
        assert_false(sim_signs(sim, sim->keys[0], ALL_NODES));
        sim_kill(sim, LIAR);
        if (is_replaced) {
            scene_tamper(sim, NULL, NULL);
            sim_change_roster(sim, node_bit(LIAR), 0);
            sim_publish(sim, sim->roster_entry, sim_running(sim));
        }
        assert_true(sim_start(sim, 4));
        sim_run(sim, A_LONG_WHILE);
        client = sim_client_new(sim, COMBINER_DEFAULTS);
        assert_true(sim_client_signs(client, sim->keys[0], SIM_OPERATIONS_MAX));
        assert_true(sim_start(sim, LIAR));
        assert_int_equal(close_scene(), is_replaced ? 0 : node_bit(LIAR));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quiet_server_does_not_accuse_the_successor),
        cmocka_unit_test(a_server_with_an_old_roster_may_still_accuse_the_nodes_that_it_knows),
        cmocka_unit_test(a_bad_ecdsa_signature_is_not_put_down_to_the_liars_partner),
        cmocka_unit_test(a_failed_batch_is_not_put_down_to_the_successor),
    };
    return RUN_TESTS(tests);
}
