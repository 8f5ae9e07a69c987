/* An issuer can make any number of key files, so together they are one accuser. */
#include "helpers/scene.h"
#include "world/forgery.h"

static void accuse_with_new_key_file(struct sim *sim, const struct sim_owned_key *owned,
                                     unsigned issuer)
{
    struct error err;
    struct id pin;
    struct keyring *ring = node_keyring(sim->host[1].node);
    rng_fill(&pin, sizeof(pin));
    struct entry *grant =
        sim_forge_grant(sim, sim_as_issuer(sim, issuer, &owned->owner), &owned->key->id, &pin, 1);
    assert_ok(sim_stores(sim, &sim->issuers[issuer].pin, 1, grant, &err), &err);
    keyring_lock(ring);
    keyring_accuse(ring, &pin, node_bit(3));
    keyring_unlock(ring);
    suspects_tick(sim->host[1].node);
}

TEST(it_takes_the_key_files_of_two_issuers_to_make_a_node_suspect)
{
    struct error err;
    struct sim *sim = scene_open(3, 2);
    sim_set_policy(sim, (struct sim_policy){.admins = 1, .quorum = 1, .issuers = 2, .keys_max = 1},
                   sim->roster.nodes);
    for (unsigned issuer = 0; issuer < 2; issuer++) {
        struct sim_owned_key owned =
            sim_owned_key_new(sim, issuer, issuer == 0 ? "i0-www" : "i1-www", FAMILY_RSA);
        assert_ok(sim_issuer_deals(sim, &owned, issuer, 1, sim->roster.nodes, &err), &err);
        for (unsigned n = 0; n <= ACCUSERS_MAX; n++)
            accuse_with_new_key_file(sim, &owned, issuer);
        assert_int_equal(suspects_now(sim->host[1].node), issuer == 0 ? 0 : node_bit(3));
    }
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_takes_the_key_files_of_two_issuers_to_make_a_node_suspect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
