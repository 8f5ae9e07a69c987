/* A member cheats in presigning. The batch must abort, unless the change is harmless. */
#include "support/test_batch.h"
#include "support/unit.h"

#define DIGEST BYTES("a digest that has just 32 bytes.")
#define BATCH_SIZE 2

enum field {
    E_DEALT,
    A,
    A1,
    A2,
    B,
    MASK_U,
    MASK_V,
    W,
    W1,
    Z,
    Z1,
    W_OPENED,
    E_OPENED,
    RHO,
    RHO1,
    SIGMA,
    TAU,
    NONCE_POINT,
    FIELDS
};

/* `place` counts the scalars before the field, within its presignature. */
static const struct {
    unsigned round;
    size_t place;
} fields[FIELDS] = {
    [E_DEALT] = {1, 0},  [A] = {1, 1},           [A1] = {1, 2},     [A2] = {1, 3},
    [B] = {1, 4},        [MASK_U] = {1, 5},      [MASK_V] = {1, 6}, [W] = {2, 0},
    [W1] = {2, 1},       [Z] = {2, 2},           [Z1] = {2, 3},     [W_OPENED] = {3, 0},
    [E_OPENED] = {4, 0}, [RHO] = {5, 0},         [RHO1] = {5, 1},   [SIGMA] = {6, 0},
    [TAU] = {6, 1},      [NONCE_POINT] = {6, 2},
};

/* How the offsets differ between the receivers. */
enum shape {
    FOR_ONE,
    SAME_FOR_ALL,
    DIFFERENT_FOR_EACH,
    DEGREE_T,
    DEGREE_T_THROUGH_ZERO,
    DEGREE_T_PLUS_ONE,
    SHAPES
};

enum outcome {
    ABORTS,
    SIGNS,
    COMBINER_REJECTS,
};

struct scene {
    struct test_key key;
    struct shared_key shared;
    const struct curve *curve;
    node_set signers;
    unsigned cheat;
    unsigned victim; /* a signer */
};

/* The signers are the highest nodes. */
static void scene_open(struct scene *scene, enum curve_id curve, node_set members, bool cheat_signs)
{
    unsigned threshold = (set_size(members) + 1) / 2;
    scene->curve = curve_of(curve);
    scene->key = ec_key_generate(scene->curve);
    scene->shared = shared_key_deal(&scheme_ecdsa, &scene->key, members, threshold);
    scene->signers = members & ~set_lowest(members, threshold - 1);
    scene->victim = set_next(scene->signers, 0);
    scene->cheat = set_next(members, cheat_signs ? scene->victim : 0);
}

static void scene_close(struct scene *scene)
{
    shared_key_free(&scene->shared);
    test_key_free(&scene->key);
}

static struct test_batch *batch_at(const struct scene *scene, unsigned round)
{
    struct test_batch *batch =
        test_batch_begin(&scene->shared, scene->shared.members, scene->signers, BATCH_SIZE);
    assert_true(test_batch_reach(batch, round));
    return batch;
}

static bool is_mask(enum field field)
{
    return field == MASK_U || field == MASK_V;
}

/* In bytes. One e serves the whole batch. */
static size_t locate(const struct scene *scene, const struct buffer *message, enum field field,
                     unsigned position)
{
    size_t len = scene->curve->len;
    size_t each = (message->len - (fields[field].round == 1 ? len : 0)) / BATCH_SIZE;
    return field == E_DEALT || field == E_OPENED ? 0 : position * each + fields[field].place * len;
}

static void shift(const struct scene *scene, struct test_batch *batch, unsigned receiver,
                  enum field field, unsigned position, const struct scalar *offset)
{
    struct buffer *message = &batch->mail[scene->cheat][receiver];
    assert_int_equal(batch->round, fields[field].round);
    (field == NONCE_POINT ? shift_point : shift_scalar)(
        scene->curve, message, locate(scene, message, field, position), offset);
}

/* Only what it deals does the cheat change for itself too. */
static node_set receivers_of(const struct scene *scene, const struct test_batch *batch,
                             enum field field)
{
    node_set others = ~node_bit(scene->cheat);
    return is_mask(field)      ? scene->signers & others
           : batch->round <= 2 ? batch->plan.members
                               : presign_receivers(&batch->plan, batch->round) & others;
}

