/* The arithmetic of resharing and healing, with honest members and with ones that cheat. */
#include "crypto/lagrange.h"
#include "crypto/rsa/partial.h"
#include "crypto/rsa/t_rsa.h"
#include "crypto/share_ops.h"
#include "support/shared_key.h"
#include "support/unit.h"

#define FIVE_NODES 0x801d /* 1, 3, 4, 5 and 16 */

static struct test_key key;

static int make_key(void **state)
{
    int failed = start_crypto(state);
    key = test_key_generate(SMALL_BITS, 2, 65537);
    return failed;
}

static int free_key(void **state)
{
    (void)state;
    test_key_free(&key);
    return 0;
}

/* A different node misses each reshare, and takes part in the next with its healed share. */
static void reshare_and_heal(node_set nodes, unsigned threshold, unsigned times)
{
    struct shared_key shared = shared_key_deal(&scheme_t_rsa, &key, nodes, threshold);
    unsigned absent = 0;
    for (unsigned n = 0; n < times; n++) {
        struct buffer donations[NODE_SLOTS] = {0};
        absent = set_next(nodes, set_next(nodes, absent) != 0 ? absent : 0);
        shared_key_reshare(&shared, nodes & ~node_bit(absent));
        struct healing healing = {shared_key_sharing(&shared),
                                  set_lowest(shared.members, threshold), absent};
        assert_false(shared_key_accepts(&shared, absent, &shared.shares[absent]));
        shared_key_donate(&shared, &healing, donations);
        buffer_free(&shared.shares[absent]);
        assert_true(recovers(&healing, donations, &shared.shares[absent]));
        free_each(donations);
        shared.members = nodes;
        assert_shares_keep_their_length(&shared);
    }
    for (node_set set = nodes; set != 0; set = (set - 1) & nodes)
        assert_true(set_size(set) != threshold || shared_key_signs(&shared, &shared, set, 0));
    shared_key_free(&shared);
}

TEST(thousands_of_reshares_with_heals_keep_the_share_length)
{
    reshare_and_heal(0x8003, 2, 2000);
    reshare_and_heal(FIVE_NODES, 3, 200);
    reshare_and_heal(ALL_NODES, 15, 3);
}

TEST(thousands_of_d_rsa_reshares_keep_the_share_length)
{
    struct shared_key shared = shared_key_deal(&scheme_d_rsa, &key, 0x8002, 2);
    for (unsigned n = 0; n < 2000; n++) {
        shared_key_reshare(&shared, shared.members);
        assert_shares_keep_their_length(&shared);
    }
    assert_true(shared_key_signs(&shared, &shared, shared.members, 0));
    shared_key_free(&shared);
}

static void check_epochs_do_not_mix(const struct scheme *scheme, unsigned threshold)
{
    struct shared_key old = shared_key_deal(scheme, &key, FIVE_NODES, threshold);
    struct shared_key new = shared_key_copy(&old);
    shared_key_reshare(&new, FIVE_NODES);
    for (node_set set = FIVE_NODES; set != 0; set = (set - 1) & FIVE_NODES) {
        if (set_size(set) != threshold)
            continue;
        assert_true(shared_key_signs(&new, &old, set, 0));
        for (node_set stale = set; stale != 0; stale = (stale - 1) & set)
            assert_int_equal(shared_key_signs(&new, &old, set, stale), stale == set);
    }
    FOR_EACH_NODE (i, FIVE_NODES) {
        assert_true(shared_key_accepts(&new, i, &new.shares[i]));
        assert_false(shared_key_accepts(&new, i, &old.shares[i]));
    }
    shared_key_free(&old);
    shared_key_free(&new);
}

TEST(mixed_epochs_never_verify)
{
    for (unsigned threshold = 2; threshold <= 4; threshold++)
        check_epochs_do_not_mix(&scheme_t_rsa, threshold);
    check_epochs_do_not_mix(&scheme_d_rsa, 5);
}

