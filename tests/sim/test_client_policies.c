/* The combiner under a chain of policies, of which its key file knows none or only the first. */
#include "helpers/packet.h"
#include "world/client.h"
#include "world/policy.h"

#include "protocol/policy_message.h"

#include <stdlib.h>

#define LIAR 1
#define A_MINUTE 60000

static const struct sim_policy first_retired = {.admins = 0xe, .quorum = 2};
static const struct sim_policy others_retired = {.admins = 0x30, .quorum = 2};

static struct sim *sim;
static struct sim_client *client;
static unsigned policy_requests;
static struct span false_roster;  /* the liar offers it with every answer */
static struct chain *false_chain; /* and says that this has more policies, whatever it is asked */
static uint64_t stated_version;   /* by the last request to the liar */

static void offer_false_roster(struct sim_packet *packet, struct message *reply)
{
    struct use_reply use;
    struct buffer out = {0};
    get_use_reply_to(&reply->body, reply->type, &use);
    use.newer_roster = false_roster;
    put_reply_header(&out, reply);
    put_use_reply_to(&out, reply->type, &use);
    buffer_free(&packet->bytes);
    packet->bytes = out;
}

static void offer_false_policy(struct sim_packet *packet, const struct message *reply)
{
    const struct policy *next = chain_policy(false_chain, stated_version + 1);
    struct buffer out = {0};
    put_reply_header(&out, reply);
    put_u64(&out, UINT64_MAX);
    put_id(&out, &(struct id){0});
    put_blob(&out, (next != NULL ? next : false_chain->newest)->encoded);
    put_blob(&out, NO_BYTES);
    buffer_free(&packet->bytes);
    packet->bytes = out;
}

static bool watch_replies(struct sim *unused, struct sim_packet *packet)
{
    struct message reply;
    struct error err;
    (void)unused;
    if (packet->to != SIM_OUTSIDER || !message_parse(buffer_span(&packet->bytes), &reply, &err) ||
        reply.kind != KIND_REPLY)
        return true;
    policy_requests += reply.type == MESSAGE_POLICY;
    stated_version = client->links.link[LIAR].asked_version;
    if (packet->from == LIAR && reply.type == MESSAGE_USE_AS && false_roster.len > 0)
        offer_false_roster(packet, &reply);
    else if (packet->from == LIAR && reply.type == MESSAGE_POLICY && false_chain != NULL)
        offer_false_policy(packet, &reply);
    return true;
}

static void new_process(void)
{
    if (client != NULL)
        sim_client_free(client);
    client = sim_client_new(sim, COMBINER_DEFAULTS);
}

static int start(void **state)
{
    sim = scene_open_family(*(enum key_family *)*state, 3, 2);
    client = NULL;
    false_roster = NO_BYTES;
    false_chain = NULL;
    new_process();
    return 0;
}

static int end(void **state)
{
    (void)state;
    sim_client_free(client);
    scene_close(sim);
    return 0;
}

static void watch(void)
{
    policy_requests = 0;
    sim->network.tamper = watch_replies;
}

/* Returns how long it took. */
static millis sign(unsigned count)
{
    millis started = sim->now;
    while (count-- > 0)
        assert_true(sim_client_signs(client, sim->keys[0], 1));
    return sim->now - started;
}

static void set_policies(struct sim_policy wish, unsigned count)
{
    while (count-- > 0)
        sim_set_policy(sim, wish, sim->roster.nodes);
    sim_run(sim, 1000);
}

static void change_roster(node_set enrolled, node_set removed)
{
    sim_change_roster(sim, enrolled, removed);
    sim_publish(sim, sim->roster_entry, sim->roster.nodes & ~enrolled);
    FOR_EACH_NODE (i, enrolled) {
        sim_replace_disk(sim, i, NULL);
        assert_true(sim_start(sim, i));
    }
    sim_run(sim, A_LONG_WHILE);
    FOR_EACH_NODE (i, removed)
        sim_kill(sim, i);
    scene_reshare(sim);
}

