/* Which link has to go when there is one too many. A seat is its own owner here. */
#include "support/unit.h"

#include "aux-daemon/net/link_limits.h"

static const struct id stranger;
static const struct id client = {{1}};
static const struct id other_client = {{2}};
static const struct id node = {{3}};

static struct link_limits link_limits;
static struct link_slot slots[LINKS_MAX + 1];
static size_t used;

/* Returns the seat that has to go for the last of them. */
static struct link_slot *arrive(const struct id *pin, size_t count)
{
    size_t most = pin == &stranger ? STRANGER_LINKS_MAX
                  : pin == &node   ? LINKS_PER_ROLE_MAX
                                   : LINKS_PER_CLIENT_MAX;
    struct link_slot *surplus = NULL;
    for (size_t i = 0; i < count; i++) {
        struct link_slot *link_slot = &slots[used++];
        *link_slot = (struct link_slot){.owner = link_slot};
        assert_true(link_limits_add(&link_limits, link_slot, pin, most));
        surplus = link_limits_surplus(&link_limits, link_slot);
        if (surplus != NULL)
            link_limits_remove(&link_limits, surplus);
    }
    return surplus;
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
    link_slot_note_activity(&slots[0]);
    assert_ptr_equal(arrive(&client, 1), &slots[1]);
    assert_ptr_equal(arrive(&stranger, 1), &slots[LINKS_PER_CLIENT_MAX]);
}

TEST(handshakes_on_a_full_node_displace_the_hoarder_and_not_each_other)
{
    link_limits.most = 32;
    assert_null(arrive(&other_client, 32));
    for (size_t i = 0; i < 4; i++)
        assert_ptr_equal(arrive(&stranger, 1), &slots[i]);
    for (size_t i = 4; i < 8; i++)
        assert_ptr_equal(arrive(&client, 1), &slots[i]);
}

TEST(the_mesh_keeps_its_links_while_a_client_has_one)
{
    link_limits.most = 8;
    assert_null(arrive(&node, 6));
    assert_null(arrive(&client, 2));
    assert_ptr_equal(arrive(&other_client, 1), &slots[6]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_party_past_its_own_limit_loses_its_quietest, clear),
        cmocka_unit_test_teardown(handshakes_on_a_full_node_displace_the_hoarder_and_not_each_other,
                                  clear),
        cmocka_unit_test_teardown(the_mesh_keeps_its_links_while_a_client_has_one, clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
