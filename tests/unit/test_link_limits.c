/* Which link has to go when there is one too many. A slot is its own owner here. */
#include "support/unit.h"

#include "aux-daemon/net/link_limits.h"

static const struct id stranger;
static const struct id client = {{1}};
static const struct id other_client = {{2}};
static const struct id node = {{3}};

static struct link_limits link_limits;
static struct link_slot slots[LINKS_MAX + 1];
static size_t used;

/* Returns the party's own slot that has to go for the last of them. */
static struct link_slot *arrive(const struct id *pin, size_t count)
{
    size_t most = pin == &stranger ? STRANGER_LINKS_MAX
                  : pin == &node   ? LINKS_PER_ROLE_MAX
                                   : LINKS_PER_CLIENT_MAX;
    for (size_t i = 0; i < count; i++) {
        struct link_slot *link_slot = &slots[used++];
        *link_slot = (struct link_slot){.owner = link_slot};
        assert_true(link_limits_add(&link_limits, link_slot, pin, most));
    }
    return link_limits_own_surplus(&slots[used - 1]);
}

static int clear(void **state)
{
    (void)state;
    while (used > 0)
        link_limits_remove(&link_limits, &slots[--used]);
    link_limits_destroy(&link_limits);
    link_limits = (struct link_limits){0};
    return 0;
}

TEST(a_party_past_its_own_limit_loses_its_quietest)
{
    link_limits.most = LINKS_MAX;
    assert_null(arrive(&client, LINKS_PER_CLIENT_MAX));
    assert_null(arrive(&stranger, STRANGER_LINKS_MAX));
    link_slot_note_activity(&slots[0], 1);
    assert_ptr_equal(arrive(&client, 1), &slots[1]);
    assert_null(arrive(&stranger, 1));
    assert_null(link_limits_stalled_stranger(&link_limits, false, 1999));
    assert_ptr_equal(link_limits_stalled_stranger(&link_limits, false, 2000),
                     &slots[LINKS_PER_CLIENT_MAX]);
}

TEST(only_a_known_peer_displaces_an_idle_link_of_the_hoarder)
{
    link_limits.most = 32;
    assert_null(arrive(&other_client, 24));
    assert_null(arrive(&stranger, 4));
    assert_null(link_limits_idle_surplus(&link_limits, 2000));
    assert_null(link_limits_stalled_stranger(&link_limits, true, 2000));
    assert_null(arrive(&client, 1));
    assert_null(link_limits_idle_surplus(&link_limits, 1999));
    assert_ptr_equal(link_limits_idle_surplus(&link_limits, 2000), &slots[0]);
}

TEST(the_mesh_keeps_its_links_while_a_client_has_one)
{
    link_limits.most = 8;
    assert_null(arrive(&node, 6));
    assert_null(arrive(&client, 2));
    assert_ptr_equal(link_limits_idle_surplus(&link_limits, 2000), &slots[6]);
}

TEST(a_few_strangers_that_claim_a_role_are_not_hurried)
{
    link_limits.most = 32;
    assert_null(arrive(&stranger, 17));
    assert_ptr_equal(link_limits_stalled_stranger(&link_limits, true, 500), &slots[0]);
    slots[0].claims_role = true;
    assert_ptr_equal(link_limits_stalled_stranger(&link_limits, true, 1999), &slots[1]);
    assert_ptr_equal(link_limits_stalled_stranger(&link_limits, true, 2000), &slots[0]);
    for (size_t i = 0; i < used; i++)
        slots[i].claims_role = true;
    assert_ptr_equal(link_limits_stalled_stranger(&link_limits, true, 500), &slots[4]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_party_past_its_own_limit_loses_its_quietest, clear),
        cmocka_unit_test_teardown(only_a_known_peer_displaces_an_idle_link_of_the_hoarder, clear),
        cmocka_unit_test_teardown(the_mesh_keeps_its_links_while_a_client_has_one, clear),
        cmocka_unit_test_teardown(a_few_strangers_that_claim_a_role_are_not_hurried, clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
