/* Combining tells wrong answers from a lack of memory, with an allocator that sets no errno. */
#include "crypto/rsa/partial.h"
#include "support/test_batch.h"
#include "support/unit.h"

#include "crypto/ecdsa/sign.h"

#include <limits.h>
#include <openssl/crypto.h>
#include <stdlib.h>

#define THREE_NODES ((node_set)7)
#define TWO_NODES ((node_set)3)

/* So many of OpenSSL's arithmetic allocations succeed, and all later ones fail. */
static long allowance = LONG_MAX;

static void *scarce_malloc(size_t size, const char *file, int line)
{
    (void)line;
    bool counts = strstr(file, "crypto/bn/") != NULL || strstr(file, "crypto/ec/") != NULL;
    return counts && allowance-- <= 0 ? NULL : malloc(size);
}

struct problem {
    const struct shared_key *shared;
    struct ec_verifier *verifier; /* for ECDSA */
    struct span input;
    node_set short_ones;
    struct buffer answers[NODE_SLOTS];
};

static enum combined combine(const struct problem *problem, node_set set)
{
    struct span answers[NODE_SLOTS] = {0};
    struct buffer out = {0};
    FOR_EACH_NODE (i, set)
        answers[i] = buffer_span(&problem->answers[i]);
    enum combined verdict =
        problem->verifier != NULL
            ? ecdsa_combine_var(problem->verifier, problem->input, set, answers, &out)
            : problem->shared->scheme->combine_var(&problem->shared->key->public_key,
                                                   problem->input, set, problem->short_ones,
                                                   answers, &out);
    buffer_free(&out);
    return verdict;
}

/* Starts a shortage at each allocation in turn, until the verdict is reached without one. */
static void assert_verdict_or_no_memory(const struct problem *problem, node_set set,
                                        enum combined expected)
{
    unsigned shortages = 0;
    bool ran_out = true;
    for (long allowed = 0; ran_out; allowed++) {
        allowance = allowed;
        enum combined verdict = combine(problem, set);
        ran_out = allowance < 0;
        allowance = LONG_MAX;
        assert_true(verdict == expected || (ran_out && verdict == COMBINED_NO_MEMORY));
        shortages += verdict == COMBINED_NO_MEMORY;
    }
    assert_true(shortages > 0);
}

static void check_right_and_wrong(struct problem *problem, node_set set)
{
    assert_verdict_or_no_memory(problem, set, COMBINED_OK);
    flip_bit(&problem->answers[1], 8 * problem->answers[1].len - 1);
    assert_verdict_or_no_memory(problem, set, COMBINED_WRONG);
    free_each(problem->answers);
}

static void check_rsa(const struct scheme *scheme, unsigned threshold, node_set set,
                      node_set short_ones)
{
    struct buffer x = {0};
    struct test_key key = test_key_generate(SMALL_BITS, 2, 65537);
    struct shared_key shared = shared_key_deal(scheme, &key, THREE_NODES, threshold);
    put_random_residue(&x, &key);
    struct problem problem = {
        .shared = &shared, .input = buffer_span(&x), .short_ones = short_ones};
    FOR_EACH_NODE (i, set)
        rsa_raise_all(&(struct partial){key.public_key.rsa, buffer_span(&shared.shares[i]),
                                        problem.input, &problem.answers[i], set_has(short_ones, i)},
                      1);
    check_right_and_wrong(&problem, set);
    buffer_free(&x);
    shared_key_free(&shared);
    test_key_free(&key);
}

TEST(rsa)
{
    const node_set apart = node_bit(1) | node_bit(3);
    check_rsa(&scheme_t_rsa, 2, TWO_NODES, 0);
    check_rsa(&scheme_t_rsa, 2, TWO_NODES, TWO_NODES);
    check_rsa(&scheme_t_rsa, 2, apart, node_bit(1));
    check_rsa(&scheme_d_rsa, 3, THREE_NODES, 0);
}

/* On P-256 the verifier makes its table along the way, so this reaches both of its methods. */
TEST(ecdsa)
{
    FOR_EACH_CURVE (curve) {
        struct ec_verifier verifier;
        struct test_key key = ec_key_generate(curve);
        struct shared_key shared = shared_key_deal(&scheme_ecdsa, &key, THREE_NODES, 2);
        struct test_batch *batch = test_batch_begin(&shared, THREE_NODES, TWO_NODES, 2);
        assert_true(test_batch_finish(batch) && ec_verifier_init(&verifier, &key.public_key));
        for (unsigned position = 0; position < 2; position++) {
            struct problem problem = {.verifier = &verifier, .input = BYTES("a digest")};
            FOR_EACH_NODE (i, TWO_NODES)
                test_batch_answer(batch, i, position, problem.input, &problem.answers[i]);
            verifier.uses = position == 0 ? VERIFIER_TABLE_AFTER : VERIFIER_TABLE_AFTER - 1;
            assert_int_equal(combine(&problem, TWO_NODES), COMBINED_OK);
            assert_int_equal(verifier.table != NULL, position == 1 && curve->id == CURVE_P256);
            check_right_and_wrong(&problem, TWO_NODES);
        }
        ec_verifier_free(&verifier);
        test_batch_free(batch);
        shared_key_free(&shared);
        test_key_free(&key);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rsa), cmocka_unit_test(ecdsa)};
    if (!CRYPTO_set_mem_functions(scarce_malloc, NULL, NULL))
        return EXIT_FAILURE;
    return RUN_TESTS(tests);
}
