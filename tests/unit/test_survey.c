/* How the dealer merges the nodes' answers to a poll. */
#include "support/cluster.h"
#include "support/unit.h"

#include "survey/survey.h"

static struct identity admin;
static struct survey survey;
static struct error err;

static int begin(void **state)
{
    (void)state;
    admin = new_identity();
    static struct chain chain;
    chain.cluster = admin.pin;
    survey = (struct survey){.chain = &chain};
    return 0;
}

static int end(void **state)
{
    (void)state;
    survey_free(&survey);
    return 0;
}

static struct entry *key_entry(uint8_t id, uint64_t generation, const struct identity *signer)
{
    static const uint8_t public_key[] = {FAMILY_RSA};
    struct key_entry key = {
        id_of(id), generation, "www", scheme_of(MODE_T_RSA), 2, .public_key = SPAN_OF(public_key)};
    return key_entry_sign(&key, signer, &err);
}

static struct entry *client_of(uint8_t key_id)
{
    struct client_entry client = {id_of(100 + key_id), 1, id_of(key_id), "web", RIGHT_SIGN, 0};
    return client_entry_sign(&client, &admin, &err);
}

/* A page with one entry, which is freed, and a list of no epochs. */
static bool report(unsigned node, uint8_t boot, struct entry *entry)
{
    struct buffer page = {0};
    struct buffer epochs = {0};
    assert_ok(entry, &err);
    put_page_header(&page, &(struct page_header){.cursor.boot = id_of(boot)});
    put_blob(&page, entry->encoded);
    put_peer_epochs_header(&epochs, NULL, 0, false);
    put_nested(&page, &epochs);
    struct reader in = reader_of(buffer_span(&page));
    bool ok = survey_take_page(&survey, node, &in, &err);
    buffer_free(&page);
    free(entry);
    return ok;
}

TEST(the_highest_generation_wins_whichever_node_has_it)
{
    assert_ok(report(1, 1, key_entry(1, 5, &admin)), &err);
    assert_ok(report(2, 1, key_entry(1, 7, &admin)), &err);
    assert_ok(report(3, 1, key_entry(1, 6, &admin)), &err);
    assert_int_equal(survey_key_by_name(&survey, "www")->key.generation, 7);
    assert_int_equal(survey.highest_generation, 7);
    assert_int_equal(survey_count(&survey, ENTRY_KEY), 1);
}

TEST(an_entry_of_another_admin_changes_nothing)
{
    struct identity other = new_identity();
    assert_ok(report(1, 1, key_entry(1, 5, &admin)), &err);
    assert_false(report(2, 1, key_entry(1, 9, &other)));
    assert_int_equal(survey_key_by_name(&survey, "www")->key.generation, 5);
    assert_int_equal(survey.highest_generation, 5);
}

TEST(a_tombstone_hides_a_key_and_its_clients)
{
    struct id id = id_of(1);
    assert_ok(report(1, 1, key_entry(1, 5, &admin)) && report(1, 1, client_of(1)), &err);
    assert_int_equal(survey_count(&survey, ENTRY_CLIENT), 1);
    assert_ok(report(2, 1, tombstone_sign(&id, 1, &admin, &err)), &err);
    assert_ok(report(3, 1, key_entry(1, 9, &admin)), &err);
    assert_null(survey_key_by_id(&survey, &id));
    assert_int_equal(survey_count(&survey, ENTRY_CLIENT), 0);
}

TEST(a_name_finds_the_newest_key_and_only_that_keys_client)
{
    assert_ok(report(1, 1, key_entry(1, 5, &admin)) && report(1, 1, client_of(1)), &err);
    assert_ok(report(1, 1, key_entry(2, 7, &admin)) && report(1, 1, client_of(2)), &err);
    assert_ok(report(1, 1, key_entry(3, 6, &admin)), &err);
    const struct id *newest = &survey_key_by_name(&survey, "www")->subject;
    size_t at = 0;
    assert_int_equal(newest->bytes[0], 2);
    assert_int_equal(survey_next_client(&survey, newest, "web", &at)->subject.bytes[0], 102);
    assert_null(survey_next_client(&survey, newest, "web", &at));
}

TEST(a_restart_voids_what_that_node_reported)
{
    assert_ok(report(1, 1, key_entry(1, 5, &admin)) && report(2, 1, key_entry(1, 5, &admin)), &err);
    const struct survey_item *key = survey_key_by_name(&survey, "www");
    assert_ok(report(1, 1, client_of(1)), &err);
    assert_non_null(key->reports[1]);
    assert_ok(report(1, 2, client_of(1)), &err);
    assert_null(key->reports[1]);
    assert_non_null(key->reports[2]);
}

#define WITH_SURVEY(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SURVEY(the_highest_generation_wins_whichever_node_has_it),
        WITH_SURVEY(an_entry_of_another_admin_changes_nothing),
        WITH_SURVEY(a_tombstone_hides_a_key_and_its_clients),
        WITH_SURVEY(a_name_finds_the_newest_key_and_only_that_keys_client),
        WITH_SURVEY(a_restart_voids_what_that_node_reported),
    };
    return RUN_TESTS(tests);
}
