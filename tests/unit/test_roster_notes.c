#include "protocol/roster_notes.h"
#include "support/unit.h"

static const struct id pin = {{1}};

static void add(struct roster_notes *notes, uint64_t generation, uint64_t since, uint64_t until)
{
    const struct roster roster = {
        .generation = generation, .nodes = node_bit(1), .node[1].address = "vm:1"};
    assert_true(roster_notes_add(notes, &roster, since, until));
}

static void assert_stores(const struct roster_notes *notes, uint64_t granted, uint64_t generation,
                          bool certainly)
{
    bool is_certain = !certainly;
    assert_int_equal(roster_notes_find(notes, &pin, granted, &is_certain)->generation, generation);
    assert_int_equal(is_certain, certainly);
}

TEST(a_file_has_the_roster_of_its_grant_until_it_is_updated)
{
    struct roster_notes notes = {0};
    add(&notes, 500, 0, 0);
    add(&notes, 100, 0, 300);
    add(&notes, 101, 300, 0); /* a proposal, whose end was not noted */
    assert_stores(&notes, 50, 100, false);
    assert_stores(&notes, 200, 100, true);
    assert_stores(&notes, 400, 101, false);
    assert_stores(&notes, 600, 500, true);
    assert_true(roster_notes_add_update(&notes, &pin, 500));
    assert_true(roster_notes_add_update(&notes, &pin, 101));
    assert_stores(&notes, 200, 500, true);
    roster_notes_free(&notes);
}

TEST(notes_are_bounded_and_none_is_taken_about_a_future_roster)
{
    struct roster_notes notes = {0};
    struct roster_notes copy = {0};
    struct buffer encoded = {0};
    struct error err;
    for (uint64_t generation = 1; generation <= PAST_ROSTERS_MAX + 10; generation++)
        add(&notes, generation, 0, 0);
    assert_int_equal(notes.count, PAST_ROSTERS_MAX);
    assert_int_equal(notes.rosters[0].generation, 11);
    assert_true(roster_notes_add_update(&notes, &pin, 21));
    put_roster_notes(&encoded, &notes, NULL, NULL);

    struct reader in = reader_of(buffer_span(&encoded));
    assert_ok(roster_notes_merge(&copy, &in, 20, &err), &err);
    assert_int_equal(copy.count, 10);
    assert_int_equal(copy.updates.count, 0);
    in = reader_of(buffer_span(&encoded));
    assert_ok(roster_notes_merge(&copy, &in, 21, &err), &err);
    assert_stores(&copy, 12, 21, true);
    in = reader_of((struct span){encoded.data, encoded.len - 1});
    assert_refused(roster_notes_merge(&copy, &in, 21, &err), &err, ERROR_MALFORMED, "malformed");
    buffer_free(&encoded);
    roster_notes_free(&notes);
    roster_notes_free(&copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_has_the_roster_of_its_grant_until_it_is_updated),
        cmocka_unit_test(notes_are_bounded_and_none_is_taken_about_a_future_roster),
    };
    return RUN_TESTS(tests);
}
