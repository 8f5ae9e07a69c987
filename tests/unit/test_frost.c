/* Ed25519's arithmetic: sharing, signing, refusing bad points and naming a liar. */
#include "crypto/feldman/sharing.h"
#include "support/ec_key.h"
#include "support/ed25519_key.h"
#include "support/unit.h"

#include <openssl/evp.h>

#define NODES 0x8516U /* 2, 3, 5, 9, 11 and 16 */
#define SIGNERS 0x8102U
#define MESSAGE BYTES("a message")

static struct test_key key;
static struct shared_key shared;
static struct test_signing signing;

static int deal(void **state)
{
    (void)state;
    key = ed25519_key_generate();
    shared = shared_key_deal(&scheme_ed25519, &key, NODES, 3);
    return 0;
}

static int forget(void **state)
{
    (void)state;
    shared_key_free(&shared);
    test_key_free(&key);
    return 0;
}

static void answer_all(const struct shared_key *with, node_set signers, struct span message)
{
    test_signing_commit(&signing, with, signers, message);
    FOR_EACH_NODE (i, signers)
        assert_true(test_signing_answer(&signing, with, i));
}

static bool signs(const struct shared_key *with, node_set signers, struct span message)
{
    answer_all(with, signers, message);
    return test_signing_combines(&signing, with);
}

static node_set blamed(void)
{
    return frost_wrong_answers_var(&signing.package, buffer_span(&shared.commitments),
                                   signing.answers);
}

TEST(any_k_nodes_sign_and_fewer_do_not)
{
    static const uint8_t longest[ED25519_MESSAGE_MAX] = {1};
    for (node_set set = NODES; set != 0; set = (set - 1) & NODES) {
        if (set_size(set) == 2 || set_size(set) == 3)
            assert_int_equal(signs(&shared, set, MESSAGE), set_size(set) == 3);
    }
    assert_true(signs(&shared, SIGNERS, BYTES("")));
    assert_true(signs(&shared, SIGNERS, SPAN_OF(longest)));
}

TEST(a_generated_key_signs_at_every_threshold)
{
    for (unsigned k = 2; k <= MAX_NODES; k += 7) {
        struct test_key made;
        node_set members = ALL_NODES & ~set_lowest(ALL_NODES, MAX_NODES - k);
        struct shared_key parts =
            key_generate_shared(&(struct feldman_plan){group_of(GROUP_ED25519), k, members}, &made);
        assert_true(signs(&parts, members, MESSAGE));
        shared_key_free(&parts);
        test_key_free(&made);
    }
}

TEST(a_reshare_keeps_the_key_and_ends_the_old_shares)
{
    struct shared_key old = shared_key_copy(&shared);
    shared_key_reshare(&shared, NODES);
    assert_true(signs(&shared, SIGNERS, MESSAGE));
    assert_false(shared_key_accepts(&shared, 9, &old.shares[9]));
    assert_true(test_signing_answer(&signing, &old, 9));
    assert_false(test_signing_combines(&signing, &shared));
    assert_int_equal(blamed(), node_bit(9));
    shared_key_free(&old);
}

TEST(a_heal_restores_the_very_share_or_fails)
{
    const struct healing healing = {shared_key_sharing(&shared), SIGNERS, 5};
    struct buffer donations[NODE_SLOTS] = {0};
    struct buffer share = {0};
    shared_key_donate(&shared, &healing, donations);
    assert_true(recovers(&healing, donations, &share));
    assert_span_equal(buffer_span(&share), buffer_span(&shared.shares[5]));
    buffer_free(&share);
    flip_bit(&donations[9], 0);
    assert_false(recovers(&healing, donations, &share));
    buffer_free(&share);
    free_each(donations);
}

TEST(a_rebuilt_key_can_be_dealt_again_but_has_no_seed)
{
    const struct sharing sharing = shared_key_sharing(&shared);
    struct span shares[NODE_SLOTS] = {0};
    uint8_t seed[ED25519_LEN];
    size_t len = sizeof(seed);
    FOR_EACH_NODE (i, NODES)
        shares[i] = buffer_span(&shared.shares[i]);
    struct test_key rebuilt =
        test_key_of(share_ops_ed25519.rebuild(&sharing, SIGNERS, shares, NO_BYTES));
    struct shared_key again = shared_key_deal(&scheme_ed25519, &rebuilt, 3, 2);
    assert_span_equal(buffer_span(&rebuilt.encoded), buffer_span(&key.encoded));
    assert_true(signs(&again, 3, MESSAGE));
    assert_int_not_equal(EVP_PKEY_get_raw_private_key(rebuilt.secret, seed, &len), 1);
    shares[9] = shares[5];
    assert_null(share_ops_ed25519.rebuild(&sharing, SIGNERS, shares, NO_BYTES));
    shared_key_free(&again);
    test_key_free(&rebuilt);
}

/* With n = 0 and `is_mixed`, it is the control. n = 4 is the point of CVE-2025-69277. */
static void check_spoilt_entry(size_t offset, bool is_mixed, unsigned n)
{
    const bool is_good = is_mixed && n == 0;
    test_signing_commit(&signing, &shared, SIGNERS, MESSAGE);
    uint8_t *point = (uint8_t *)&signing.entries[1] + offset;
    if (!is_mixed)
        memcpy(point, EDWARDS_EMPTY_SUM.point, ED25519_LEN);
    add_small_order_point(point, n);
    assert_int_equal(edwards_is_point_var(point), is_good);
    assert_int_equal(test_signing_answer(&signing, &shared, 2), is_good);
    assert_int_equal(frost_bad_entries_var(&signing.package.list), is_good ? 0 : node_bit(9));
}