static uint64_t known_version(void)
{
    return chain_version(&client->health.trust.chain);
}

static bool has_newest_roster(void)
{
    return id_equal(&client->health.roster_hash, &sim->roster_entry->hash);
}

/* With the same nodes, and a generation that no later roster exceeds. */
static struct entry *last_roster_by(admin_set signers)
{
    struct error err;
    struct roster roster = sim->roster;
    roster.generation = UINT64_MAX;
    struct entry *entry = roster_sign(&roster, &sim->admin, &err);
    assert_non_null(entry);
    if (sim->chain.newest == NULL)
        return entry;
    struct entry *result =
        sim_sign_as(sim,
                    &(struct entry){.kind = ENTRY_ROSTER,
                                    .generation = roster.generation,
                                    .origin = {SIGNER_QUORUM, .policy = *chain_hash(&sim->chain)},
                                    .body = entry->body},
                    signers);
    free(entry);
    return result;
}

TEST(one_signature_verifies_no_policy_that_it_does_not_need)
{
    set_policies(first_retired, 5);
    change_roster(0, 0);
    watch();
    millis taken = sign(1);
    assert_int_equal(policy_requests, 0);
    assert_false(has_newest_roster());
    sign(10);
    assert_int_equal(known_version(), 5);
    assert_true(has_newest_roster());
    assert_true(taken < COMBINER_DEFAULTS.hedge);
}

TEST(signatures_neither_wait_for_policies_nor_keep_asking_for_them)
{
    sign(30);
    millis before = sign(30);
    set_policies(first_retired, 20);
    sim_run(sim, A_MINUTE);
    assert_true(sign(30) <= before);
    assert_int_equal(known_version(), 20);
    watch();
    sign(100);
    assert_int_equal(policy_requests, 0);
}

TEST(one_signature_follows_the_chain_to_a_node_that_it_needs)
{
    set_policies(first_retired, 2);
    change_roster(node_bit(4) | node_bit(5), 0);
    set_policies(others_retired, 2);
    change_roster(0, node_bit(1) | node_bit(2));
    sign(1);
    assert_int_equal(known_version(), 4);
    assert_true(has_newest_roster());
}

TEST(it_finds_new_nodes_while_the_old_ones_are_silent)
{
    set_policies(first_retired, 2);
    change_roster(node_bit(4) | node_bit(5), 0);
    change_roster(0, node_bit(1) | node_bit(2));
    client->silent = node_bit(1) | node_bit(2);
    sign(1);
    assert_true(has_newest_roster());
}

TEST(it_learns_from_peers_that_all_have_new_keys)
{
    set_policies(first_retired, 1);
    new_process();
    for (unsigned i = 1; i <= 3; i++) {
        set_policies(others_retired, 1);
        change_roster(node_bit(i), 0);
    }
    sign(1);
    assert_true(has_newest_roster());
}

static bool takes_false_roster(struct entry *roster)
{
    false_roster = roster->encoded;
    watch();
    sign(10);
    false_roster = NO_BYTES;
    free(roster);
    return client->health.roster.generation == UINT64_MAX;
}

TEST(it_takes_no_roster_of_retired_admins)
{
    struct entry *by_first = last_roster_by(0);
    set_policies(first_retired, 1);
    struct entry *by_quorum = last_roster_by(0x6);
    sign(10);
    assert_false(takes_false_roster(by_first));
    set_policies(others_retired, 1);
    sim_run(sim, A_MINUTE);
    sign(10);
    assert_false(takes_false_roster(by_quorum));
    assert_false(takes_false_roster(last_roster_by(0x6)));
    assert_false(takes_false_roster(last_roster_by(0x10)));
    sim_run(sim, A_MINUTE);
    assert_true(takes_false_roster(last_roster_by(0x30)));
}

TEST(a_policy_ends_a_roster_that_a_retired_admin_had_slipped_in)
{
    struct entry *by_first = last_roster_by(0);
    sign(10);
    set_policies(first_retired, 1);
    assert_true(takes_false_roster(by_first));
    sim_run(sim, A_MINUTE);
    sign(10);
    assert_true(has_newest_roster());
}

