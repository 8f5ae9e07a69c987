/* What it costs a node when its clients report updated key files. */
#include "helpers/scene.h"
#include "world/forgery.h"

#define CLIENTS 40

static struct error err;

static struct id client(unsigned number)
{
    return (struct id){{1, (uint8_t)number}};
}

static bool reports(struct sim *sim, struct id pin, uint64_t generation)
{
    struct buffer body = {0};
    put_u64(&body, generation);
    return sim_request(sim, &pin, 1, MESSAGE_UPDATED, &body, &err);
}

static size_t stored_size(const struct sim *sim)
{
    const struct sim_disk *disk = &sim->host[1].disk;
    for (unsigned i = 0; i < disk->count; i++) {
        if (disk->names[i].live != NULL &&
            sim_name_starts_with(&disk->names[i], STORE_ROSTER_NOTES))
            return disk->names[i].live->contents.len;
    }
    return 0;
}

static struct sim *open_with_clients(void)
{
    const struct sim_signer admin = {.origin.signer = SIGNER_FIRST_ADMIN};
    struct sim *sim = scene_open(3, 2);
    for (unsigned n = 0; n < CLIENTS; n++) {
        const struct id pin = client(n);
        struct entry *grant = sim_forge_grant(sim, admin, &sim->keys[0]->id, &pin, 1);
        assert_ok(sim_stores(sim, &sim->admin.pin, 1, grant, &err), &err);
    }
    return sim;
}

TEST(a_crowd_of_reports_costs_one_write_a_second_and_none_is_lost)
{
    struct sim *sim = open_with_clients();
    millis started = sim->now;
    unsigned writes = 0;
    for (unsigned n = 0; n < CLIENTS; n++) {
        size_t before = stored_size(sim);
        assert_ok(reports(sim, client(n), sim->roster.generation), &err);
        writes += stored_size(sim) != before;
    }
    millis seconds = (sim->now - started) / 1000;
    assert_true(seconds < CLIENTS / 4);
    assert_in_range(writes, 1, 1 + seconds);
    sim_run(sim, 1000);
    sim_kill(sim, 1);
    assert_true(sim_start(sim, 1));
    assert_int_equal(sim->host[1].node->notes.updates.count, CLIENTS);
    scene_close(sim);
}

TEST(only_a_client_reports_and_only_of_the_roster_in_force)
{
    struct sim *sim = open_with_clients();
    uint64_t generation = sim->roster.generation;
    assert_refused(reports(sim, client(0), generation + 1), &err, ERROR_CONFLICT, "in force");
    assert_refused(reports(sim, client(CLIENTS), generation), &err, ERROR_DENIED, "may not");
    assert_int_equal(stored_size(sim), 0);
    assert_ok(reports(sim, client(0), generation), &err);
    assert_int_not_equal(stored_size(sim), 0);
    scene_close(sim);
}

TEST(a_failed_write_of_the_notes_holds_up_no_reshare)
{
    struct sim *sim = open_with_clients();
    sim->host[1].disk.fail_in = 1;
    assert_ok(reports(sim, client(0), sim->roster.generation), &err);
    assert_true(sim_logged(sim, 1, "the notes on rosters are not stored"));
    assert_false(sim->host[1].node->write_failed);
    scene_reshare(sim);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowd_of_reports_costs_one_write_a_second_and_none_is_lost),
        cmocka_unit_test(only_a_client_reports_and_only_of_the_roster_in_force),
        cmocka_unit_test(a_failed_write_of_the_notes_holds_up_no_reshare),
    };
    return RUN_TESTS(tests);
}
