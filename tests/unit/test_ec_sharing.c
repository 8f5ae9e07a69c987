/* Dealing, generating, resharing and healing an EC key, with a member that cheats. */
#include "crypto/share_ops.h"
#include "support/ec_key.h"
#include "support/unit.h"

#define NODES 0x8516U /* 2, 3, 5, 9, 11 and 16 */
#define THRESHOLD 3
#define VICTIM 5

enum flaw {
    NONE,
    OTHER_VALUE,
    VALUE_IS_Q,
    OTHER_FIRST_POINT,
    OTHER_LAST_POINT,
    POINT_OFF_THE_CURVE,
    FOR_ANOTHER_NODE,
    DEGREE_TOO_HIGH,
    DEGREE_TOO_LOW,
    OTHER_KIND, /* a delta with a constant term, or a contribution without one */
    TOO_LONG,
    EMPTY,
    FLAWS
};

static void draw(const struct shared_key *shared, bool generates, unsigned self, enum flaw flaw,
                 struct buffer *part)
{
    struct buffer parts[NODE_SLOTS] = {0};
    struct sharing sharing = shared_key_sharing(shared);
    sharing.threshold += flaw == DEGREE_TOO_HIGH;
    sharing.threshold -= flaw == DEGREE_TOO_LOW;
    struct feldman_plan generation = {group_of_key(sharing.key), sharing.threshold,
                                      sharing.members};
    assert_true(generates != (flaw == OTHER_KIND)
                    ? feldman_draw_contribution(&generation, parts)
                    : share_ops_of(&scheme_ecdsa)->draw_deltas(&sharing, self, parts));
    put_span(part, buffer_span(&parts[flaw == FOR_ANOTHER_NODE ? 9 : VICTIM]));
    free_each(parts);
}

static void spoil(const struct curve *curve, enum flaw flaw, struct buffer *part)
{
    const struct scalar one = {{1}};
    size_t value_at = part->len - curve->len;
    if (flaw == OTHER_VALUE)
        shift_scalar(curve, part, value_at, &one);
    else if (flaw == VALUE_IS_Q)
        write_order(curve, part, value_at);
    else if (flaw == OTHER_FIRST_POINT || flaw == OTHER_LAST_POINT)
        shift_point(curve, part, flaw == OTHER_LAST_POINT ? value_at - curve->point_len : 0, &one);
    else if (flaw == POINT_OFF_THE_CURVE)
        flip_bit(part, 8 * (curve->point_len - 1));
    else if (flaw == TOO_LONG)
        put_u8(part, 0);
    else if (flaw == EMPTY)
        buffer_free(part);
}

static void check_blame(const struct shared_key *shared, bool generates, node_set cheats,
                        enum flaw flaw)
{
    struct sharing parent = shared_key_sharing(shared);
    struct feldman_plan generation = {group_of_key(parent.key), THRESHOLD, NODES};
    struct buffer parts[NODE_SLOTS] = {0};
    struct span spans[NODE_SLOTS] = {0};
    struct reshare_result renewal = {0};
    FOR_EACH_NODE (h, NODES) {
        draw(shared, generates, h, set_has(cheats, h) ? flaw : NONE, &parts[h]);
        spoil(parent.key->curve, set_has(cheats, h) ? flaw : NONE, &parts[h]);
        spans[h] = buffer_span(&parts[h]);
    }
    bool ok = generates ? feldman_sum_contributions(&generation, VICTIM, spans, &renewal)
                        : share_ops_of(&scheme_ecdsa)
                              ->apply_deltas(&parent, VICTIM, buffer_span(&shared->shares[VICTIM]),
                                             spans, &renewal);
    assert_int_equal(ok, flaw == NONE);
    assert_int_equal(renewal.cheats, ok ? 0 : cheats);
    assert_int_equal(renewal.share.len > 0, ok);
    buffer_free(&renewal.share);
    buffer_free(&renewal.commitments);
    free_each(parts);
}

static void on_every_curve(void (*check)(struct shared_key *))
{
    FOR_EACH_CURVE (curve) {
        struct test_key key = ec_key_generate(curve);
        struct shared_key shared = shared_key_deal(&scheme_ecdsa, &key, NODES, THRESHOLD);
        check(&shared);
        shared_key_free(&shared);
        test_key_free(&key);
    }
}

