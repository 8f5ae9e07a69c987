#include "helpers/stock.h"

struct sim *scene_open_ec(unsigned nodes, unsigned threshold)
{
    return scene_open_family(FAMILY_EC, nodes, threshold);
}

struct sim *scene_open_stocked(unsigned nodes, unsigned threshold)
{
    struct sim *sim = scene_open_ec(nodes, threshold);
    FOR_EACH_NODE (i, nodes == 2 * threshold - 1 ? node_bit(1) : sim->roster.nodes)
        assert_true(scene_signs_at_once(sim, i));
    sim_run(sim, A_MOMENT);
    return sim;
}

struct ticket scene_ticket(struct sim *sim, unsigned leader)
{
    struct ticket ticket = sim_ticket(sim, sim->keys[0], leader, 0);
    assert_true(set_has(ticket.signers, leader));
    return ticket;
}

bool scene_signs_at_once(struct sim *sim, unsigned leader)
{
    struct ticket ticket = sim_ticket(sim, sim->keys[0], leader, 0);
    return sim_redeem(sim, sim->keys[0], &ticket);
}

struct batch *scene_batch(const struct sim *sim, unsigned index, const struct id *batch_id)
{
    struct batch *batch = NULL;
    TAILQ_FOREACH (batch, &stock_of(sim_node_key(sim, index, sim->keys[0]))->batches, in_stock) {
        if (id_equal(&batch->id, batch_id))
            break;
    }
    return batch;
}

unsigned scene_stock(const struct sim *sim, unsigned leader)
{
    unsigned tickets = 0;
    const struct batch *batch = NULL;
    TAILQ_FOREACH (batch, &stock_of(sim_node_key(sim, leader, sim->keys[0]))->batches, in_stock)
        tickets += batch->unissued;
    return tickets;
}
