#include "config/authority.h"
#include "config/key_entry.h"
#include "support/cluster.h"
#include "support/unit.h"

TEST(every_change_to_an_entry_is_refused)
{
    struct error err;
    struct identity admin = new_identity();
    struct identity stranger = new_identity();
    struct entry *entry = signed_roster(&admin, 3, 1);
    struct buffer bytes = {0};
    put_span(&bytes, entry->encoded);
    free(entry);
    for (size_t len = 0; len < bytes.len; len++)
        assert_refused(entry_parse((struct span){bytes.data, len}, &err), &err, ERROR_MALFORMED,
                       "entry");
    for (size_t bit = 0; bit < 8 * bytes.len; bit++) {
        flip_bit(&bytes, bit);
        assert_null(entry_verify(buffer_span(&bytes), &(struct chain){.cluster = admin.pin}, &err));
        flip_bit(&bytes, bit);
    }
    entry = entry_verify(buffer_span(&bytes), &(struct chain){.cluster = admin.pin}, &err);
    assert_ok(entry, &err);
    assert_refused(entry_is_valid(entry, &(struct chain){.cluster = stranger.pin}, &err), &err,
                   ERROR_DENIED, "admin");

    bytes.data[1] = 200;
    assert_refused(entry_parse(buffer_span(&bytes), &err), &err, ERROR_VERSION, "kind 200");
    bytes.data[0] = 200;
    assert_refused(entry_parse(buffer_span(&bytes), &err), &err, ERROR_VERSION, "format 200");
    buffer_free(&bytes);
    free(entry);
}

static struct entry *signed_client(const struct identity *admin, uint64_t generation, uint32_t rate)
{
    struct error err;
    struct client_entry client = {id_of(1), generation, id_of(2), "web", RIGHT_SIGN, rate};
    struct entry *entry = client_entry_sign(&client, admin, &err);
    assert_ok(entry, &err);
    return entry;
}

TEST(merging_is_a_total_order_with_tombstones_on_top)
{
    struct error err;
    struct identity admin = new_identity();
    struct id subject = id_of(1);
    struct entry *a = signed_client(&admin, 2, 10);
    struct entry *b = signed_client(&admin, 2, 20);
    bool a_first = id_compare_var(&a->hash, &b->hash) < 0;
    struct entry *rising[] = {
        signed_client(&admin, 1, 0),
        a_first ? a : b,
        a_first ? b : a,
        signed_client(&admin, UINT64_MAX, 0),
        tombstone_sign(&subject, 1, &admin, &err),
        tombstone_sign(&subject, 2, &admin, &err),
    };
    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        assert_true(entry_beats(rising[i], NULL));
        for (size_t j = 0; j < COUNT_OF(rising); j++)
            assert_int_equal(entry_beats(rising[i], rising[j]), i > j);
    }
    for (size_t i = 0; i < COUNT_OF(rising); i++)
        free(rising[i]);

    subject = id_of(0);
    assert_refused(tombstone_sign(&subject, 1, &admin, &err), &err, ERROR_MALFORMED, "malformed");
}

TEST(a_client_entry_decodes_as_nothing_else)
{
    struct error err;
    struct identity admin = new_identity();
    struct entry *entry = signed_client(&admin, 7, 100);
    struct client_entry client;
    struct key_entry key;
    struct roster roster;
    assert_ok(client_entry_decode(&client, entry, &err), &err);
    assert_true(client.pin.bytes[0] == 1 && client.key_id.bytes[0] == 2 && client.generation == 7);
    assert_true(client.rights == RIGHT_SIGN && client.rate == 100);
    assert_string_equal(client.name, "web");
    assert_refused(key_entry_decode(&key, entry, &err), &err, ERROR_MALFORMED, "key entry");
    assert_refused(roster_decode(&roster, entry, &err), &err, ERROR_MALFORMED, "roster");
    free(entry);
}

static bool survives_signing(const struct key_entry *key, struct error *err)
{
    struct identity admin = new_identity();
    struct key_entry decoded;
    struct entry *entry = key_entry_sign(key, &admin, err);
    bool ok = entry != NULL && key_entry_decode(&decoded, entry, err);
    if (ok) {
        assert_true(decoded.scheme == key->scheme && decoded.threshold == key->threshold);
        assert_span_equal(decoded.public_key, key->public_key);
        assert_span_equal(decoded.spki, key->spki);
        assert_span_equal(decoded.sealed_rejection_secret, key->sealed_rejection_secret);
    }
    free(entry);
    return ok;
}

TEST(a_key_entry_needs_a_possible_threshold_and_a_known_mode)
{
    static const struct scheme future = {.mode = (enum mode)200};
    struct error err;
    struct key_entry key = {id_of(1),
                            1,
                            "www",
                            &scheme_t_rsa,
                            0,
                            BYTES("\1key"),
                            BYTES("spki"),
                            .sealed_rejection_secret = BYTES("sealed")};
    for (key.threshold = 0; key.threshold < 260; key.threshold++)
        assert_int_equal(survives_signing(&key, &err), key.threshold >= 2 && key.threshold <= 16);
    key.threshold = 2;
    key.public_key = BYTES("\2key");
    assert_refused(survives_signing(&key, &err), &err, ERROR_MALFORMED, "family");
    key.scheme = &future;
    assert_refused(survives_signing(&key, &err), &err, ERROR_VERSION, "newer Hermes");
}

