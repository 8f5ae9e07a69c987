#include "config/authority.h"
#include "config/key_entry.h"
#include "support/cluster.h"
#include "support/unit.h"

#include <stdio.h>

static struct error err;

/* Admin 0 founds the cluster. Policy 1 has admins 1 to 3 with quorum 2, and the issuer. */
struct world {
    struct identity admins[4];
    struct identity issuer;
    struct entry *roster;
    struct policy_terms terms;
    struct chain chain;
};

static void world_open(struct world *world)
{
    *world = (struct world){.issuer = new_identity()};
    for (size_t i = 0; i < COUNT_OF(world->admins); i++)
        world->admins[i] = new_identity();
    world->chain.cluster = world->admins[0].pin;
    world->roster = signed_roster(&world->admins[0], 6, 5);
    world->terms = (struct policy_terms){.version = 1,
                                         .parent = world->chain.cluster,
                                         .quorum = 2,
                                         .admin_count = 3,
                                         .issuer_count = 1,
                                         .issuers = {{"acme", world->issuer.pin, "web-", 5}},
                                         .roster = world->roster->encoded};
    for (unsigned i = 0; i < 3; i++) {
        (void)snprintf(world->terms.admins[i].name, NAME_SIZE, "a%u", i + 1);
        world->terms.admins[i].pin = world->admins[i + 1].pin;
    }
}

static void world_close(struct world *world)
{
    free(world->roster);
    chain_free(&world->chain);
}

/* `signers` are digits. */
static struct policy *signed_policy(const struct world *world, const char *signers)
{
    struct policy *policy = policy_draft(&world->terms, &err);
    for (; policy != NULL && *signers != '\0'; signers++) {
        struct policy *next = policy_add_signature(policy, &world->admins[*signers - '0'], &err);
        free(policy);
        policy = next;
    }
    assert_ok(policy, &err);
    return policy;
}

static bool extends(struct world *world, const char *signers)
{
    struct policy *policy = signed_policy(world, signers);
    bool ok = chain_extend(&world->chain, policy->encoded, &err);
    free(policy);
    if (ok) {
        world->terms.version++;
        world->terms.parent = *chain_hash(&world->chain);
    }
    return ok;
}

/* The signer 'i' is the issuer. */
static struct entry *signed_entry(const struct world *world, const struct entry *fields,
                                  const char *signers)
{
    struct entry *entry = entry_draft(fields, &err);
    for (; entry != NULL && *signers != '\0'; signers++) {
        struct entry *next = entry_add_signature(
            entry, *signers == 'i' ? &world->issuer : &world->admins[*signers - '0'], &err);
        free(entry);
        entry = next;
    }
    assert_ok(entry, &err);
    return entry;
}

static bool is_valid(const struct world *world, const struct entry *fields, const char *signers)
{
    struct entry *entry = signed_entry(world, fields, signers);
    bool ok = entry_is_valid(entry, &world->chain, &err);
    free(entry);
    return ok;
}

TEST(a_policy_needs_both_quorums_and_its_parent)
{
    struct world world;
    world_open(&world);
    assert_refused(extends(&world, "123"), &err, ERROR_DENIED, "admins of policy 0");
    assert_refused(extends(&world, "011"), &err, ERROR_DENIED, "of policy 1, and has a1");
    assert_ok(extends(&world, "012"), &err);
    assert_refused(extends(&world, "03"), &err, ERROR_DENIED, "has a3");
    world.terms.version++;
    assert_refused(extends(&world, "12"), &err, ERROR_CONFLICT, "does not follow");
    world.terms.version--;
    world.terms.parent.bytes[0] ^= 1;
    assert_refused(extends(&world, "12"), &err, ERROR_CONFLICT, "does not follow");
    world.terms.parent.bytes[0] ^= 1;
    assert_ok(extends(&world, "12"), &err);
    world_close(&world);
}

TEST(every_change_to_a_policy_is_refused)
{
    struct world world;
    struct buffer bytes = {0};
    world_open(&world);
    struct policy *draft = signed_policy(&world, "");
    struct policy *policy = signed_policy(&world, "012");
    assert_true(id_equal(&draft->hash, &policy->hash));
    put_span(&bytes, policy->encoded);
    for (size_t at = 0; at < bytes.len; at++) {
        assert_null(policy_parse((struct span){bytes.data, at}, &err));
        flip_bit(&bytes, 8 * at + at % 8);
        assert_false(chain_extend(&world.chain, buffer_span(&bytes), &err));
        flip_bit(&bytes, 8 * at + at % 8);
    }
    assert_ok(chain_extend(&world.chain, buffer_span(&bytes), &err), &err);
    bytes.data[0] = 2;
    assert_refused(policy_parse(buffer_span(&bytes), &err), &err, ERROR_VERSION, "format 2");
    buffer_free(&bytes);
    free(draft);
    free(policy);
    world_close(&world);
}