/* One sender's delta to one member is replaced, and the others' are honest. */
static bool takes_delta(const struct shared_key *shared, unsigned sender, unsigned member,
                        struct buffer *forged)
{
    struct sharing sharing = shared_key_sharing(shared);
    struct buffer drawn[NODE_SLOTS][NODE_SLOTS] = {0};
    struct span deltas[NODE_SLOTS] = {0};
    struct reshare_result renewal = {0};
    FOR_EACH_NODE (h, shared->members) {
        assert_true(share_ops_of(shared->scheme)->draw_deltas(&sharing, h, drawn[h]));
        deltas[h] = buffer_span(h == sender ? forged : &drawn[h][member]);
    }
    bool taken = share_ops_of(shared->scheme)
                     ->apply_deltas(&sharing, member, buffer_span(&shared->shares[member]), deltas,
                                    &renewal);
    assert_int_equal(renewal.cheats, taken ? 0 : node_bit(sender));
    FOR_EACH_NODE (h, shared->members)
        free_each(drawn[h]);
    buffer_free(&renewal.share);
    buffer_free(&renewal.commitments);
    buffer_free(forged);
    return taken;
}

/* factor * 2^exponent + addend, modulo 2^width. */
static void put_number(struct buffer *out, size_t width, int64_t factor, size_t exponent,
                       int64_t addend)
{
    struct buffer number = {0};
    while (number.len < width / 8)
        put_u8(&number, 0);
    add_to(&number, factor, exponent);
    add_to(&number, addend, 0);
    put_span(out, buffer_span(&number));
    buffer_free(&number);
}

/* A T-RSA delta, in which each number is `large` * 2^C + `small`. */
struct forgery {
    const char *name;
    bool is_taken;
    unsigned count;
    struct {
        int64_t large;
        int64_t small;
    } coefficients[3], value;
};

/* The commitment is the true one even for a negative coefficient. */
static void put_signed_commitment(struct buffer *out, int64_t large, int64_t small)
{
    const struct rsa_key *rsa = key.public_key.rsa;
    BN_CTX *scratch = scratch_open();
    BIGNUM *exponent = BN_CTX_get(scratch);
    BIGNUM *power = BN_CTX_get(scratch);
    assert_true(BN_set_word(exponent, (BN_ULONG)large) &&
                BN_lshift(exponent, exponent, (int)t_rsa_coefficient_bits(rsa)) &&
                BN_add_word(exponent, (BN_ULONG)llabs(small)) &&
                rsa_power_var(rsa, power, rsa->g, exponent, scratch) &&
                (small >= 0 || rsa_invert_var(rsa, power, power)) && put_residue(out, rsa, power));
    scratch_close(scratch);
}

static struct buffer forge(const struct forgery *forgery)
{
    const struct rsa_key *rsa = key.public_key.rsa;
    struct buffer delta = {0};
    for (unsigned m = 0; m < forgery->count; m++)
        put_signed_commitment(&delta, forgery->coefficients[m].large,
                              forgery->coefficients[m].small);
    put_number(&delta, t_rsa_share_bits(rsa), forgery->value.large, t_rsa_coefficient_bits(rsa),
               forgery->value.small);
    return delta;
}

/* For member 4 at k = 3, where z(4) = 4 a_1 + 16 a_2 and the bound is 20 * 2^C. */
static const struct forgery forgeries[] = {
    {"an honest polynomial", true, 2, {{0, 5}, {0, 7}}, {0, 132}},
    {"zero", true, 2, {{0, 0}, {0, 0}}, {0, 0}},
    {"the largest value", true, 2, {{1, 0}, {1, 0}}, {20, 0}},
    {"a negative coefficient with a value in range", true, 2, {{0, -1}, {0, 1}}, {0, 12}},
    {"another member's value", false, 2, {{0, 5}, {0, 7}}, {0, 78}},
    {"swapped commitments", false, 2, {{0, 7}, {0, 5}}, {0, 132}},
    {"a constant of 1", false, 2, {{0, 5}, {0, 7}}, {0, 133}},
    {"a constant with its commitment", false, 3, {{0, 1}, {0, 5}, {0, 7}}, {0, 133}},
    {"a negative value that fits its commitments", false, 2, {{0, -1}, {0, 0}}, {0, -4}},
    {"an oversized value that fits its commitments", false, 2, {{1, 1}, {1, 0}}, {20, 4}},
    {"degree 3", false, 3, {{0, 5}, {0, 7}, {0, 1}}, {0, 196}},
    {"degree 3 with two commitments", false, 2, {{0, 5}, {0, 7}}, {0, 196}},
    {"too few commitments", false, 1, {{0, 5}}, {0, 20}},
    {"X(X-1)/6 with its coefficients rounded", false, 2, {{0, 0}, {0, 0}}, {0, 2}},
    {"X(X-1)/6 with the commitments of X(X-1)", false, 2, {{0, -1}, {0, 1}}, {0, 2}},
};

