#include "crypto/rsa/partial.h"
#include "crypto/rsa/short_form.h"
#include "crypto/share_ops.h"
#include "support/shared_key.h"
#include "support/unit.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

static const struct scheme *const schemes[] = {&scheme_d_rsa, &scheme_t_rsa};

/* A dealt key, one value x, every member's answer to it and OpenSSL's root of it. */
struct trial {
    struct shared_key shared;
    struct buffer x;
    struct buffer root;
    struct buffer answers[NODE_SLOTS];
    struct buffer short_answers[NODE_SLOTS]; /* only in T-RSA */
};

static void forget_question(struct trial *trial)
{
    buffer_free(&trial->x);
    buffer_free(&trial->root);
    free_each(trial->answers);
    free_each(trial->short_answers);
}

static void ask(struct trial *trial)
{
    struct error err;
    struct span x = buffer_span(&trial->x);
    put_openssl_root(&trial->root, trial->shared.key, x);
    FOR_EACH_NODE (i, trial->shared.members) {
        struct span share = buffer_span(&trial->shared.shares[i]);
        assert_ok(
            rsa_partial(trial->shared.key->public_key.rsa, share, x, &trial->answers[i], &err),
            &err);
        if (trial->shared.scheme == &scheme_t_rsa)
            rsa_raise_all(&(struct partial){trial->shared.key->public_key.rsa, share, x,
                                            &trial->short_answers[i], true},
                          1);
    }
}

static struct trial trial_start(const struct scheme *scheme, const struct test_key *key,
                                node_set members, unsigned threshold)
{
    struct trial trial = {.shared = shared_key_deal(scheme, key, members, threshold)};
    put_random_residue(&trial.x, key);
    ask(&trial);
    return trial;
}

static void trial_end(struct trial *trial)
{
    forget_question(trial);
    shared_key_free(&trial->shared);
}

/* Whatever is released must be OpenSSL's result. */
static bool combines_as(const struct trial *trial, node_set set, node_set short_ones,
                        node_set claimed)
{
    struct span answers[NODE_SLOTS] = {0};
    struct buffer root = {0};
    FOR_EACH_NODE (i, set)
        answers[i] =
            buffer_span(set_has(short_ones, i) ? &trial->short_answers[i] : &trial->answers[i]);
    enum combined verdict = trial->shared.scheme->combine_var(
        &trial->shared.key->public_key, buffer_span(&trial->x), set, claimed, answers, &root);
    bool ok = verdict == COMBINED_OK;
    assert_int_not_equal(verdict, COMBINED_NO_MEMORY);
    assert_span_equal(buffer_span(&root), ok ? buffer_span(&trial->root) : NO_BYTES);
    buffer_free(&root);
    return ok;
}

static bool combines(const struct trial *trial, node_set set)
{
    return combines_as(trial, set, 0, 0);
}

/* All short, and with one long answer. */
static bool combines_short(const struct trial *trial, node_set set)
{
    node_set mixed = set & (set - 1);
    return combines_as(trial, set, set, set) && combines_as(trial, set, mixed, mixed);
}

static bool is_valid(const struct trial *trial, unsigned owner, unsigned index)
{
    return shared_key_accepts(&trial->shared, index, &trial->shared.shares[owner]);
}

/* Every set of `threshold` members signs, and the lowest set of one fewer does not. */
static void check_sharing(const struct scheme *scheme, const struct test_key *key, node_set members,
                          unsigned threshold)
{
    struct trial trial = trial_start(scheme, key, members, threshold);
    assert_shares_keep_their_length(&trial.shared);
    FOR_EACH_NODE (i, members)
        assert_true(is_valid(&trial, i, i));
    for (node_set set = members; set != 0; set = (set - 1) & members) {
        if (set_size(set) == threshold && !combines(&trial, set))
            fail_msg("set %#x of %#x does not combine", set, members);
        if (set_size(set) == threshold && scheme == &scheme_t_rsa && !combines_short(&trial, set))
            fail_msg("set %#x of %#x does not combine in the short form", set, members);
    }
    assert_false(combines(&trial, set_lowest(members, threshold - 1)));
    trial_end(&trial);
}