TEST(terms_that_make_no_sense_are_refused)
{
    struct world world;
    world_open(&world);
    static const char *const causes[] = {"quorum 0", "quorum 4", "same pin", "named a1", "node's"};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        struct policy_terms terms = world.terms;
        terms.quorum = i == 0 ? 0 : i == 1 ? 4 : 2;
        if (i == 2)
            terms.admins[1].pin = terms.admins[0].pin;
        if (i == 3)
            (void)snprintf(terms.issuers[0].name, NAME_SIZE, "a1");
        if (i == 4)
            terms.issuers[0].pin = id_of(2);
        assert_refused(policy_draft(&terms, &err), &err, ERROR_ARGUMENT, causes[i]);
    }
    world_close(&world);
}

TEST(only_a_trusted_chain_may_begin_late)
{
    struct world world;
    world_open(&world);
    assert_true(extends(&world, "012") && extends(&world, "23") && extends(&world, "13"));
    for (unsigned variant = 0; variant < 4; variant++) {
        bool newest_only = variant & 1;
        bool is_trusted = variant & 2;
        struct buffer bytes = {0};
        struct chain copy = {.cluster = world.chain.cluster};
        put_chain(&bytes, &world.chain, newest_only);
        struct reader in = reader_of(buffer_span(&bytes));
        bool ok = get_chain(&in, &copy, is_trusted, &err);
        assert_int_equal(ok, is_trusted || !newest_only);
        assert_int_equal(id_equal(chain_hash(&copy), chain_hash(&world.chain)), ok);
        assert_int_equal(chain_contradicts(&copy, 2, &copy.cluster), !newest_only);
        chain_free(&copy);
        buffer_free(&bytes);
    }
    world_close(&world);
}

TEST(a_manifest_lists_its_digests_page_by_page)
{
    static struct id digests[MANIFEST_PAGE_DIGESTS + 2];
    struct manifest whole = {0};
    struct manifest copy = {0};
    struct policy_terms terms = {0};
    for (size_t i = 1; i < COUNT_OF(digests); i++)
        digests[i] = (struct id){{(uint8_t)i, (uint8_t)(i >> 8), 1}};
    digests[0] = digests[1];
    assert_ok(manifest_build(&whole, digests, COUNT_OF(digests), &terms, &err), &err);
    assert_int_equal(terms.page_count, 2);
    assert_int_equal(whole.pages[1].len, ID_LEN);
    const struct id *last = &digests[MANIFEST_PAGE_DIGESTS];
    struct span first = buffer_span(&whole.pages[0]);
    assert_refused(manifest_take_page(&copy, &terms, (struct span){first.data, 64}, NULL, &err),
                   &err, ERROR_CONFLICT, "not of this");
    assert_refused(manifest_take_page(&copy, &terms, (struct span){first.data, 33}, NULL, &err),
                   &err, ERROR_MALFORMED, "page");
    assert_ok(manifest_take_page(&copy, &terms, first, NULL, &err), &err);
    assert_int_equal(manifest_first_missing(&copy, &terms), 1);
    assert_true(manifest_lists(&copy, &digests[7]) && !manifest_lists(&copy, last));
    assert_true(manifest_lists(&whole, last) && !manifest_lists(&whole, &(struct id){0}));
    manifest_free(&whole);
    manifest_free(&copy);
}