static void tamper(const struct scene *scene, struct test_batch *batch, enum field field,
                   unsigned position, enum shape shape)
{
    unsigned threshold = batch->plan.threshold;
    unsigned terms = shape == SAME_FOR_ALL ? 1 : threshold + (shape == DEGREE_T_PLUS_ONE);
    struct scalar coefficients[EC_THRESHOLD_MAX] = {0};
    for (unsigned m = shape == DEGREE_T_THROUGH_ZERO; m < terms; m++)
        coefficients[m] = random_scalar(scene->curve);
    node_set receivers =
        shape == FOR_ONE ? node_bit(scene->victim) : receivers_of(scene, batch, field);
    FOR_EACH_NODE (i, receivers) {
        struct scalar offset = random_scalar(scene->curve);
        if (shape != DIFFERENT_FOR_EACH)
            scalar_evaluate(scene->curve, &offset, coefficients, terms, i);
        shift(scene, batch, i, field, position, &offset);
    }
}

/* Another sharing of a random value is as good as any, and so is another of the same product. */
static enum outcome expected_outcome(enum field field, enum shape shape)
{
    bool is_sharing = shape == SAME_FOR_ALL || shape == DEGREE_T || shape == DEGREE_T_THROUGH_ZERO;
    if (is_mask(field))
        return COMBINER_REJECTS;
    return (fields[field].round == 1 && is_sharing) ||
                   (fields[field].round == 2 && shape == DEGREE_T_THROUGH_ZERO)
               ? SIGNS
               : ABORTS;
}

/* Frees the batch. */
static enum outcome outcome_of(const struct scene *scene, struct test_batch *batch)
{
    enum outcome outcome = test_batch_finish(batch) ? SIGNS : ABORTS;
    if (outcome == ABORTS)
        assert_true(set_has(batch->failed, scene->victim));
    for (unsigned n = 0; outcome == SIGNS && n < BATCH_SIZE; n++)
        outcome = test_batch_signs(batch, n, DIGEST) ? SIGNS : COMBINER_REJECTS;
    test_batch_free(batch);
    return outcome;
}

static void change_every_field(enum curve_id curve, node_set members, bool cheat_signs,
                               unsigned position)
{
    struct scene scene;
    scene_open(&scene, curve, members, cheat_signs);
    for (enum field field = E_DEALT; field < FIELDS; field++) {
        for (enum shape shape = FOR_ONE; shape < SHAPES && (cheat_signs || !is_mask(field));
             shape++) {
            struct test_batch *batch = batch_at(&scene, fields[field].round);
            tamper(&scene, batch, field, position, shape);
            enum outcome outcome = outcome_of(&scene, batch);
            if (outcome != expected_outcome(field, shape))
                fail_msg("field %d in shape %d has outcome %d", field, shape, outcome);
        }
    }
    scene_close(&scene);
}

TEST(a_change_to_any_field_aborts_or_is_harmless_except_that_to_a_mask)
{
    for (unsigned position = 0; position < BATCH_SIZE; position++) {
        for (int cheat_signs = 0; cheat_signs <= 1; cheat_signs++) {
            change_every_field(CURVE_P256, 0x0007, cheat_signs, position);
            change_every_field(CURVE_P256, 0x8116, cheat_signs, position);
        }
    }
    change_every_field(CURVE_P384, 0x8102, true, 0);
    change_every_field(CURVE_P521, 0x8102, true, 1);
}

static void offset_product(const struct scene *scene, struct test_batch *batch, enum field product,
                           unsigned position, const struct scalar *offset)
{
    FOR_EACH_NODE (i, batch->plan.members)
        shift(scene, batch, i, product, position, offset);
}

static struct scalar negated(const struct curve *curve, const struct scalar *x)
{
    struct scalar result = {0};
    scalar_subtract(curve, &result, &result, x);
    return result;
}

/* Frees the batch. */
static void assert_products_refused(const struct scene *scene, struct test_batch *batch)
{
    assert_false(test_batch_finish(batch));
    assert_int_equal(batch->failed, scene->signers);
    FOR_EACH_NODE (i, scene->signers) {
        assert_refused(false, &batch->why[i], ERROR_WRONG_ANSWER, "the products");
        assert_int_equal(batch->presignatures[i].len, 0);
    }
    test_batch_free(batch);
}

TEST(an_offset_on_a_product_aborts_even_if_another_would_cancel_it)
{
    struct scene scene;
    scene_open(&scene, CURVE_P256, 0x7, false);
    const struct scalar up = {{1}};
    const struct scalar down = negated(scene.curve, &up);
    for (enum field product = W; product <= Z1; product++) {
        struct test_batch *batch = batch_at(&scene, 2);
        offset_product(&scene, batch, product, 0, &up);
        assert_products_refused(&scene, batch);
        for (enum field other = W; other <= Z1; other++) {
            for (unsigned position = other == product; position < BATCH_SIZE; position++) {
                batch = batch_at(&scene, 2);
                offset_product(&scene, batch, product, 0, &up);
                offset_product(&scene, batch, other, position, &down);
                assert_products_refused(&scene, batch);
            }
        }
    }
    scene_close(&scene);
}

