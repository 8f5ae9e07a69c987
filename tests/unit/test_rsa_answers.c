#include "combiner/rsa_answers.h"
#include "crypto/rsa/partial.h"
#include "support/shared_key.h"
#include "support/unit.h"

#define NODES 5
#define THRESHOLD 3

/* One request to a key that was dealt twice, as epochs 1 and 2. */
static struct {
    struct test_key key;
    struct shared_key dealt[3];
    struct buffer x;
    struct rsa_answers answers;
    node_set short_ones;
    node_set misstating; /* they claim the other form */
} trial;

static int start_trial(void **state)
{
    (void)state;
    trial.key = test_key_generate(SMALL_BITS, 2, 65537);
    for (unsigned number = 1; number <= 2; number++)
        trial.dealt[number] =
            shared_key_deal(&scheme_t_rsa, &trial.key, set_lowest(ALL_NODES, NODES), THRESHOLD);
    put_random_residue(&trial.x, &trial.key);
    trial.answers = (struct rsa_answers){.key = &trial.key.public_key, .x = buffer_span(&trial.x)};
    return 0;
}

static int end_trial(void **state)
{
    (void)state;
    rsa_answers_free(&trial.answers);
    buffer_free(&trial.x);
    shared_key_free(&trial.dealt[1]);
    shared_key_free(&trial.dealt[2]);
    test_key_free(&trial.key);
    memset(&trial, 0, sizeof(trial));
    return 0;
}

static struct epoch epoch_numbered(unsigned number)
{
    return (struct epoch){.id = id_of((uint8_t)number),
                          .number = number,
                          .scheme = &scheme_t_rsa,
                          .threshold = THRESHOLD,
                          .eligible = ALL_NODES,
                          .nodes = set_lowest(ALL_NODES, NODES)};
}

/* The node answers with its share of epoch `share`, and lists up to number `highest`. */
static void reply_as(unsigned node, struct epoch claimed, unsigned share, unsigned highest)
{
    struct error err;
    struct buffer value = {0};
    struct buffer held = {0};
    bool is_short = set_has(trial.short_ones, node);
    rsa_raise_all(&(struct partial){trial.key.public_key.rsa,
                                    buffer_span(&trial.dealt[share].shares[node]), trial.answers.x,
                                    &value, is_short},
                  1);
    for (unsigned number = highest; number >= claimed.number; number--) {
        struct epoch epoch = epoch_numbered(number);
        put_epoch(&held, &epoch);
    }
    const struct use_reply reply = {.answer_count = 1,
                                    .answers = {{claimed, buffer_span(&value)}},
                                    .held = buffer_span(&held),
                                    .is_short = is_short != set_has(trial.misstating, node)};
    assert_ok(rsa_answers_add(&trial.answers, node, &reply, &err), &err);
    buffer_free(&value);
    buffer_free(&held);
}

static void answer(unsigned node, unsigned number)
{
    assert_null(trial.answers.winner);
    reply_as(node, epoch_numbered(number), number, number);
}

static void assert_result_from(unsigned a, unsigned b, unsigned c)
{
    struct buffer root = {0};
    put_openssl_root(&root, &trial.key, trial.answers.x);
    assert_span_equal(buffer_span(&trial.answers.result), buffer_span(&root));
    assert_int_equal(trial.answers.winning_set, node_bit(a) | node_bit(b) | node_bit(c));
    buffer_free(&root);
}

TEST(two_liars_are_outlasted_and_named)
{
    node_set right = 0;
    node_set wrong = 0;
    reply_as(1, epoch_numbered(1), 2, 1);
    answer(2, 1);
    reply_as(3, epoch_numbered(1), 2, 1);
    answer(4, 1);
    assert_true(trial.answers.saw_wrong_answer);
    answer(5, 1);
    assert_result_from(2, 4, 5);
    rsa_answers_judge(&trial.answers, &right, &wrong);
    assert_int_equal(right, trial.answers.winning_set);
    assert_int_equal(wrong, node_bit(1) | node_bit(3));
}

TEST(liars_are_named_among_any_mix_of_forms)
{
    for (trial.short_ones = 0; trial.short_ones < 1 << NODES; trial.short_ones++) {
        node_set right = 0;
        node_set wrong = 0;
        trial.misstating = node_bit(3);
        reply_as(1, epoch_numbered(1), 2, 1);
        for (unsigned node = 2; node <= NODES; node++)
            answer(node, 1);
        assert_result_from(2, 4, 5);
        rsa_answers_judge(&trial.answers, &right, &wrong);
        assert_int_equal(right, trial.answers.winning_set);
        assert_int_equal(wrong, node_bit(1) | node_bit(3));
        rsa_answers_free(&trial.answers);
        trial.answers =
            (struct rsa_answers){.key = &trial.key.public_key, .x = buffer_span(&trial.x)};
    }
}

TEST(a_false_threshold_does_not_spoil_the_epoch)
{
    struct epoch claimed = epoch_numbered(1);
    claimed.threshold = NODES;
    reply_as(1, claimed, 1, 1);
    answer(2, 1);
    answer(3, 1);
    answer(4, 1);
    assert_result_from(2, 3, 4);
}

TEST(a_repeated_answer_counts_once)
{
    for (unsigned i = 0; i < THRESHOLD; i++)
        answer(1, 1);
    answer(2, 1);
    answer(3, 1);
    assert_result_from(1, 2, 3);
}

TEST(a_node_is_asked_for_an_epoch_that_it_only_listed)
{
    struct id wanted;
    const struct id second = id_of(2);
    reply_as(1, epoch_numbered(1), 1, 2);
    answer(2, 2);
    assert_false(rsa_answers_next_question(&trial.answers, 1, &wanted));
    answer(3, 2);
    assert_false(trial.answers.saw_wrong_answer);
    assert_true(rsa_answers_next_question(&trial.answers, 1, &wanted));
    assert_true(id_equal(&wanted, &second));
    assert_false(rsa_answers_next_question(&trial.answers, 1, &wanted));
    answer(1, 2);
    assert_result_from(1, 2, 3);
}

TEST(invented_epochs_cause_few_questions_and_leave_room)
{
    struct id wanted;
    unsigned questions = 0;
    reply_as(1, epoch_numbered(100), 1, 100 + LISTED_EPOCHS_MAX - 1);
    reply_as(1, epoch_numbered(200), 1, 200 + LISTED_EPOCHS_MAX - 1);
    answer(2, 1);
    assert_false(rsa_answers_next_question(&trial.answers, 1, &wanted));
    while (questions < 100 && rsa_answers_next_question(&trial.answers, 2, &wanted))
        questions++;
    assert_in_range(questions, 1, 10);
    answer(3, 1);
    answer(4, 1);
    assert_result_from(2, 3, 4);
}

#define TRIAL(test) cmocka_unit_test_setup_teardown(test, start_trial, end_trial)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL(two_liars_are_outlasted_and_named),
        TRIAL(liars_are_named_among_any_mix_of_forms),
        TRIAL(a_false_threshold_does_not_spoil_the_epoch),
        TRIAL(a_repeated_answer_counts_once),
        TRIAL(a_node_is_asked_for_an_epoch_that_it_only_listed),
        TRIAL(invented_epochs_cause_few_questions_and_leave_room),
    };
    return RUN_TESTS(tests);
}