TEST(a_quorums_entry_has_just_its_signatures_and_dies_with_its_policy)
{
    struct world world;
    world_open(&world);
    assert_true(extends(&world, "012"));
    const struct entry fields = {.kind = ENTRY_KEY,
                                 .key_id = id_of(9),
                                 .origin = {SIGNER_QUORUM, .policy = *chain_hash(&world.chain)}};
    static const char *const wrong[] = {"", "1", "11", "01", "1i", "012", "123"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(is_valid(&world, &fields, wrong[i]));
    assert_true(is_valid(&world, &fields, "12") && is_valid(&world, &fields, "23"));

    struct entry *listed = signed_entry(&world, &fields, "12");
    struct manifest manifest = {0};
    struct id digest;
    assert_true(entry_digest(listed, &digest));
    assert_ok(manifest_build(&manifest, &digest, 1, &world.terms, &err), &err);
    assert_true(extends(&world, "12"));
    assert_false(is_valid(&world, &fields, "12"));
    world.chain.manifest = manifest;
    assert_true(is_valid(&world, &fields, "12") && !is_valid(&world, &fields, "23"));
    char names[ADMIN_LIST_SIZE];
    assert_string_equal(entry_signer_names(listed, &world.chain, names), "a1, a2");
    free(listed);
    world_close(&world);
}

TEST(a_tombstone_is_listed_by_what_it_ends_and_still_needs_its_signatures)
{
    struct world world;
    struct manifest manifest = {0};
    struct id digest;
    world_open(&world);
    assert_true(extends(&world, "012"));
    struct entry fields = {.kind = ENTRY_TOMBSTONE,
                           .key_id = id_of(9),
                           .origin = {SIGNER_QUORUM, .policy = *chain_hash(&world.chain)}};
    struct entry *listed = signed_entry(&world, &fields, "12");
    assert_true(entry_digest(listed, &digest));
    assert_ok(manifest_build(&manifest, &digest, 1, &world.terms, &err), &err);
    assert_true(extends(&world, "12"));
    world.chain.manifest = manifest;
    fields.generation++;
    assert_true(is_valid(&world, &fields, "23"));
    assert_false(is_valid(&world, &fields, "") || is_valid(&world, &fields, "3"));
    fields.pin = id_of(7);
    assert_false(is_valid(&world, &fields, "23"));
    free(listed);
    world_close(&world);
}

TEST(an_issuers_entry_is_bound_to_its_name_and_lasts_while_it_is_listed)
{
    struct world world;
    world_open(&world);
    assert_true(extends(&world, "012"));
    struct entry fields = {.kind = ENTRY_TOMBSTONE,
                           .origin = {SIGNER_ISSUER, .owner = {"other", id_of(3)}}};
    assert_refused(entry_draft(&fields, &err), &err, ERROR_MALFORMED, "entry");
    assert_true(owned_key_id(&fields.origin.owner, &fields.key_id));
    assert_false(is_valid(&world, &fields, "i"));
    fields.origin.owner = (struct key_owner){"acme", id_of(3)};
    assert_refused(entry_draft(&fields, &err), &err, ERROR_MALFORMED, "entry");
    assert_true(owned_key_id(&fields.origin.owner, &fields.key_id));
    assert_false(is_valid(&world, &fields, "1") || is_valid(&world, &fields, "i1"));
    assert_true(extends(&world, "12") && is_valid(&world, &fields, "i"));
    world.terms.issuer_count = 0;
    assert_true(extends(&world, "12") && !is_valid(&world, &fields, "i"));
    fields.kind = ENTRY_ROSTER;
    assert_refused(entry_draft(&fields, &err), &err, ERROR_MALFORMED, "entry");
    world_close(&world);
}

TEST(a_roster_that_only_the_manifest_lists_is_not_taken)
{
    struct world world;
    struct roster roster;
    struct entry *present = NULL;
    struct id digest;
    struct manifest manifest = {0};
    world_open(&world);
    struct entry *listed = signed_roster(&world.admins[0], 14, UINT64_MAX);
    assert_true(entry_digest(listed, &digest));
    assert_ok(manifest_build(&manifest, &digest, 1, &world.terms, &err), &err);
    assert_ok(roster_upgrade(&roster, &present, listed->encoded, &world.chain, NULL, &err), &err);
    assert_int_equal(roster.generation, UINT64_MAX);
    assert_true(extends(&world, "012"));
    world.chain.manifest = manifest;
    assert_ok(roster_of_policy(&roster, &present, world.chain.newest, &err), &err);
    assert_ok(roster_upgrade(&roster, &present, listed->encoded, &world.chain, NULL, &err), &err);
    assert_int_equal(roster.generation, 5);
    free(present);
    free(listed);
    world_close(&world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_policy_needs_both_quorums_and_its_parent),
        cmocka_unit_test(every_change_to_a_policy_is_refused),
        cmocka_unit_test(terms_that_make_no_sense_are_refused),
        cmocka_unit_test(only_a_trusted_chain_may_begin_late),
        cmocka_unit_test(a_manifest_lists_its_digests_page_by_page),
        cmocka_unit_test(a_quorums_entry_has_just_its_signatures_and_dies_with_its_policy),
        cmocka_unit_test(a_tombstone_is_listed_by_what_it_ends_and_still_needs_its_signatures),
        cmocka_unit_test(an_issuers_entry_is_bound_to_its_name_and_lasts_while_it_is_listed),
        cmocka_unit_test(a_roster_that_only_the_manifest_lists_is_not_taken),
    };
    return RUN_TESTS(tests);
}
