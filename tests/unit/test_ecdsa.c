/* Signatures from generated, imported, reshared and healed keys, and what a combiner can learn. */
#include "crypto/ecdsa/multiple.h"
#include "crypto/random.h"
#include "crypto/share_ops.h"
#include "support/test_batch.h"
#include "support/unit.h"

#define DIGEST BYTES("a digest that has just 32 bytes.")
#define OTHER_DIGEST BYTES("another one, which has as many..")
/* Nodes 2, 5, 9 and 16. */
#define SPARSE_NODES 0x8112U

static bool signs_once(const struct shared_key *shared, node_set members, node_set signers)
{
    struct test_batch *batch = test_batch_begin(shared, members, signers, 1);
    bool signs = test_batch_finish(batch) && test_batch_signs(batch, 0, DIGEST);
    test_batch_free(batch);
    return signs;
}

static void check_digests(const struct shared_key *shared, node_set members, node_set signers)
{
    static const uint8_t zeros[SCALAR_MAX_LEN];
    uint8_t random[200];
    uint8_t ones[SCALAR_MAX_LEN];
    size_t len = shared->key->public_key.curve->len;
    assert_true(random_bytes(random, sizeof(random)));
    memset(ones, 0xff, sizeof(ones));
    const struct span digests[] = {{zeros, 0},    {zeros, len},      {ones, len},
                                   {random, 1},   {random, 20},      {random, len - 1},
                                   {random, len}, {random, len + 1}, SPAN_OF(random)};
    struct test_batch *batch = test_batch_begin(shared, members, signers, COUNT_OF(digests));
    assert_true(test_batch_finish(batch));
    for (unsigned n = 0; n < COUNT_OF(digests); n++)
        assert_true(test_batch_signs(batch, n, digests[n]));
    test_batch_free(batch);
}

/* The key starts on SPARSE_NODES, and node 12 joins it. */
static void check_life(struct shared_key *shared)
{
    const node_set signers = node_bit(2) | node_bit(16);
    check_digests(shared, signers | node_bit(9), signers);
    shared_key_reshare(shared, SPARSE_NODES);
    check_digests(shared, signers | node_bit(5), signers);

    struct buffer donations[NODE_SLOTS] = {0};
    struct healing healing = {shared_key_sharing(shared), node_bit(5) | node_bit(16), 12};
    shared_key_donate(shared, &healing, donations);
    assert_true(recovers(&healing, donations, &shared->shares[12]));
    free_each(donations);
    check_digests(shared, signers | node_bit(12), node_bit(2) | node_bit(12));
}

TEST(an_imported_key_signs_any_digest_before_and_after_a_reshare_and_a_heal)
{
    FOR_EACH_CURVE (curve) {
        struct test_key key = ec_key_generate(curve);
        struct shared_key shared = shared_key_deal(&scheme_ecdsa, &key, SPARSE_NODES, 2);
        check_life(&shared);
        shared_key_free(&shared);
        test_key_free(&key);
    }
}

TEST(a_generated_key_does_too)
{
    FOR_EACH_CURVE (curve) {
        struct test_key key;
        struct shared_key shared = key_generate_shared(
            &(struct feldman_plan){group_of((enum group_id)curve->id), 2, SPARSE_NODES}, &key);
        check_life(&shared);
        shared_key_free(&shared);
        test_key_free(&key);
    }
}

TEST(every_choice_of_members_and_signers_signs)
{
    const node_set nodes = SPARSE_NODES | node_bit(1) | node_bit(12);
    struct test_key key = ec_key_generate(curve_of(CURVE_P256));
    unsigned choices = 0;
    for (unsigned k = 2; k <= 3; k++) {
        struct shared_key shared = shared_key_deal(&scheme_ecdsa, &key, nodes, k);
        for (node_set members = nodes; members != 0; members = (members - 1) & nodes) {
            for (node_set signers = members; signers != 0; signers = (signers - 1) & members) {
                if (set_size(members) != 2 * k - 1 || set_size(signers) != k)
                    continue;
                assert_true(signs_once(&shared, members, signers));
                choices++;
            }
        }
        shared_key_free(&shared);
    }
    assert_int_equal(choices, 20 * 3 + 6 * 10);
    test_key_free(&key);
}