/* A share depends only on its index, so 16 nodes include the sets of every smaller cluster. */
TEST(every_subset_at_every_threshold_equals_openssl)
{
    struct test_key key = test_key_generate(SMALL_BITS, 2, 65537);
    for (unsigned threshold = 2; threshold <= MAX_NODES; threshold++) {
        check_sharing(&scheme_t_rsa, &key, ALL_NODES, threshold);
        check_sharing(&scheme_d_rsa, &key, set_lowest(ALL_NODES, threshold), threshold);
    }
    test_key_free(&key);
}

TEST(any_size_number_of_primes_and_exponent_works)
{
    static const unsigned shapes[][3] = {
        {513, 2, 65537},  {575, 2, 17},          {577, 2, 17 * 19}, {1024, 3, 65537},
        {2048, 2, 65537}, {2049, 3, 0xfffffffb}, {4096, 4, 65537},  {8192, 5, 65537},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct test_key key = test_key_generate(shapes[i][0], shapes[i][1], shapes[i][2]);
        check_sharing(&scheme_t_rsa, &key, 0x8012, 2);
        check_sharing(&scheme_d_rsa, &key, 0x8002, 2);
        test_key_free(&key);
    }
}

/* With 2048 bits a kernel computes the short form, if the processor has one. */
TEST(every_mix_of_forms_combines_unless_a_form_is_misstated)
{
    static const unsigned shapes[][2] = {
        {SMALL_BITS, 17}, {SMALL_BITS, 257}, {SMALL_BITS, 0xfffffffb},
        {2048, 19},       {2048, 65537},     {2048, 0xfffffffb}};
    const node_set set = 0x8015;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct test_key key = test_key_generate(shapes[i][0], 2, shapes[i][1]);
        struct trial trial = trial_start(&scheme_t_rsa, &key, set, set_size(set));
        for (node_set forms = set; forms != 0; forms = (forms - 1) & set) {
            assert_true(combines_as(&trial, set, forms, forms));
            assert_false(combines_as(&trial, set, forms, forms ^ node_bit(3)));
        }
        trial_end(&trial);
        test_key_free(&key);
    }
}

TEST(four_answers_of_both_forms_can_be_computed_together)
{
    struct test_key key = test_key_generate(2048, 2, 65537);
    struct trial trial = trial_start(&scheme_t_rsa, &key, 15, 2);
    struct buffer answers[NODE_SLOTS] = {0};
    struct partial partials[4];
    FOR_EACH_NODE (i, 15)
        partials[i - 1] = (struct partial){key.public_key.rsa, buffer_span(&trial.shared.shares[i]),
                                           buffer_span(&trial.x), &answers[i], i % 2 == 0};
    rsa_raise_all(partials, COUNT_OF(partials));
    FOR_EACH_NODE (i, 15)
        assert_span_equal(buffer_span(&answers[i]),
                          buffer_span(i % 2 == 0 ? &trial.short_answers[i] : &trial.answers[i]));
    free_each(answers);
    trial_end(&trial);
    test_key_free(&key);
}

TEST(a_long_exponent_has_only_the_long_form)
{
    struct bezout form;
    EVP_PKEY *secret = NULL;
    BIGNUM *e = NULL;
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_from_name(NULL, "RSA", NULL);
    assert_true(BN_hex2bn(&e, "10000000f") && EVP_PKEY_keygen_init(maker) == 1 &&
                EVP_PKEY_CTX_set_rsa_keygen_bits(maker, SMALL_BITS) == 1 &&
                EVP_PKEY_CTX_set1_rsa_keygen_pubexp(maker, e) == 1 &&
                EVP_PKEY_generate(maker, &secret) == 1);
    struct test_key key = test_key_of(secret);
    struct trial trial = trial_start(&scheme_t_rsa, &key, 7, 2);
    assert_false(short_form_of_var(key.public_key.rsa, &form));
    assert_true(trial.short_answers[1].failed);
    assert_true(combines(&trial, 3) && combines(&trial, 5));
    assert_false(combines_as(&trial, 5, 0, node_bit(1)));
    trial_end(&trial);
    test_key_free(&key);
    EVP_PKEY_CTX_free(maker);
    BN_free(e);
}

static bool deals(const struct scheme *scheme, const struct test_key *key, node_set members,
                  unsigned threshold, struct error *err)
{
    struct sharing sharing = {&key->public_key, threshold, members, NO_BYTES};
    struct dealt dealt = {0};
    bool ok = share_ops_of(scheme)->deal(&sharing, key->secret, &dealt, err);
    dealt_free(&dealt);
    return ok;
}

