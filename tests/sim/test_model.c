/*
 * Every state of a small model of staging, adopting and erasing. It allows more than real nodes do:
 * a node may stage any epoch at any time, whoever leads, and a report counts for ever, however late
 * it arrives. Liars hold nothing and claim everything. They and the nodes that lose their disks
 * number at most Q - k. Epochs are their ranks, and a set of them is a bit mask.
 */
#include "random_runs/weakness.h"
#include "world/sim.h"

#include "protocol/epoch_rules.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define MODEL_NODES_MAX 5
#define STATES_MAX (1U << 21)
#define SLOT_COUNT (2 * STATES_MAX)

struct model {
    unsigned nodes;
    unsigned threshold;
    unsigned liars; /* the leader is one of them, if there are any */
    unsigned epochs;
    enum weakness weakness;
};

struct honest_node {
    uint8_t written; /* the synced ones too */
    uint8_t synced;
    uint8_t reported;
    uint8_t adopted;
    uint8_t was_wiped;
};

struct state {
    struct honest_node node[MODEL_NODES_MAX];
    uint8_t highest_adopted;
};

struct search {
    struct model model;
    unsigned honest;
    struct state *states; /* in the order found, which makes it the queue too */
    uint32_t count;
    uint32_t *slots; /* a hash table of positions in `states`, plus 1 */
};

static int compare_nodes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct honest_node));
}

/* Nodes are interchangeable, so a state is kept with its nodes sorted. */
static void reach(struct search *search, struct state state)
{
    qsort(state.node, search->honest, sizeof(state.node[0]), compare_nodes);
    uint32_t slot = 0;
    for (size_t i = 0; i < sizeof(state); i++)
        slot = (slot ^ ((const uint8_t *)&state)[i]) * 0x9e3779b1U + (slot >> 15);
    for (slot %= SLOT_COUNT; search->slots[slot] != 0; slot = (slot + 1) % SLOT_COUNT) {
        if (memcmp(&search->states[search->slots[slot] - 1], &state, sizeof(state)) == 0)
            return;
    }
    assert_true(search->count < STATES_MAX);
    search->states[search->count++] = state;
    search->slots[slot] = search->count;
}

static void become(struct search *search, struct state state, unsigned index,
                   struct honest_node node)
{
    node.reported |= search->model.weakness == WEAKNESS_NO_SYNC ? node.written : node.synced;
    if (compare_nodes(&node, &state.node[index]) == 0)
        return;
    state.node[index] = node;
    if (node.adopted > state.highest_adopted)
        state.highest_adopted = node.adopted;
    reach(search, state);
}

static struct honest_node keeping(struct honest_node node, unsigned epochs)
{
    node.written &= (uint8_t)epochs;
    node.synced &= (uint8_t)epochs;
    return node;
}

static struct honest_node staging(const struct model *model, struct honest_node node,
                                  unsigned epoch)
{
    if (model->weakness == WEAKNESS_ONE_SLOT)
        node = keeping(node, 1U << node.adopted | 1U << epoch);
    node.written |= (uint8_t)(1U << epoch);
    return node;
}

static struct honest_node adopting(const struct model *model, struct honest_node node,
                                   unsigned epoch)
{
    node.adopted = (uint8_t)epoch;
    return model->weakness == WEAKNESS_ERASE_HIGHER ? keeping(node, (2U << epoch) - 1) : node;
}

static bool may_adopt(const struct search *search, const struct state *state, unsigned epoch)
{
    const struct model *model = &search->model;
    unsigned reports = model->liars;
    for (unsigned i = 0; i < search->honest; i++)
        reports += state->node[i].reported >> epoch & 1U;
    if (model->weakness == WEAKNESS_TRUST_LEADER && model->liars > 0)
        return reports > model->liars;
    return reports >= (model->weakness == WEAKNESS_SMALL_QUORUM
                           ? model->threshold
                           : rule_quorum(model->nodes, model->threshold));
}

static bool may_wipe(const struct search *search, const struct state *state, unsigned index)
{
    unsigned faulty = search->model.liars;
    for (unsigned i = 0; i < search->honest; i++)
        faulty += i == index || state->node[i].was_wiped;
    return faulty <= ledger_tolerance(search->model.nodes, search->model.threshold);
}

static void take_every_step(struct search *search, struct state state, unsigned index)
{
    const struct honest_node node = state.node[index];
    for (unsigned epoch = 0; epoch < search->model.epochs; epoch++) {
        if (epoch < node.adopted)
            become(search, state, index, keeping(node, ~(1U << epoch)));
        else if (node.written == node.synced) /* it writes one file at a time */
            become(search, state, index, staging(&search->model, node, epoch));
        if (epoch > node.adopted && may_adopt(search, &state, epoch))
            become(search, state, index, adopting(&search->model, node, epoch));
    }
    struct honest_node after_sync = node;
    after_sync.synced = node.written;
    become(search, state, index, after_sync);
    become(search, state, index, keeping(node, node.synced)); /* a power cut */
    if (may_wipe(search, &state, index))
        become(search, state, index,
               (struct honest_node){.reported = node.reported, .was_wiped = true});
}

static bool is_lost(const struct search *search, const struct state *state)
{
    unsigned holders = 0;
    for (unsigned i = 0; i < search->honest; i++)
        holders += state->node[i].written >> state->highest_adopted & 1U;
    return holders < search->model.threshold;
}

static bool can_lose_key(struct model model)
{
    struct search search = {.model = model,
                            .honest = model.nodes - model.liars,
                            .states = sim_allocate(STATES_MAX * sizeof(struct state)),
                            .slots = sim_allocate(SLOT_COUNT * sizeof(uint32_t))};
    struct state first = {0};
    for (unsigned i = 0; i < search.honest; i++)
        first.node[i] = (struct honest_node){.written = 1, .synced = 1, .reported = 1};
    reach(&search, first);
    bool lost = false;
    for (uint32_t at = 0; at < search.count && !lost; at++) {
        lost = is_lost(&search, &search.states[at]);
        for (unsigned i = 0; i < search.honest; i++)
            take_every_step(&search, search.states[at], i);
    }
    print_message("(%u,%u), liars: %u, epochs: %u, states: %u, key %s\n", model.nodes,
                  model.threshold, model.liars, model.epochs, search.count, lost ? "lost" : "kept");
    if (!lost)
        assert_int_equal(search.states[search.count - 1].highest_adopted, model.epochs - 1);
    free(search.states);
    free(search.slots);
    return lost;
}

static void the_rules_keep_the_key(void **state)
{
    static const struct model models[] = {
        {2, 2, 0, 4, WEAKNESS_NONE}, {3, 3, 0, 4, WEAKNESS_NONE}, {3, 2, 0, 4, WEAKNESS_NONE},
        {3, 2, 1, 4, WEAKNESS_NONE}, {4, 2, 0, 3, WEAKNESS_NONE}, {4, 2, 1, 4, WEAKNESS_NONE},
        {4, 3, 1, 4, WEAKNESS_NONE}, {5, 3, 1, 3, WEAKNESS_NONE}, {5, 3, 2, 4, WEAKNESS_NONE},
        {5, 3, 0, 2, WEAKNESS_NONE},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(models); i++)
        assert_false(can_lose_key(models[i]));
}

static void each_weakened_rule_loses_it(void **state)
{
    (void)state;
    for (enum weakness weakness = WEAKNESS_NONE + 1; weakness < WEAKNESS_COUNT; weakness++)
        assert_true(can_lose_key((struct model){3, 2, 1, 4, weakness}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rules_keep_the_key),
        cmocka_unit_test(each_weakened_rule_loses_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
