#include "config/file.h"
#include "config/key_entry.h"
#include "link/link.h"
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
    assert_stores(&notes, 200, 100, true);
    assert_stores(&notes, 400, 101, false);
    assert_stores(&notes, 600, 500, true);
    assert_true(roster_notes_add_update(&notes, &pin, 500));
    assert_true(roster_notes_add_update(&notes, &pin, 101));
    assert_stores(&notes, 200, 500, true);
    roster_notes_free(&notes);
}

TEST(a_file_that_is_older_than_every_note_has_no_known_roster)
{
    struct roster_notes notes = {0};
    bool is_certain = true;
    add(&notes, 100, 0, 0);
    assert_stores(&notes, 100, 100, true);
    assert_null(roster_notes_find(&notes, &pin, 99, &is_certain));
    assert_false(is_certain);
    assert_true(roster_notes_add_update(&notes, &pin, 90));
    assert_null(roster_notes_find(&notes, &pin, 50, &is_certain));
    assert_true(roster_notes_add_update(&notes, &pin, 100));
    assert_stores(&notes, 50, 100, true);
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

    assert_ok(roster_notes_decode(&copy, buffer_span(&encoded), 20, &err), &err);
    assert_int_equal(copy.count, 10);
    assert_int_equal(copy.updates.count, 0);
    roster_notes_free(&copy);
    assert_ok(roster_notes_decode(&copy, buffer_span(&encoded), 21, &err), &err);
    assert_stores(&copy, 12, 21, true);
    roster_notes_free(&copy);
    buffer_truncate(&encoded, encoded.len - 1);
    assert_refused(roster_notes_decode(&copy, buffer_span(&encoded), 21, &err), &err,
                   ERROR_MALFORMED, "malformed");
    assert_int_equal(copy.count, 0);
    buffer_free(&encoded);
    roster_notes_free(&notes);
}

TEST(the_longest_notes_fit_a_frame_and_a_stored_file)
{
    struct roster_notes notes = {0};
    struct buffer encoded = {0};
    struct roster roster = {.nodes = ALL_NODES};
    for (roster.generation = 1; roster.generation <= PAST_ROSTERS_MAX; roster.generation++)
        assert_true(roster_notes_add(&notes, &roster, 0, 0));
    for (unsigned n = 0; n < 2 * CLUSTER_CLIENTS_MAX; n++)
        assert_true(
            roster_notes_add_update(&notes, &(struct id){{(uint8_t)(n >> 8), (uint8_t)n}}, 1));
    assert_int_equal(notes.updates.count, CLUSTER_CLIENTS_MAX);
    put_roster_notes(&encoded, &notes, NULL, NULL);
    assert_false(encoded.failed);
    assert_true(encoded.len + ENTRY_MAX < FRAME_MAX && encoded.len + ENTRY_MAX < FILE_MAX);
    buffer_free(&encoded);
    roster_notes_free(&notes);
}

TEST(two_sets_of_notes_have_in_common_only_what_the_honest_one_says)
{
    struct roster_notes honest = {0};
    struct roster_notes lying = {0};
    struct roster_notes common = {0};
    add(&honest, 100, 0, 300);
    add(&honest, 300, 0, 400);
    add(&honest, 400, 0, 0);
    add(&lying, 100, UINT64_MAX, UINT64_MAX);
    add(&lying, 150, 0, 0);
    add(&lying, 300, 0, 400);
    add(&lying, 400, 0, 0);
    lying.rosters[2].addresses[0] = pin;
    assert_true(roster_notes_add_update(&lying, &pin, 400));
    assert_true(roster_notes_add_common(&common, &lying, &honest));
    assert_int_equal(common.count, 2);
    assert_stores(&common, 200, 100, true);
    assert_stores(&common, 350, 100, false);

    assert_true(roster_notes_add_common(&common, &lying, &lying));
    assert_stores(&common, 200, 400, true);
    roster_notes_free(&honest);
    roster_notes_free(&lying);
    roster_notes_free(&common);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_has_the_roster_of_its_grant_until_it_is_updated),
        cmocka_unit_test(a_file_that_is_older_than_every_note_has_no_known_roster),
        cmocka_unit_test(notes_are_bounded_and_none_is_taken_about_a_future_roster),
        cmocka_unit_test(the_longest_notes_fit_a_frame_and_a_stored_file),
        cmocka_unit_test(two_sets_of_notes_have_in_common_only_what_the_honest_one_says),
    };
    return RUN_TESTS(tests);
}
