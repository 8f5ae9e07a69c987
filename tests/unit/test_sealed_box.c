/* Sealed boxes, the AEAD, and a key in pieces. */
#include "crypto/key_pieces.h"
#include "crypto/sealed_box.h"
#include "support/unit.h"

static void make_box_keys(struct id *secret, struct id *public_key)
{
    struct identity identity;
    struct error err;
    assert_ok(identity_generate(&identity, &err), &err);
    assert_true(box_secret_of_identity(&identity, secret));
    assert_true(box_public_key_of_pin(&identity.pin, public_key));
}

TEST(a_box_to_a_pin_opens_only_whole_and_for_that_identity)
{
    struct id secret;
    struct id other;
    struct id public_key;
    struct id derived;
    struct buffer sealed = {0};
    struct buffer plain = {0};
    make_box_keys(&other, &public_key);
    make_box_keys(&secret, &public_key);
    assert_true(box_public_key(&secret, &derived) && id_equal(&derived, &public_key));
    assert_true(box_seal(&public_key, BYTES("a piece"), &sealed));
    assert_int_equal(sealed.len, 7 + BOX_OVERHEAD);

    put_span(&plain, BYTES("kept: "));
    assert_false(box_open(&other, buffer_span(&sealed), &plain));
    for (size_t at = 0; at < sealed.len; at++) {
        assert_false(box_open(&secret, (struct span){sealed.data, at}, &plain));
        flip_bit(&sealed, 8 * at);
        assert_false(box_open(&secret, buffer_span(&sealed), &plain));
        flip_bit(&sealed, 8 * at);
    }
    assert_true(box_open(&secret, buffer_span(&sealed), &plain));
    assert_span_equal(buffer_span(&plain), BYTES("kept: a piece"));
    buffer_free(&sealed);
    buffer_free(&plain);
}

TEST(nothing_is_sealed_to_a_point_of_small_order)
{
    const struct id zero = {0};
    struct id public_key;
    struct buffer sealed = {0};
    assert_false(box_public_key_of_pin(&zero, &public_key));
    assert_false(box_seal(&zero, BYTES("a piece"), &sealed));
    assert_int_equal(sealed.len, 0);
    buffer_free(&sealed);
}

TEST(the_aead_binds_its_key_its_context_and_every_byte)
{
    const struct id key = id_of(1);
    const struct id other = id_of(2);
    struct buffer sealed = {0};
    struct buffer again = {0};
    struct buffer plain = {0};
    assert_true(aead_seal(&key, BYTES("here"), BYTES("a share"), &sealed));
    assert_true(aead_seal(&key, BYTES("here"), BYTES("a share"), &again));
    assert_false(span_equal_var(buffer_span(&sealed), buffer_span(&again)));
    assert_false(aead_open(&other, BYTES("here"), buffer_span(&sealed), &plain));
    assert_false(aead_open(&key, BYTES("there"), buffer_span(&sealed), &plain));
    for (size_t at = 0; at < sealed.len; at++) {
        assert_false(aead_open(&key, BYTES("here"), (struct span){sealed.data, at}, &plain));
        flip_bit(&sealed, 8 * at);
        assert_false(aead_open(&key, BYTES("here"), buffer_span(&sealed), &plain));
        flip_bit(&sealed, 8 * at);
    }
    assert_true(aead_open(&key, BYTES("here"), buffer_span(&sealed), &plain));
    assert_span_equal(buffer_span(&plain), BYTES("a share"));
    buffer_free(&sealed);
    buffer_free(&again);
    buffer_free(&plain);
}

static bool joins(node_set holders, const struct id pieces[static NODE_SLOTS], const struct id *key)
{
    struct id joined;
    return key_pieces_join(holders, pieces, &joined) && id_equal(&joined, key);
}

TEST(exactly_the_sets_of_m_or_more_pieces_give_the_key)
{
    struct id key;
    struct id pieces[NODE_SLOTS];
    for (unsigned threshold = 1; threshold <= 6; threshold++) {
        assert_true(key_pieces_draw(threshold, 6, &key, pieces));
        for (node_set set = 0; set < 1U << 6; set++)
            assert_int_equal(joins(set, pieces, &key), set_size(set) >= threshold);
    }
    for (unsigned threshold = 1; threshold <= MAX_NODES; threshold++) {
        node_set last = ALL_NODES & ~set_lowest(ALL_NODES, MAX_NODES - threshold);
        assert_true(key_pieces_draw(threshold, MAX_NODES, &key, pieces));
        assert_true(joins(last, pieces, &key));
        assert_false(joins(last & (last - 1), pieces, &key));
    }
}

TEST(impossible_thresholds_and_pieces_are_refused)
{
    struct id key;
    struct id pieces[NODE_SLOTS];
    assert_false(key_pieces_draw(0, 3, &key, pieces));
    assert_false(key_pieces_draw(4, 3, &key, pieces));
    assert_false(key_pieces_draw(2, MAX_NODES + 1, &key, pieces));
    assert_true(key_pieces_draw(2, 3, &key, pieces));
    pieces[1] = id_of(0xff);
    assert_false(key_pieces_join(3, pieces, &key));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_box_to_a_pin_opens_only_whole_and_for_that_identity),
        cmocka_unit_test(nothing_is_sealed_to_a_point_of_small_order),
        cmocka_unit_test(the_aead_binds_its_key_its_context_and_every_byte),
        cmocka_unit_test(exactly_the_sets_of_m_or_more_pieces_give_the_key),
        cmocka_unit_test(impossible_thresholds_and_pieces_are_refused),
    };
    return RUN_TESTS(tests);
}