TEST(each_bad_delta_is_refused_and_its_sender_named)
{
    struct shared_key shared = shared_key_deal(&scheme_t_rsa, &key, FIVE_NODES, 3);
    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        FOR_EACH_NODE (sender, FIVE_NODES & ~node_bit(4)) {
            struct buffer delta = forge(&forgeries[i]);
            if (takes_delta(&shared, sender, 4, &delta) != forgeries[i].is_taken)
                fail_msg("wrong verdict on %s from node %u", forgeries[i].name, sender);
        }
    }
    shared_key_free(&shared);
}

/* X(X-1)/6 is whole at 1, 3, 4 and 16, so a trial signature passes. At 5 it is not. */
TEST(a_fractional_delta_would_pass_a_trial_signature)
{
    struct shared_key shared = shared_key_deal(&scheme_t_rsa, &key, FIVE_NODES, 3);
    struct healing healing = {shared_key_sharing(&shared), 0x000d, 5};
    struct buffer donations[NODE_SLOTS] = {0};
    struct buffer share = {0};
    FOR_EACH_NODE (i, FIVE_NODES & ~node_bit(5))
        add_to(&shared.shares[i], i * (i - 1) / 6, 0);
    assert_true(shared_key_signs(&shared, &shared, 0x000d, 0));
    assert_true(shared_key_signs(&shared, &shared, 0x800c, 0));
    assert_false(shared_key_accepts(&shared, 4, &shared.shares[4]));
    shared_key_donate(&shared, &healing, donations);
    assert_false(recovers(&healing, donations, &share));
    free_each(donations);
    buffer_free(&share);
    shared_key_free(&shared);
}

TEST(a_commitment_outside_the_residues_is_refused)
{
    const struct rsa_key *rsa = key.public_key.rsa;
    struct shared_key shared = shared_key_deal(&scheme_t_rsa, &key, FIVE_NODES, 3);
    for (int excess = -1; excess <= 1; excess++) {
        /* n - 1 and n + 1 both square to the commitment of 0, but only the first is in range. */
        struct buffer delta = forge(&forgeries[1]);
        struct buffer first = {0};
        assert_int_equal(BN_bn2binpad(rsa->n, buffer_extend(&first, rsa->len), (int)rsa->len),
                         rsa->len);
        add_to(&first, excess, 0);
        memcpy(delta.data, first.data, rsa->len);
        assert_int_equal(takes_delta(&shared, 1, 4, &delta), excess < 0);
        buffer_free(&first);
    }
    shared_key_free(&shared);
}

TEST(a_d_rsa_delta_out_of_range_is_refused)
{
    size_t width = key.public_key.rsa->width;
    const struct {
        size_t width;
        int64_t large; /* times 2^(N+97) */
        int64_t small;
        bool is_taken;
    } cases[] = {
        {width + 192, 0, 0, true},   {width + 192, 1, -1, true}, {width + 192, 1, 0, false},
        {width + 192, 0, -1, false}, {width + 128, 0, 1, false}, {width + 256, 0, 1, false},
    };
    struct shared_key shared = shared_key_deal(&scheme_d_rsa, &key, FIVE_NODES, 5);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FOR_EACH_NODE (sender, FIVE_NODES & ~node_bit(4)) {
            struct buffer delta = {0};
            put_number(&delta, cases[i].width, cases[i].large, width + 97, cases[i].small);
            assert_int_equal(takes_delta(&shared, sender, 4, &delta), cases[i].is_taken);
        }
    }
    shared_key_free(&shared);
}

/* A sender that subtracts less than it sent passes the range check, and fails at the V_i. */
TEST(d_rsa_deltas_that_do_not_cancel_are_refused_by_every_member)
{
    for (int64_t excess = 0; excess <= 1; excess++) {
        struct shared_key shared = shared_key_deal(&scheme_d_rsa, &key, FIVE_NODES, 5);
        add_to(&shared.shares[3], excess, 0);
        shared_key_reshare(&shared, FIVE_NODES);
        FOR_EACH_NODE (i, FIVE_NODES)
            assert_int_equal(shared_key_accepts(&shared, i, &shared.shares[i]), excess == 0);
        shared_key_free(&shared);
    }
}