/* The control for the test above, and the reason why e is opened only after round 3. */
TEST(a_cheat_who_knew_e_in_round_2_would_pass_the_check)
{
    struct scene scene;
    scene_open(&scene, CURVE_P256, 0x7, false);
    for (enum field product = W; product <= Z; product += 2) {
        struct test_batch *batch = batch_at(&scene, 2);
        struct scalar shares[] = {batch->state[1]->e, batch->state[2]->e, batch->state[3]->e};
        struct scalar e;
        assert_true(opening_open(&batch->state[1]->opening, shares, &e));
        e = negated(scene.curve, &e);
        offset_product(&scene, batch, product, 0, &(struct scalar){{1}});
        offset_product(&scene, batch, product + 1, 0, &e);
        assert_int_equal(outcome_of(&scene, batch), COMBINER_REJECTS);
    }
    scene_close(&scene);
}

/* Delivers the round in the mail, which only the victim must refuse. Frees the batch. */
static void assert_victim_stops(const struct scene *scene, struct test_batch *batch,
                                enum error_code code, const char *words)
{
    unsigned victim = scene->victim;
    assert_false(test_batch_reach(batch, batch->round + 1));
    assert_int_equal(batch->failed, node_bit(victim));
    assert_refused(false, &batch->why[victim], code, words);
    assert_int_equal(batch->state[victim]->malformed,
                     code == ERROR_MALFORMED ? node_bit(scene->cheat) : 0);
    FOR_EACH_NODE (i, batch->plan.members)
        assert_int_equal(batch->mail[victim][i].len, 0);
    assert_int_equal(batch->presignatures[victim].len, 0);
    if (batch->round <= PRESIGN_ROUNDS)
        assert_int_not_equal(batch->mail[scene->cheat][victim].len, 0);
    test_batch_free(batch);
}

TEST(a_member_that_gets_a_bad_share_of_an_opened_value_sends_nothing_more)
{
    static const char *const words[FIELDS] = {
        [W_OPENED] = "shares of w", [E_OPENED] = "shares of e", [RHO] = "shares of rho",
        [RHO1] = "shares of rho",   [SIGMA] = "sigma or tau",   [TAU] = "sigma or tau",
        [NONCE_POINT] = "points"};
    struct scene scene;
    scene_open(&scene, CURVE_P256, 0x8936, false);
    FOR_EACH_NODE (cheat, scene.shared.members & ~node_bit(scene.victim)) {
        scene.cheat = cheat;
        for (enum field field = W_OPENED; field < FIELDS; field++) {
            struct test_batch *batch = batch_at(&scene, fields[field].round);
            tamper(&scene, batch, field, BATCH_SIZE - 1, FOR_ONE);
            assert_victim_stops(&scene, batch, ERROR_WRONG_ANSWER, words[field]);
        }
    }
    scene_close(&scene);
}

TEST(a_w_or_e_of_zero_is_refused)
{
    struct scene scene;
    scene_open(&scene, CURVE_P256, 0x7, false);
    for (enum field field = W_OPENED; field <= E_OPENED; field++) {
        struct test_batch *batch = batch_at(&scene, fields[field].round);
        FOR_EACH_NODE (h, batch->plan.members)
            memset(batch->mail[h][scene.victim].data, 0, scene.curve->len);
        assert_victim_stops(&scene, batch, ERROR_WRONG_ANSWER, "which is zero");
    }
    scene_close(&scene);
}

TEST(a_scalar_of_q_is_refused_in_any_field_and_names_its_sender)
{
    struct scene scene;
    scene_open(&scene, CURVE_P256, 0x7, true);
    for (enum field field = E_DEALT; field < NONCE_POINT; field++) {
        struct test_batch *batch = batch_at(&scene, fields[field].round);
        struct buffer *message = &batch->mail[scene.cheat][scene.victim];
        write_order(scene.curve, message, locate(&scene, message, field, BATCH_SIZE - 1));
        assert_victim_stops(&scene, batch, ERROR_MALFORMED, "malformed");
    }
    scene_close(&scene);
}

TEST(so_is_a_message_that_is_missing_short_or_long)
{
    struct scene scene;
    scene_open(&scene, CURVE_P256, 0x7, false);
    for (unsigned round = 1; round <= PRESIGN_ROUNDS; round++) {
        for (size_t n = 0; n < 3; n++) {
            struct test_batch *batch = batch_at(&scene, round);
            struct buffer *message = &batch->mail[scene.cheat][scene.victim];
            const size_t lengths[] = {0, message->len - 1, message->len + 1};
            put_u8(message, 0);
            buffer_truncate(message, lengths[n]);
            assert_victim_stops(&scene, batch, ERROR_MALFORMED, "malformed");
        }
    }
    scene_close(&scene);
}