TEST(it_asks_no_released_node_for_policies)
{
    set_policies(first_retired, 1);
    change_roster(0, 0);
    new_process();
    client->released = ALL_NODES;
    node_health_note_failure(&client->health, LIAR, false, sim->now);
    sim_run(sim, 1000);
    watch();
    sign(10);
    assert_int_equal(policy_requests, 0);
    assert_int_equal(client->health.avoided, 0);
}

/* Each policy has only the first admin's signature. */
static void forge_chain(struct chain *chain, struct sim_policy wish, size_t bytes)
{
    struct error err;
    struct manifest manifest = {0};
    struct policy *model = sim_policy_draft(sim, wish, &manifest);
    struct policy_terms terms = model->terms;
    *chain = (struct chain){.cluster = sim->admin.pin};
    for (size_t used = 0; used < bytes; used += chain->newest->encoded.len) {
        static const uint8_t padding[POLICY_MAX / 2];
        terms.version = chain_version(chain) + 1;
        terms.parent = *chain_hash(chain);
        terms.sealed_parent_key = SPAN_OF(padding);
        chain_append(chain, sim_policy_sign(sim, policy_draft(&terms, &err), 1));
    }
    free(model);
    manifest_free(&manifest);
    false_chain = chain;
}

TEST(a_liar_is_asked_at_most_once_a_second_for_a_bad_policy)
{
    struct chain chain;
    forge_chain(&chain, first_retired, 1);
    struct entry *roster =
        sim_sign_as(sim,
                    &(struct entry){.kind = ENTRY_ROSTER,
                                    .generation = UINT64_MAX,
                                    .origin = {SIGNER_QUORUM, .policy = *chain_hash(&chain)},
                                    .body = sim->roster_entry->body},
                    0x6);
    false_roster = roster->encoded;
    watch();
    millis started = sim->now;
    while (sim->now < started + 3000) {
        sign(1);
        sim_run(sim, 20);
    }
    assert_in_range(policy_requests, 3 + 1, 3 + 3); /* each node once, and the liar again */
    assert_int_equal(known_version(), 0);
    assert_true(has_newest_roster());
    free(roster);
    chain_free(&chain);
}

TEST(an_endless_fork_is_cut_short)
{
    struct chain chain;
    forge_chain(&chain, (struct sim_policy){.admins = 1, .quorum = 1}, 2 * CHAIN_BYTES_MAX);
    watch();
    sign(300);
    assert_in_range(known_version(), 1, chain_version(&chain) / 2);
    assert_true(policy_requests <= known_version() + 3);
    assert_null(client->health.trust.chain.newest->older);
    chain_free(&chain);
}

#define SCENE(test, family)                                                                        \
    {                                                                                              \
#test " " #family, test, start, end, &(enum key_family)                                    \
        {                                                                                          \
            family                                                                                 \
        }                                                                                          \
    }
#define SCENES(test) SCENE(test, FAMILY_RSA), SCENE(test, FAMILY_EC)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENES(one_signature_verifies_no_policy_that_it_does_not_need),
        SCENE(signatures_neither_wait_for_policies_nor_keep_asking_for_them, FAMILY_RSA),
        SCENES(one_signature_follows_the_chain_to_a_node_that_it_needs),
        SCENES(it_finds_new_nodes_while_the_old_ones_are_silent),
        SCENES(it_learns_from_peers_that_all_have_new_keys),
        SCENES(it_takes_no_roster_of_retired_admins),
        SCENES(a_policy_ends_a_roster_that_a_retired_admin_had_slipped_in),
        SCENES(it_asks_no_released_node_for_policies),
        SCENES(a_liar_is_asked_at_most_once_a_second_for_a_bad_policy),
        SCENES(an_endless_fork_is_cut_short),
    };
    return RUN_TESTS(tests);
}
