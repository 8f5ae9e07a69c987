/* When a node answers MESSAGE_BACKUP. */
#include "helpers/scene.h"
#include "protocol/backup_message.h"
#include "world/policy.h"

static struct error err;

/* Asks for the dealt share so many times, in one request. */
static bool answers(struct sim *sim, const struct id *pin, unsigned node, const struct id *policy,
                    unsigned rows)
{
    const struct backup_row row = {sim->keys[0]->id, sim->keys[0]->deal->epoch.id, true};
    struct buffer body = {0};
    struct message reply;
    struct backup_reply page;
    put_id(&body, policy);
    for (unsigned n = 0; n < rows; n++)
        put_backup_row(&body, &row);
    struct sim_call *call = sim_call(sim, pin, node, MESSAGE_BACKUP, buffer_span(&body));
    bool ok = sim_await(sim, call, &reply, &err);
    if (ok) {
        get_backup_reply(&reply.body, &page);
        assert_true(reader_done(&reply.body) && page.answer.len > 0);
        assert_in_range(page.records.len, 1, BACKUP_PAGE_SIZE + sim->keys[0]->deal->encoded.len);
        assert_int_equal(page.records.len, page.rows_taken * (4 + sim->keys[0]->deal->encoded.len));
    }
    sim_hang_up(sim, call);
    buffer_free(&body);
    return ok;
}

static struct sim *open_with_backups(void)
{
    struct sim *sim = scene_open(3, 2);
    sim_set_policy(sim, (struct sim_policy){.admins = 1, .quorum = 1, .backups = true},
                   sim->roster.nodes);
    return sim;
}

TEST(a_node_that_cannot_store_a_new_policy_seals_nothing_to_the_old_admins)
{
    struct sim *sim = open_with_backups();
    const struct id old = *chain_hash(&sim->chain);
    assert_ok(answers(sim, &sim->admin.pin, 1, &old, 1), &err);
    sim->host[1].disk.failures_per_mille = 1000;
    sim_set_policy(sim, (struct sim_policy){.admins = 6, .quorum = 2, .backups = true},
                   node_bit(1));
    assert_false(answers(sim, &sim->admin.pin, 1, &old, 1));
    assert_refused(answers(sim, &sim->cron.pin, 1, &old, 1), &err, ERROR_STORAGE, "newer policy");

    sim->host[1].disk.failures_per_mille = 0;
    sim_run(sim, 5000);
    assert_refused(answers(sim, &sim->cron.pin, 1, &old, 1), &err, ERROR_CONFLICT, "policy");
    assert_ok(answers(sim, &sim->cron.pin, 1, chain_hash(&sim->chain), 1), &err);
    scene_close(sim);
}

TEST(a_request_is_bounded_and_its_reply_is_one_page)
{
    struct sim *sim = open_with_backups();
    const struct id *cron = &sim->cron.pin;
    const struct id *policy = chain_hash(&sim->chain);
    assert_true(BACKUP_ROWS_MAX * sim->keys[0]->deal->encoded.len > BACKUP_PAGE_SIZE + 4096);
    assert_ok(answers(sim, cron, 1, policy, BACKUP_ROWS_MAX), &err);
    assert_refused(answers(sim, cron, 1, policy, BACKUP_ROWS_MAX + 1), &err, ERROR_MALFORMED, "");
    assert_refused(answers(sim, cron, 1, policy, 0), &err, ERROR_MALFORMED, "");
    scene_close(sim);
}

TEST(cron_gets_its_turn_again_after_too_many_backups)
{
    struct sim *sim = open_with_backups();
    const struct id *policy = chain_hash(&sim->chain);
    unsigned made = 0;
    while (made < 100 && answers(sim, &sim->cron.pin, 1, policy, 1))
        made++;
    assert_in_range(made, 30, 32);
    assert_int_equal(err.code, ERROR_BUSY);
    sim_run(sim, 10000);
    assert_ok(answers(sim, &sim->cron.pin, 1, policy, 1), &err);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_that_cannot_store_a_new_policy_seals_nothing_to_the_old_admins),
        cmocka_unit_test(a_request_is_bounded_and_its_reply_is_one_page),
        cmocka_unit_test(cron_gets_its_turn_again_after_too_many_backups),
    };
    return RUN_TESTS(tests);
}
