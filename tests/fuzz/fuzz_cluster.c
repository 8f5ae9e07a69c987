/*
 * The state machines. The input picks a key and four things to happen, and then edits what node 2
 * sends meanwhile. The simulator checks its safety rules after every step.
 */
#include "fuzz.h"

#include "world/ec.h"
#include "world/keygen.h"

#define LIAR 2U
#define ACTIONS 4
#define PAUSE 300

enum action {
    NOTHING,
    RESHARE,
    RESHARE_LED_BY_LIAR,
    SIGN,
    RESTART,
    HEAL,
    ADD_NODE,
    GENERATE,
    ACTION_COUNT
};

static bool edit(struct sim *sim, struct sim_packet *packet)
{
    if (packet->from != LIAR)
        return true;
    struct delivery delivery = edits_apply(sim->network.tamper_context, &packet->bytes);
    packet->delay = delivery.delay;
    if (delivery.copies > 1)
        sim_inject(sim, packet->link, buffer_span(&packet->bytes));
    return delivery.copies > 0;
}

static bool act(struct sim *sim, enum action action)
{
    struct error err;
    switch (action) {
    case RESHARE:
    case RESHARE_LED_BY_LIAR:
        return sim_reshare(sim, sim->keys[0], action == RESHARE ? 1 : LIAR, &err);
    case SIGN:
        return sim_signs(sim, sim->keys[0], ALL_NODES);
    case RESTART:
        sim_cut_power(sim, 1);
        return sim_start(sim, 1);
    case HEAL:
        sim_replace_disk(sim, 3, NULL);
        return sim_start(sim, 3);
    case ADD_NODE:
        sim_change_roster(sim, node_bit(4), 0);
        return sim_start(sim, 4);
    case GENERATE:
        return sim_generate(sim,
                            sim->keys[0]->public_key.family == FAMILY_ED25519 ? FAMILY_ED25519
                                                                              : FAMILY_EC,
                            2, 1, &err) != NULL;
    default:
        return true;
    }
}

bool fuzz_one(struct span input)
{
    struct reader in = reader_of(input);
    enum fuzz_key kind = get_u8(&in) % KEY_KIND_COUNT;
    struct span actions = get_span(&in, ACTIONS);
    struct edits edits = {.script = in};
    struct sim *sim = fuzz_cluster(kind);
    sim->ledger.liars = node_bit(LIAR);
    sim->network.tamper = edit;
    sim->network.tamper_context = &edits;
    bool ok = true;
    for (size_t i = 0; i < actions.len && actions.data[i] % ACTION_COUNT != NOTHING; i++) {
        ok &= act(sim, actions.data[i] % ACTION_COUNT);
        sim_run(sim, PAUSE);
    }
    FOR_EACH_NODE (i, sim->roster.nodes)
        ok &= !sim_logged(sim, i, "malformed");
    fuzz_cluster_free(sim);
    return ok;
}

void fuzz_make_seeds(void)
{
    static const uint8_t plots[][1 + ACTIONS] = {
        {KEY_T_RSA, RESHARE, SIGN},
        {KEY_T_RSA, RESHARE_LED_BY_LIAR, RESTART, SIGN},
        {KEY_T_RSA, HEAL, RESHARE},
        {KEY_T_RSA, ADD_NODE, RESHARE},
        {KEY_D_RSA, RESHARE, SIGN},
        {KEY_EC, SIGN, RESHARE},
        {KEY_EC, HEAL},
        {KEY_ED25519, SIGN, RESHARE, HEAL},
        {KEY_T_RSA, GENERATE},
        {KEY_ED25519, GENERATE},
    };
    for (size_t i = 0; i < COUNT_OF(plots); i++) {
        struct buffer input = {0};
        put_span(&input, SPAN_OF(plots[i]));
        put_idle_edits(&input, 3);
        fuzz_seed(&input);
    }
    struct buffer ruined = {0};
    put_span(&ruined, SPAN_OF(plots[0]));
    put_ruinous_edits(&ruined);
    fuzz_seed(&ruined);
}