TEST(every_threshold_signs_on_sixteen_nodes)
{
    for (unsigned k = 2; k <= EC_THRESHOLD_MAX; k++) {
        struct test_key key;
        struct shared_key shared =
            key_generate_shared(&(struct feldman_plan){group_of(GROUP_P256), k, ALL_NODES}, &key);
        node_set members = ALL_NODES & ~set_lowest(ALL_NODES, MAX_NODES - (2 * k - 1));
        shared_key_reshare(&shared, ALL_NODES);
        assert_true(signs_once(&shared, members, set_lowest(members, k)));
        assert_true(signs_once(&shared, members, members & ~set_lowest(members, k - 1)));
        shared_key_free(&shared);
        test_key_free(&key);
    }
}

TEST(a_member_with_a_share_of_another_epoch_aborts_the_batch)
{
    struct test_key key = ec_key_generate(curve_of(CURVE_P256));
    struct shared_key shared = shared_key_deal(&scheme_ecdsa, &key, 0xf, 2);
    shared_key_reshare(&shared, 0x7);
    assert_true(signs_once(&shared, 0x7, 0x3));
    struct test_batch *batch = test_batch_begin(&shared, 0xb, 0x3, 1);
    assert_false(test_batch_finish(batch));
    test_batch_free(batch);
    shared_key_free(&shared);
    test_key_free(&key);
}

enum wrong_answer {
    RIGHT,
    OTHER_S,
    OTHER_R,
    S_IS_Q,
    CUT_SHORT,
    TOO_LONG,
    FOR_ANOTHER_DIGEST,
    FROM_ANOTHER_PRESIGNATURE,
    WRONG_ANSWERS
};

static void answer_wrongly(const struct test_batch *batch, unsigned signer, enum wrong_answer how,
                           struct buffer *answer)
{
    const struct curve *curve = batch->plan.curve;
    test_batch_answer(batch, signer, how == FROM_ANOTHER_PRESIGNATURE,
                      how == FOR_ANOTHER_DIGEST ? OTHER_DIGEST : DIGEST, answer);
    if (how == OTHER_S || how == OTHER_R)
        shift_scalar(curve, answer, how == OTHER_S ? curve->len : 0, &(struct scalar){{1}});
    else if (how == S_IS_Q)
        write_order(curve, answer, curve->len);
    else if (how == CUT_SHORT)
        buffer_truncate(answer, answer->len - 1);
    else if (how == TOO_LONG)
        put_u8(answer, 0);
}

TEST(the_combiner_releases_nothing_after_a_wrong_answer)
{
    struct test_key key = ec_key_generate(curve_of(CURVE_P256));
    struct shared_key shared = shared_key_deal(&scheme_ecdsa, &key, 0x7, 2);
    struct test_batch *batch = test_batch_begin(&shared, 0x7, 0x3, 2);
    assert_true(test_batch_finish(batch));
    FOR_EACH_NODE (liar, batch->plan.signers) {
        for (enum wrong_answer how = RIGHT; how < WRONG_ANSWERS; how++) {
            struct buffer answers[NODE_SLOTS] = {0};
            FOR_EACH_NODE (i, batch->plan.signers)
                answer_wrongly(batch, i, i == liar ? how : RIGHT, &answers[i]);
            assert_int_equal(test_batch_combines(batch, DIGEST, answers), how == RIGHT);
            free_each(answers);
        }
    }
    test_batch_free(batch);
    shared_key_free(&shared);
    test_key_free(&key);
}

/*
 * Member 3 and the combiner know s_i = lambda_i (m a_i + r z_i) and m a_3 + r z_3. Both are points
 * of one line, so these weights give 4 (m a + r z): a whole signature from a single signer.
 */