TEST(only_d_rsa_takes_an_exponent_with_a_small_factor)
{
    static const unsigned exponents[] = {3, 5, 7, 11, 13, 13 * 65537};
    for (size_t i = 0; i < COUNT_OF(exponents); i++) {
        struct error err;
        struct test_key key = test_key_generate(SMALL_BITS, 2, exponents[i]);
        assert_ptr_equal(scheme_choose(&key.public_key, 3, 3, &err), &scheme_d_rsa);
        check_sharing(&scheme_d_rsa, &key, 7, 3);
        assert_refused(scheme_choose(&key.public_key, 3, 2, &err), &err, ERROR_UNSUPPORTED,
                       "use threshold 3");
        assert_refused(deals(&scheme_t_rsa, &key, 7, 2, &err), &err, ERROR_UNSUPPORTED, "below 17");
        test_key_free(&key);
    }
}

TEST(impossible_thresholds_are_refused)
{
    static const unsigned thresholds[] = {0, 1, 4, 17};
    struct error err;
    struct test_key key = test_key_generate(SMALL_BITS, 2, 65537);
    assert_ptr_equal(scheme_choose(&key.public_key, 3, 2, &err), &scheme_t_rsa);
    for (size_t i = 0; i < COUNT_OF(thresholds); i++) {
        assert_refused(scheme_choose(&key.public_key, 3, thresholds[i], &err), &err, ERROR_ARGUMENT,
                       "from 2 to 3");
        assert_refused(deals(&scheme_t_rsa, &key, 7, thresholds[i], &err), &err, ERROR_ARGUMENT,
                       "threshold");
    }
    assert_refused(deals(&scheme_d_rsa, &key, 1, 1, &err), &err, ERROR_ARGUMENT, "threshold");
    assert_refused(deals(&scheme_d_rsa, &key, 7, 2, &err), &err, ERROR_ARGUMENT, "threshold");
    test_key_free(&key);
}

TEST(a_private_key_that_does_not_fit_is_not_dealt)
{
    struct error err;
    struct test_key key = test_key_generate(1024, 2, 65537);
    struct test_key other = test_key_generate(SMALL_BITS, 2, 65537);
    struct test_key mixed = {.secret = other.secret, .public_key = key.public_key};
    for (size_t s = 0; s < COUNT_OF(schemes); s++)
        assert_refused(deals(schemes[s], &mixed, 3, 2, &err), &err, ERROR_MALFORMED,
                       "does not fit");
    test_key_free(&key);
    test_key_free(&other);
}

/* Replaces the buffer with base + offset. A NULL base is zero. */
static void set_value(struct buffer *out, const struct rsa_key *key, const BIGNUM *base, int offset)
{
    BIGNUM *value = base != NULL ? BN_dup(base) : BN_new();
    assert_true((offset < 0 ? BN_sub_word : BN_add_word)(value, (BN_ULONG)abs(offset)));
    buffer_free(out);
    assert_true(put_residue(out, key, value));
    BN_free(value);
}

TEST(a_node_answers_only_between_1_and_n_minus_1)
{
    struct error err;
    struct test_key key = test_key_generate(SMALL_BITS + 1, 2, 65537);
    const struct rsa_key *rsa = key.public_key.rsa;
    struct trial trial = trial_start(&scheme_t_rsa, &key, 7, 2);
    struct span share = buffer_span(&trial.shared.shares[1]);
    struct buffer answer = {0};
    const struct {
        const BIGNUM *base;
        int offset;
    } refused[] = {{NULL, 0}, {NULL, 1}, {rsa->n, -1}, {rsa->n, 0}, {rsa->n, 2}};
    assert_false(
        rsa_partial(rsa, share, (struct span){trial.x.data + 1, rsa->len - 1}, &answer, &err));
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        set_value(&trial.x, rsa, refused[i].base, refused[i].offset);
        assert_refused(rsa_partial(rsa, share, buffer_span(&trial.x), &answer, &err), &err,
                       ERROR_ARGUMENT, "between");
    }
    assert_int_equal(answer.len, 0);
    for (int offset = -2; offset <= 2; offset += 4) {
        forget_question(&trial);
        set_value(&trial.x, rsa, offset < 0 ? rsa->n : NULL, offset);
        ask(&trial);
        assert_true(combines(&trial, 5));
    }
    trial_end(&trial);
    test_key_free(&key);
}