enum bad_point {
    OFF_THE_CURVE,
    ALL_ZEROS,
    ORIGIN,
    BEYOND_THE_FIELD,
    HYBRID_FORM,
    BAD_POINTS
};

static void spoil(uint8_t *point, size_t len, enum bad_point how)
{
    if (how == OFF_THE_CURVE)
        point[len - 1] ^= 1;
    else if (how == HYBRID_FORM)
        point[0] = POINT_CONVERSION_HYBRID | (point[len - 1] & 1);
    else
        memset(point + 1, how == BEYOND_THE_FIELD ? 0xff : 0, len - 1);
    if (how == ALL_ZEROS)
        point[0] = 0;
}

TEST(and_so_is_a_bad_point)
{
    FOR_EACH_CURVE (curve) {
        struct scene scene;
        scene_open(&scene, curve->id, 0x7, false);
        for (enum bad_point how = OFF_THE_CURVE; how < BAD_POINTS; how++) {
            struct test_batch *batch = batch_at(&scene, PRESIGN_ROUNDS);
            struct buffer *message = &batch->mail[scene.cheat][scene.victim];
            spoil(message->data + locate(&scene, message, NONCE_POINT, 0), curve->point_len, how);
            assert_victim_stops(&scene, batch, ERROR_MALFORMED, "malformed");
        }
        scene_close(&scene);
    }
}

TEST(a_member_outside_the_signers_gets_no_last_round)
{
    struct scene scene;
    scene_open(&scene, CURVE_P256, 0x7, false);
    struct test_batch *batch = batch_at(&scene, PRESIGN_ROUNDS);
    FOR_EACH_NODE (i, batch->plan.members)
        assert_int_equal(batch->mail[scene.victim][i].len > 0, set_has(scene.signers, i));
    assert_int_equal(outcome_of(&scene, batch), SIGNS);
    scene_close(&scene);
}

TEST(members_that_disagree_on_the_signers_abort)
{
    struct scene scene;
    scene_open(&scene, CURVE_P256, 0x7, false);
    struct test_batch *batch = batch_at(&scene, 1);
    batch->state[scene.victim]->plan.signers = node_bit(scene.victim) | node_bit(scene.cheat);
    assert_int_equal(outcome_of(&scene, batch), ABORTS);
    scene_close(&scene);
}

TEST(only_2t_plus_1_members_with_t_plus_1_signers_among_them_may_begin)
{
    static const uint8_t share[32];
    const struct curve *curve = curve_of(CURVE_P256);
    const struct batch_plan plans[] = {
        {curve, 2, 0x7, 0x3, 1}, /* the only good one */
        {curve, 2, 0x3, 0x3, 1}, {curve, 2, 0xf, 0x3, 1}, {curve, 2, 0x7, 0x1, 1},
        {curve, 2, 0x7, 0x7, 1}, {curve, 2, 0x7, 0x9, 1}, {curve, 2, 0x7, 0x3, 0},
        {curve, 1, 0x1, 0x1, 1}, {curve, 3, 0x7, 0x7, 1}, {curve, 9, 0x1ffff, 0x1ff, 1},
    };
    struct presigning *member = malloc(presigning_size(&plans[0]));
    for (size_t n = 0; n < COUNT_OF(plans); n++) {
        struct error err;
        struct buffer out[NODE_SLOTS] = {0};
        bool ok = presign_begin(member, &plans[n], 1, SPAN_OF(share), out, &err);
        if (n == 0)
            assert_ok(ok, &err);
        else
            assert_refused(ok, &err, ERROR_MALFORMED, "a batch takes exactly");
        assert_int_equal(out[1].len > 0, ok);
        free_each(out);
    }
    free(member);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_to_any_field_aborts_or_is_harmless_except_that_to_a_mask),
        cmocka_unit_test(an_offset_on_a_product_aborts_even_if_another_would_cancel_it),
        cmocka_unit_test(a_cheat_who_knew_e_in_round_2_would_pass_the_check),
        cmocka_unit_test(a_member_that_gets_a_bad_share_of_an_opened_value_sends_nothing_more),
        cmocka_unit_test(a_w_or_e_of_zero_is_refused),
        cmocka_unit_test(a_scalar_of_q_is_refused_in_any_field_and_names_its_sender),
        cmocka_unit_test(so_is_a_message_that_is_missing_short_or_long),
        cmocka_unit_test(and_so_is_a_bad_point),
        cmocka_unit_test(a_member_outside_the_signers_gets_no_last_round),
        cmocka_unit_test(members_that_disagree_on_the_signers_abort),
        cmocka_unit_test(only_2t_plus_1_members_with_t_plus_1_signers_among_them_may_begin),
    };
    return RUN_TESTS(tests);
}