static struct scalar extrapolate(const struct test_batch *batch, unsigned signer,
                                 struct span digest, struct scalar *m)
{
    static const int64_t weights[][3] = {[1] = {3, -2, -2}, [2] = {-12, -8, -8}};
    const struct curve *curve = batch->plan.curve;
    const struct presign_shares *known = &batch->state[3]->shares[0];
    struct buffer answer = {0};
    test_batch_answer(batch, signer, 0, digest, &answer);
    struct scalar r = scalar_at(curve, &answer, 0);
    struct scalar terms[3] = {scalar_at(curve, &answer, curve->len)};
    scalar_of_digest(curve, m, digest);
    scalar_multiply(curve, &terms[1], m, &known->a);
    scalar_multiply(curve, &terms[2], &r, &known->z);
    scalar_dot(curve, &terms[0], terms, weights[signer], COUNT_OF(terms));
    buffer_free(&answer);
    return terms[0];
}

/* With y_i = m_i a + r a x, the key is x = (m_1 y_2 - m_2 y_1) / (r (y_1 - y_2)). */
static bool split_digests_give_the_key(const struct test_batch *batch)
{
    const struct curve *curve = batch->plan.curve;
    struct scalar m[2];
    struct scalar y[] = {extrapolate(batch, 1, DIGEST, &m[0]),
                         extrapolate(batch, 2, OTHER_DIGEST, &m[1])};
    struct scalar r = scalar_at(curve, &batch->presignatures[1], 0);
    struct scalar x;
    struct scalar below;
    scalar_multiply(curve, &m[0], &m[0], &y[1]);
    scalar_multiply(curve, &m[1], &m[1], &y[0]);
    scalar_subtract(curve, &x, &m[0], &m[1]);
    scalar_subtract(curve, &below, &y[0], &y[1]);
    scalar_multiply(curve, &below, &below, &r);
    scalar_invert_var(curve, &below, &below);
    scalar_multiply(curve, &x, &x, &below);

    struct buffer point = {0};
    put_multiple(&point, curve, &x);
    assert_false(point.failed);
    bool found = span_equal_var(
        buffer_span(&point), (struct span){batch->shared->key->public_key.point, curve->point_len});
    buffer_free(&point);
    return found;
}

TEST(split_digests_give_the_key_only_without_the_masks)
{
    FOR_EACH_CURVE (curve) {
        struct test_key key = ec_key_generate(curve);
        struct shared_key shared = shared_key_deal(&scheme_ecdsa, &key, 0x7, 2);
        for (int masked = 0; masked <= 1; masked++) {
            struct test_batch *batch = test_batch_begin(&shared, 0x7, 0x3, 1);
            assert_true(test_batch_reach(batch, PRESIGN_ROUNDS));
            FOR_EACH_NODE (i, masked ? 0 : batch->plan.signers) {
                struct presign_shares *own = &batch->state[i]->shares[0];
                own->mask_u = own->mask_v = (struct scalar){0};
            }
            assert_true(test_batch_finish(batch));
            assert_true(test_batch_signs(batch, 0, DIGEST));
            assert_int_equal(split_digests_give_the_key(batch), !masked);
            test_batch_free(batch);
        }
        shared_key_free(&shared);
        test_key_free(&key);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_imported_key_signs_any_digest_before_and_after_a_reshare_and_a_heal),
        cmocka_unit_test(a_generated_key_does_too),
        cmocka_unit_test(every_choice_of_members_and_signers_signs),
        cmocka_unit_test(every_threshold_signs_on_sixteen_nodes),
        cmocka_unit_test(a_member_with_a_share_of_another_epoch_aborts_the_batch),
        cmocka_unit_test(the_combiner_releases_nothing_after_a_wrong_answer),
        cmocka_unit_test(split_digests_give_the_key_only_without_the_masks),
    };
    return RUN_TESTS(tests);
}