/* Returns the candidate that went into the final check. */
static struct buffer heal_shifted(const struct shared_key *shared, const struct healing *healing,
                                  int64_t factor, size_t exponent)
{
    struct buffer donations[NODE_SLOTS] = {0};
    struct buffer share = {0};
    shared_key_donate(shared, healing, donations);
    add_to(&donations[set_next(healing->donors, 0)], factor, exponent);
    assert_int_equal(recovers(healing, donations, &share), factor == 0);
    assert_int_equal(share.len, shared->shares[healing->target].len);
    free_each(donations);
    return share;
}

TEST(heals_shifted_by_one_by_d_and_out_of_range_fail_alike)
{
    const struct rsa_key *rsa = key.public_key.rsa;
    size_t bits = t_rsa_share_bits(rsa);
    struct shared_key shared = shared_key_deal(&scheme_t_rsa, &key, FIVE_NODES, 3);
    struct healing healing = {shared_key_sharing(&shared), 0x8005, 4};
    struct lagrange weights;
    struct buffer offset = {0};
    struct buffer neighbour = {0};
    lagrange_at_var(&weights, healing.donors, healing.target);
    int64_t d = weights.denominator;
    assert_true(d > 1);
    put_number(&offset, bits, 1, t_rsa_offset_exponent(rsa), 0);
    put_span(&neighbour, buffer_span(&shared.shares[4]));
    add_to(&neighbour, 1, 0);

    /* Every candidate has a share's length and a full top limb, so the power takes one time. */
    const struct {
        int64_t factor;
        size_t exponent;
        const struct buffer *candidate;
    } shifts[] = {
        {0, 0, &shared.shares[4]},
        {1, 0, &offset},
        {d, 0, &neighbour},
        {d, bits, &offset},                            /* equal to the share modulo 2^B */
        {-4 * d, t_rsa_offset_exponent(rsa), &offset}, /* positive and too small */
        {-d, bits, &offset},                           /* negative */
    };
    for (size_t i = 0; i < COUNT_OF(shifts); i++) {
        struct buffer share = heal_shifted(&shared, &healing, shifts[i].factor, shifts[i].exponent);
        assert_span_equal(buffer_span(&share), buffer_span(shifts[i].candidate));
        buffer_free(&share);
    }
    buffer_free(&offset);
    buffer_free(&neighbour);
    shared_key_free(&shared);
}

/* Without pads a donation would be c_i s_i, the same each time. */
TEST(donations_are_fresh_and_make_only_their_own_target)
{
    struct shared_key shared = shared_key_deal(&scheme_t_rsa, &key, FIVE_NODES, 3);
    struct healing healing = {shared_key_sharing(&shared), 0x8005, 4};
    struct healing elsewhere = {healing.sharing, healing.donors, 5};
    struct buffer first[NODE_SLOTS] = {0};
    struct buffer second[NODE_SLOTS] = {0};
    struct buffer shares = {0};
    shared_key_donate(&shared, &healing, first);
    shared_key_donate(&shared, &healing, second);
    FOR_EACH_NODE (i, healing.donors)
        assert_false(span_equal_var(buffer_span(&first[i]), buffer_span(&second[i])));
    assert_true(recovers(&healing, first, &shares));
    buffer_free(&shares);
    assert_false(recovers(&elsewhere, first, &shares));
    buffer_free(&shares);
    free_each(first);
    free_each(second);
    shared_key_free(&shared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thousands_of_reshares_with_heals_keep_the_share_length),
        cmocka_unit_test(thousands_of_d_rsa_reshares_keep_the_share_length),
        cmocka_unit_test(mixed_epochs_never_verify),
        cmocka_unit_test(each_bad_delta_is_refused_and_its_sender_named),
        cmocka_unit_test(a_fractional_delta_would_pass_a_trial_signature),
        cmocka_unit_test(a_commitment_outside_the_residues_is_refused),
        cmocka_unit_test(a_d_rsa_delta_out_of_range_is_refused),
        cmocka_unit_test(d_rsa_deltas_that_do_not_cancel_are_refused_by_every_member),
        cmocka_unit_test(heals_shifted_by_one_by_d_and_out_of_range_fail_alike),
        cmocka_unit_test(donations_are_fresh_and_make_only_their_own_target),
    };
    return cmocka_run_group_tests(tests, make_key, free_key);
}