TEST(wrong_answers_and_non_units_release_nothing)
{
    struct test_key key = test_key_generate(SMALL_BITS, 2, 65537);
    const struct rsa_key *rsa = key.public_key.rsa;
    BIGNUM *prime = NULL;
    assert_true(EVP_PKEY_get_bn_param(key.secret, OSSL_PKEY_PARAM_RSA_FACTOR1, &prime));
    const BIGNUM *const lies[] = {NULL, BN_value_one(), prime, rsa->g, rsa->n};
    for (size_t s = 0; s < COUNT_OF(schemes); s++) {
        struct trial trial = trial_start(schemes[s], &key, 7, 3);
        FOR_EACH_NODE (liar, 7) {
            struct buffer honest = trial.answers[liar];
            trial.answers[liar] = (struct buffer){0};
            assert_false(combines(&trial, 7));
            for (size_t i = 0; i < COUNT_OF(lies); i++) {
                set_value(&trial.answers[liar], rsa, lies[i], 0);
                assert_false(combines(&trial, 7));
            }
            buffer_free(&trial.answers[liar]);
            trial.answers[liar] = honest;
            assert_true(combines(&trial, 7));
        }
        /* D-RSA inverts nothing, so it finds the root of a non-unit too. */
        forget_question(&trial);
        set_value(&trial.x, rsa, prime, 0);
        ask(&trial);
        assert_int_equal(combines(&trial, 7), schemes[s] == &scheme_d_rsa);
        trial_end(&trial);
    }
    BN_free(prime);
    test_key_free(&key);
}

static void assert_every_byte_matters(struct trial *trial, struct buffer *bytes)
{
    for (size_t i = 0; i < bytes->len; i++) {
        flip_bit(bytes, 8 * i + i % 8);
        assert_false(is_valid(trial, 2, 2));
        flip_bit(bytes, 8 * i + i % 8);
    }
    assert_true(is_valid(trial, 2, 2));
}

TEST(a_share_is_valid_only_for_its_own_index_and_epoch)
{
    struct test_key key = test_key_generate(SMALL_BITS, 2, 65537);
    for (size_t s = 0; s < COUNT_OF(schemes); s++) {
        struct trial trial = trial_start(schemes[s], &key, 7, 3);
        struct trial other = trial_start(schemes[s], &key, 7, 3);
        for (unsigned index = 0; index <= MAX_NODES + 1; index++)
            assert_int_equal(is_valid(&trial, 2, index), index == 2);
        assert_every_byte_matters(&trial, &trial.shared.shares[2]);
        assert_every_byte_matters(&trial, &trial.shared.commitments);

        buffer_free(&trial.shared.shares[2]);
        put_span(&trial.shared.shares[2], buffer_span(&other.shared.shares[2]));
        assert_false(is_valid(&trial, 2, 2));
        forget_question(&trial);
        put_random_residue(&trial.x, &key);
        ask(&trial);
        assert_false(combines(&trial, 7));

        const struct shared_key empty = {.scheme = schemes[s], .key = &key};
        assert_false(shared_key_accepts(&empty, 1, &trial.shared.shares[1]));
        trial_end(&trial);
        trial_end(&other);
    }
    test_key_free(&key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_subset_at_every_threshold_equals_openssl),
        cmocka_unit_test(any_size_number_of_primes_and_exponent_works),
        cmocka_unit_test(every_mix_of_forms_combines_unless_a_form_is_misstated),
        cmocka_unit_test(four_answers_of_both_forms_can_be_computed_together),
        cmocka_unit_test(a_long_exponent_has_only_the_long_form),
        cmocka_unit_test(only_d_rsa_takes_an_exponent_with_a_small_factor),
        cmocka_unit_test(impossible_thresholds_are_refused),
        cmocka_unit_test(a_private_key_that_does_not_fit_is_not_dealt),
        cmocka_unit_test(a_node_answers_only_between_1_and_n_minus_1),
        cmocka_unit_test(wrong_answers_and_non_units_release_nothing),
        cmocka_unit_test(a_share_is_valid_only_for_its_own_index_and_epoch),
    };
    return RUN_TESTS(tests);
}