TEST(the_largest_roster_fits)
{
    struct error err;
    struct identity admin = new_identity();
    struct roster roster = roster_of(ALL_NODES, 9);
    struct roster decoded;
    char names[NAME_LIST_SIZE];
    FOR_EACH_NODE (i, ALL_NODES) {
        memset(roster.node[i].name, 'a' + (int)i, NAME_SIZE - 1);
        memset(roster.node[i].address, 'a' + (int)i, HOST_SIZE - 1);
        memcpy(roster.node[i].address + HOST_SIZE - 1, ":65535", 7);
    }
    struct entry *entry = roster_sign(&roster, &admin, &err);
    assert_ok(entry != NULL && roster_decode(&decoded, entry, &err), &err);
    assert_memory_equal(decoded.node, roster.node, sizeof(roster.node));
    assert_int_equal(strlen(roster_names(&decoded, ALL_NODES, names)), 16 * 64 + 15 * 2);
    free(entry);
}

TEST(a_roster_needs_two_distinct_nodes)
{
    static const struct {
        struct roster_node node;
        const char *words;
    } cases[] = {
        {{"n1", "other", {{9}}}, "named n1"},
        {{"n2", "VM1.example", {{9}}}, "both have the address"},
        {{"n 2", "other", {{9}}}, "node name"},
        {{"n2", "other:0", {{9}}}, "port"},
    };
    struct error err;
    struct identity admin = new_identity();
    struct roster roster = roster_of(1, 1);
    assert_refused(roster_sign(&roster, &admin, &err), &err, ERROR_ARGUMENT, "2 to 16");
    roster = roster_of(3, 1);
    roster.node[2].pin = roster.node[1].pin;
    assert_refused(roster_sign(&roster, &admin, &err), &err, ERROR_ARGUMENT, "one key");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        roster.node[2] = cases[i].node;
        assert_refused(roster_sign(&roster, &admin, &err), &err, ERROR_ARGUMENT, cases[i].words);
    }
}

TEST(only_the_admins_newer_roster_is_an_upgrade)
{
    struct error err;
    struct identity admin = new_identity();
    struct identity stranger = new_identity();
    struct entry *held = signed_roster(&admin, 3, 5);
    struct roster roster = roster_of(3, 5);
    struct {
        struct entry *offer;
        bool ok;
        uint64_t generation;
    } steps[] = {
        {signed_roster(&admin, 7, 4), true, 5},     {signed_roster(&admin, 3, 5), true, 5},
        {signed_roster(&stranger, 7, 6), false, 5}, {signed_client(&admin, 6, 0), false, 5},
        {signed_roster(&admin, 7, 6), true, 6},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        bool changed = false;
        bool ok = roster_upgrade(&roster, &held, steps[i].offer->encoded,
                                 &(struct chain){.cluster = admin.pin}, &changed, &err);
        assert_int_equal(ok, steps[i].ok);
        assert_int_equal(roster.generation, steps[i].generation);
        assert_int_equal(held->generation, steps[i].generation);
        assert_int_equal(changed, steps[i].generation == 6);
        free(steps[i].offer);
    }
    free(held);
}

TEST(rosters_are_searched_and_compared_by_index)
{
    char names[NAME_LIST_SIZE];
    struct roster before = roster_of(0x0f, 1);
    struct roster after = roster_of(0x17, 2);
    after.node[2].pin = id_of(99);
    after.node[3].address[0] = 'x';
    assert_int_equal(roster_difference(&before, &after), 0x1e);
    assert_int_equal(roster_find_name(&after, "n5"), 5);
    assert_int_equal(roster_find_name(&after, "n4"), 0);
    assert_int_equal(roster_find_pin(&after, &after.node[2].pin), 2);
    assert_int_equal(roster_find_pin(&after, &before.node[2].pin), 0);
    assert_string_equal(roster_names(&after, 0x19, names), "n1, #4, n5");
    assert_string_equal(roster_names(&after, 0, names), "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_change_to_an_entry_is_refused),
        cmocka_unit_test(merging_is_a_total_order_with_tombstones_on_top),
        cmocka_unit_test(a_client_entry_decodes_as_nothing_else),
        cmocka_unit_test(a_key_entry_needs_a_possible_threshold_and_a_known_mode),
        cmocka_unit_test(the_largest_roster_fits),
        cmocka_unit_test(a_roster_needs_two_distinct_nodes),
        cmocka_unit_test(only_the_admins_newer_roster_is_an_upgrade),
        cmocka_unit_test(rosters_are_searched_and_compared_by_index),
    };
    return RUN_TESTS(tests);
}