static void check_flaws(struct shared_key *shared)
{
    for (enum flaw flaw = NONE; flaw < FLAWS; flaw++) {
        for (int generates = 0; generates <= 1; generates++)
            check_blame(shared, generates, node_bit(2) | (flaw % 2 ? node_bit(16) : 0), flaw);
    }
}

TEST(bad_deltas_and_contributions_are_refused_and_blamed_on_their_senders)
{
    on_every_curve(check_flaws);
}

static void check_shares(struct shared_key *shared)
{
    const struct curve *curve = shared->key->public_key.curve;
    const struct scalar one = {{1}};
    struct shared_key old = shared_key_copy(shared);
    shared_key_reshare(shared, NODES);
    FOR_EACH_NODE (i, NODES) {
        assert_true(shared_key_accepts(shared, i, &shared->shares[i]));
        assert_false(shared_key_accepts(shared, i, &old.shares[i]));
        assert_false(shared_key_accepts(shared, 1, &shared->shares[i]));
    }
    /* A consistent sharing, but of x + 1. */
    assert_true(shared_key_accepts(&old, VICTIM, &old.shares[VICTIM]));
    shift_point(curve, &old.commitments, 0, &one);
    shift_scalar(curve, &old.shares[VICTIM], 0, &one);
    assert_false(shared_key_accepts(&old, VICTIM, &old.shares[VICTIM]));
    shared_key_free(&old);
}

TEST(a_share_is_valid_only_for_its_index_epoch_and_public_key)
{
    on_every_curve(check_shares);
}

static void check_heals(struct shared_key *shared)
{
    const struct curve *curve = shared->key->public_key.curve;
    struct healing healing = {shared_key_sharing(shared), 0x8102, VICTIM};
    struct buffer previous = {0};
    for (enum flaw flaw = NONE; flaw <= VALUE_IS_Q; flaw++) {
        struct buffer donations[NODE_SLOTS] = {0};
        struct buffer share = {0};
        shared_key_donate(shared, &healing, donations);
        /* Without the pads, a donation would be a fixed multiple of the donor's share. */
        assert_false(span_equal_var(buffer_span(&previous), buffer_span(&donations[2])));
        buffer_free(&previous);
        put_span(&previous, buffer_span(&donations[2]));
        spoil(curve, flaw, &donations[9]);
        assert_int_equal(recovers(&healing, donations, &share), flaw == NONE);
        if (flaw == NONE)
            assert_span_equal(buffer_span(&share), buffer_span(&shared->shares[VICTIM]));
        buffer_free(&share);
        free_each(donations);
    }
    buffer_free(&previous);
}

TEST(a_heal_restores_the_very_share_or_fails)
{
    on_every_curve(check_heals);
}

TEST(a_deal_needs_2k_minus_1_nodes_and_the_right_private_key)
{
    struct test_key key = ec_key_generate(curve_of(CURVE_P256));
    struct test_key other = ec_key_generate(curve_of(CURVE_P256));
    struct sharing too_few = {.key = &key.public_key, .threshold = 3, .members = 0xf};
    struct sharing enough = {.key = &key.public_key, .threshold = 3, .members = 0x1f};
    struct dealt dealt = {0};
    struct error err;
    assert_refused(share_ops_of(&scheme_ecdsa)->deal(&too_few, key.secret, &dealt, &err), &err,
                   ERROR_ARGUMENT, "threshold 3 on 4 nodes");
    assert_refused(share_ops_of(&scheme_ecdsa)->deal(&enough, other.secret, &dealt, &err), &err,
                   ERROR_MALFORMED, "does not fit");
    dealt_free(&dealt);
    assert_ok(share_ops_of(&scheme_ecdsa)->deal(&enough, key.secret, &dealt, &err), &err);
    dealt_free(&dealt);
    test_key_free(&other);
    test_key_free(&key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_deltas_and_contributions_are_refused_and_blamed_on_their_senders),
        cmocka_unit_test(a_share_is_valid_only_for_its_index_epoch_and_public_key),
        cmocka_unit_test(a_heal_restores_the_very_share_or_fails),
        cmocka_unit_test(a_deal_needs_2k_minus_1_nodes_and_the_right_private_key),
    };
    return RUN_TESTS(tests);
}