TEST(commitments_of_small_or_mixed_order_are_refused)
{
    for (unsigned n = 0; n < 4 * SMALL_ORDER_POINTS; n++)
        check_spoilt_entry(n % 2 ? ED25519_LEN : 0, n / 2 % 2, n / 4);
}

TEST(libsodium_refuses_g_plus_each_point_of_small_order)
{
    const uint8_t one[ED25519_LEN] = {1};
    for (unsigned n = 0; n <= SMALL_ORDER_POINTS; n++) {
        uint8_t point[ED25519_LEN];
        assert_true(edwards_multiple(point, one));
        add_small_order_point(point, n);
        assert_int_equal(edwards_is_point_var(point), n % SMALL_ORDER_POINTS == 0);
        /* The point that edwards_checks_order tries. */
        assert_int_equal(point[0] == 0x95 && point[1] == 0x99 && point[31] == 0x99, n == 4);
    }
    assert_true(edwards_checks_order());
}

TEST(encodings_that_are_not_canonical_are_refused)
{
    uint8_t point[ED25519_LEN];
    uint8_t scalar[ED25519_LEN];
    memset(point, 0xff, sizeof(point));
    for (unsigned n = 0; n < 2 * 19; n++) { /* y from p to 2^255 - 1, with either sign */
        point[0] = (uint8_t)(0xed + n / 2);
        point[ED25519_LEN - 1] = n % 2 ? 0xff : 0x7f;
        assert_false(edwards_is_point_var(point));
    }
    edwards_ratio_var(scalar, -1, 1);
    assert_true(edwards_is_scalar(scalar));
    scalar[0]++;
    assert_false(edwards_is_scalar(scalar));
}

/* i + i^2 is even, so the parts of order 2 cancel in the check of every share. */
TEST(deltas_whose_parts_of_order_2_cancel_are_refused)
{
    const struct sharing sharing = shared_key_sharing(&shared);
    for (unsigned n = 0; n <= 4; n += 4) {
        struct buffer drawn[NODE_SLOTS][NODE_SLOTS] = {0};
        struct span deltas[NODE_SLOTS] = {0};
        struct reshare_result result = {0};
        FOR_EACH_NODE (h, NODES) {
            assert_true(share_ops_ed25519.draw_deltas(&sharing, h, drawn[h]));
            deltas[h] = buffer_span(&drawn[h][5]);
        }
        add_small_order_point(drawn[9][5].data, n);
        add_small_order_point(drawn[9][5].data + ED25519_LEN, n);
        assert_int_equal(share_ops_ed25519.apply_deltas(&sharing, 5, buffer_span(&shared.shares[5]),
                                                        deltas, &result),
                         n == 0);
        assert_int_equal(result.cheats, n == 0 ? 0 : node_bit(9));
        buffer_free(&result.share);
        buffer_free(&result.commitments);
        FOR_EACH_NODE (h, NODES)
            free_each(drawn[h]);
    }
}

TEST(an_answer_is_good_for_one_list_and_one_message)
{
    struct test_signing other;
    test_signing_commit(&other, &shared, SIGNERS, MESSAGE);
    for (unsigned change = 0; change < 3; change++) {
        answer_all(&shared, SIGNERS, MESSAGE);
        if (change == 1) {
            signing.entries[2] = other.entries[2];
            signing.nonces[16] = other.nonces[16];
        } else if (change == 2) {
            signing.package.message = BYTES("another message");
        }
        assert_true(test_signing_answer(&signing, &shared, 9));
        assert_true(test_signing_answer(&signing, &shared, 16));
        assert_int_equal(test_signing_combines(&signing, &shared), change == 0);
    }
}

TEST(a_wrong_r_or_z_names_its_sender_alone)
{
    answer_all(&shared, SIGNERS, MESSAGE);
    assert_int_equal(blamed(), 0);
    FOR_EACH_NODE (liar, SIGNERS) {
        for (size_t at = 0; at < sizeof(struct frost_answer); at += 21) {
            uint8_t *byte = (uint8_t *)&signing.answers[liar] + at;
            *byte ^= 0x80;
            assert_false(test_signing_combines(&signing, &shared));
            assert_int_equal(blamed(), node_bit(liar));
            *byte ^= 0x80;
        }
    }
}

#define WITH_KEY(test) cmocka_unit_test_setup_teardown(test, deal, forget)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_KEY(any_k_nodes_sign_and_fewer_do_not),
        cmocka_unit_test(a_generated_key_signs_at_every_threshold),
        WITH_KEY(a_reshare_keeps_the_key_and_ends_the_old_shares),
        WITH_KEY(a_heal_restores_the_very_share_or_fails),
        WITH_KEY(a_rebuilt_key_can_be_dealt_again_but_has_no_seed),
        WITH_KEY(commitments_of_small_or_mixed_order_are_refused),
        cmocka_unit_test(libsodium_refuses_g_plus_each_point_of_small_order),
        cmocka_unit_test(encodings_that_are_not_canonical_are_refused),
        WITH_KEY(deltas_whose_parts_of_order_2_cancel_are_refused),
        WITH_KEY(an_answer_is_good_for_one_list_and_one_message),
        WITH_KEY(a_wrong_r_or_z_names_its_sender_alone),
    };
    return RUN_TESTS(tests);
}
