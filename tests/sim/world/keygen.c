/* The admin's side of generating a key. */
#include "world/keygen.h"

#include "crypto/feldman/group.h"
#include "world/policy.h"

#define ASKING_PATIENCE 15000
#define ASKING_PERIOD 50

static const struct group *group_for(const struct sim_key *key)
{
    return group_of(key->family->group);
}

static struct sim_call *request(struct sim *sim, const struct sim_keygen *keygen, unsigned node,
                                bool leads)
{
    struct buffer body = {0};
    put_id(&body, &keygen->key->id);
    put_u8(&body, group_for(keygen->key)->id);
    put_u8(&body, keygen->threshold);
    put_u8(&body, leads);
    struct sim_call *call = sim_admin_call(sim, node, MESSAGE_GENERATE, buffer_span(&body));
    buffer_free(&body);
    return call;
}

/* The commitments are empty until the node has its share. */
static bool await_commitments(struct sim *sim, struct sim_call *call, struct span *commitments,
                              struct error *err)
{
    struct message reply;
    if (!sim_admin_await(sim, call, &reply, err))
        return false;
    *commitments = get_blob(&reply.body);
    return message_done(&reply, err);
}

bool sim_keygen_announce(struct sim *sim, struct sim_keygen *keygen, node_set nodes,
                         struct error *err)
{
    struct span commitments;
    bool ok = true;
    sim_trace(sim, "the admin asks %#x to generate %s", nodes, keygen->key->name);
    FOR_EACH_NODE (i, nodes)
        keygen->calls[i] = request(sim, keygen, i, false);
    FOR_EACH_NODE (i, nodes)
        ok = ok && await_commitments(sim, keygen->calls[i], &commitments, err);
    return ok;
}

static bool fetch_commitments(struct sim *sim, const struct sim_keygen *keygen, unsigned node,
                              bool leads, struct span *commitments, struct error *err)
{
    for (millis until = sim->now + ASKING_PATIENCE; sim->now < until && sim_ok(sim);) {
        struct sim_call *call = request(sim, keygen, node, leads);
        bool ok = await_commitments(sim, call, commitments, err);
        sim_hang_up(sim, call);
        if (!ok || commitments->len > 0)
            return ok;
        sim_run(sim, ASKING_PERIOD);
    }
    return FAIL(err, ERROR_TIMEOUT, "n%u does not finish", node);
}

static bool agree(struct sim *sim, const struct sim_keygen *keygen, unsigned leader,
                  struct span *agreed, struct error *err)
{
    if (!fetch_commitments(sim, keygen, leader, true, agreed, err))
        return false;
    FOR_EACH_NODE (i, sim->roster.nodes) {
        struct span reported;
        if (!fetch_commitments(sim, keygen, i, false, &reported, err))
            return false;
        if (!span_equal_var(reported, *agreed))
            return FAIL(err, ERROR_WRONG_ANSWER, "the nodes report different commitments");
    }
    return true;
}

static void hang_up(struct sim *sim, const struct sim_keygen *keygen)
{
    FOR_EACH_NODE (i, ALL_NODES) {
        if (keygen->calls[i] != NULL)
            sim_hang_up(sim, keygen->calls[i]);
    }
}

static bool finish(struct sim *sim, struct sim_keygen *keygen, unsigned leader, struct error *err)
{
    const struct group *group = group_for(keygen->key);
    struct sim_key *key = keygen->key;
    struct sharing sharing = {
        .key = &key->public_key, .threshold = keygen->threshold, .members = sim->roster.nodes};
    bool ok = agree(sim, keygen, leader, &sharing.commitments, err);
    if (ok) {
        struct buffer no_shares[NODE_SLOTS] = {0};
        group->ops->put_public_key(&key->encoded, group, sharing.commitments.data);
        sim_require(public_key_decode(&key->public_key, buffer_span(&key->encoded), err), err);
        sim_send_deal(sim, key, group->scheme, &sharing, no_shares);
        sim_run(sim, 2 + 2 * (millis)sim->network.jitter); /* the deal must beat the hang-up */
    }
    hang_up(sim, keygen);
    return ok;
}

struct sim_key *sim_generate(struct sim *sim, enum key_family family, unsigned threshold,
                             unsigned leader, struct error *err)
{
    struct sim_keygen keygen = {.key = sim_key_blank(sim, family), .threshold = threshold};
    if (sim_keygen_announce(sim, &keygen, sim->roster.nodes, err) &&
        finish(sim, &keygen, leader, err))
        return keygen.key;
    sim_trace(sim, "%s is not generated: %s", keygen.key->name, err->text);
    hang_up(sim, &keygen);
    sim_key_free(sim->keys[--sim->key_count]);
    return NULL;
}
