/* Which link has to go when there is one too many. A seat is its own owner here. */
#include "support/unit.h"

#include "aux-daemon/net/link_limits.h"

static const struct id stranger;
static const struct id client = {{1}};
static const struct id other_client = {{2}};
static const struct id node = {{3}};

static struct seating seating;
static struct seat seats[LINKS_MAX + 1];
static size_t used;

/* Returns the seat that has to go for the last of them. */
static struct seat *arrive(const struct id *pin, size_t count)
{
    size_t most = pin == &stranger ? STRANGER_LINKS_MAX
                  : pin == &node   ? LINKS_PER_ROLE_MAX
                                   : LINKS_PER_CLIENT_MAX;
    struct seat *surplus = NULL;
    for (size_t i = 0; i < count; i++) {
        struct seat *seat = &seats[used++];
        *seat = (struct seat){.owner = seat};
        assert_true(seating_place(&seating, seat, pin, most));
        surplus = seating_surplus(&seating, seat);
        if (surplus != NULL)
            seating_leave(&seating, surplus);
    }
    return surplus;
}

static int clear(void **state)
{
    (void)state;
    while (used > 0)
        seating_leave(&seating, &seats[--used]);
    seating_destroy(&seating);
    seating = (struct seating){0};
    return 0;
}

TEST(a_party_past_its_own_limit_loses_its_quietest)
{
    seating.most = LINKS_MAX;
    assert_null(arrive(&client, LINKS_PER_CLIENT_MAX));
    assert_null(arrive(&stranger, STRANGER_LINKS_MAX));
    seat_note_activity(&seats[0]);
    assert_ptr_equal(arrive(&client, 1), &seats[1]);
    assert_ptr_equal(arrive(&stranger, 1), &seats[LINKS_PER_CLIENT_MAX]);
}

TEST(handshakes_on_a_full_node_displace_the_hoarder_and_not_each_other)
{
    seating.most = 32;
    assert_null(arrive(&other_client, 32));
    for (size_t i = 0; i < 4; i++)
        assert_ptr_equal(arrive(&stranger, 1), &seats[i]);
    for (size_t i = 4; i < 8; i++)
        assert_ptr_equal(arrive(&client, 1), &seats[i]);
}

TEST(the_mesh_keeps_its_links_while_a_client_has_one)
{
    seating.most = 8;
    assert_null(arrive(&node, 6));
    assert_null(arrive(&client, 2));
    assert_ptr_equal(arrive(&other_client, 1), &seats[6]);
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
