#include "base/node_set.h"
#include "base/table.h"
#include "support/unit.h"

static const char sample[] = "\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"
                             "\0\0\0\2xy\0\0\0\3h?i";

static bool read_sample(struct span bytes)
{
    char text[4];
    struct reader in = reader_of(bytes);
    bool same = get_u8(&in) == 1 && get_u16(&in) == 0x0203 && get_u32(&in) == 0x04050607 &&
                get_u64(&in) == 0x08090a0b0c0d0e0f && span_equal_var(get_blob(&in), BYTES("xy"));
    get_text(&in, text, sizeof(text));
    return reader_done(&in) && same && strcmp(text, "h?i") == 0;
}

TEST(the_writer_is_big_endian_and_masks_unprintable_text)
{
    struct buffer out = {0};
    put_u8(&out, 1);
    put_u16(&out, 0x0203);
    put_u32(&out, 0x04050607);
    put_u64(&out, 0x08090a0b0c0d0e0f);
    put_blob(&out, BYTES("xy"));
    put_text(&out, "h\ni");
    assert_false(out.failed);
    assert_span_equal(buffer_span(&out), BYTES(sample));
    buffer_free(&out);
}

TEST(the_reader_wants_exactly_the_whole_input)
{
    assert_true(read_sample(BYTES(sample)));
    for (size_t len = 0; len <= sizeof(sample); len++)
        assert_int_equal(read_sample((struct span){(const uint8_t *)sample, len}),
                         len == sizeof(sample) - 1);
}

TEST(a_failed_reader_gives_only_zeros)
{
    struct reader in = reader_of(BYTES("\xff\xff\xff\xff and enough bytes for a whole id here"));
    assert_int_equal(get_blob(&in).len, 0);
    assert_int_equal(get_u8(&in), 0);
    struct id id = get_id(&in);
    assert_true(id_is_zero(&id));
    assert_int_equal(get_rest(&in).len, 0);
    assert_false(reader_has_more(&in));
    assert_false(reader_done(&in));
}

TEST(text_and_booleans_have_one_encoding)
{
    const struct span refused[] = {BYTES("\0\0\0\4long"), BYTES("\0\0\0\2x\n"),
                                   BYTES("\0\0\0\2x\0"), BYTES("\0\0\0\2x\x80")};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        char text[4] = "old";
        struct reader in = reader_of(refused[i]);
        get_text(&in, text, sizeof(text));
        assert_true(in.failed);
        assert_string_equal(text, "");
    }
    struct reader in = reader_of(BYTES("\0\1\2"));
    assert_false(get_bool(&in));
    assert_true(get_bool(&in));
    assert_false(in.failed);
    assert_false(get_bool(&in));
    assert_true(in.failed);
}

TEST(a_failed_write_sticks_and_is_inherited)
{
    struct buffer inner = {0};
    struct buffer outer = {0};
    put_u8(&inner, 255);
    assert_null(buffer_extend(&inner, SIZE_MAX));
    put_u8(&inner, 1);
    assert_int_equal(inner.len, 1);
    put_nested(&outer, &inner);
    assert_true(outer.failed);
    assert_null(inner.data);
    buffer_free(&outer);

    put_u16(&outer, 0xffff);
    assert_false(outer.failed);
    put_u16(&outer, 0x10000);
    assert_true(outer.failed);
    buffer_free(&outer);
}

TEST(a_buffer_keeps_its_bytes_as_it_grows_and_wipes_what_it_drops)
{
    struct buffer out = {0};
    for (uint32_t i = 0; i < 5000; i++)
        put_u32(&out, i);
    struct reader in = reader_of(buffer_span(&out));
    for (uint32_t i = 0; i < 5000; i++)
        assert_int_equal(get_u32(&in), i);
    buffer_free(&out);

    put_span(&out, BYTES("abcdef"));
    buffer_drop_front(&out, 2);
    assert_memory_equal(out.data, "cdef\0\0", 6);
    buffer_truncate(&out, 1);
    assert_memory_equal(out.data, "c\0\0\0\0\0", 6);
    buffer_drop_front(&out, 9);
    assert_int_equal(out.len, 0);
    assert_int_equal(out.data[0], 0);
    buffer_free(&out);
}

TEST(a_table_stays_sorted)
{
    struct id rows[256];
    struct table table = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i] = id_of((uint8_t)(i * 37));
        assert_null(table_find(&table, &rows[i]));
        assert_true(table_insert(&table, &rows[i]));
    }
    for (size_t i = 0; i < COUNT_OF(rows); i += 2) {
        table_remove(&table, &rows[i]);
        table_remove(&table, &rows[i]);
    }
    assert_int_equal(table.count, COUNT_OF(rows) / 2);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_ptr_equal(table_find(&table, &rows[i]), i % 2 == 1 ? &rows[i] : NULL);
    for (size_t i = 1; i < table.count; i++)
        assert_true(id_compare_var(table.rows[i - 1], table.rows[i]) < 0);
    table_free(&table);
}

TEST(node_sets_hold_indices_1_to_16)
{
    assert_int_equal(node_bit(0) | node_bit(17) | node_bit(33), 0);
    for (node_set set = 0; set <= ALL_NODES; set++) {
        node_set seen = 0;
        FOR_EACH_NODE (i, set) {
            assert_int_equal(set_lowest(set, set_size(seen)), seen);
            seen |= node_bit(i);
        }
        assert_int_equal(seen, set);
    }
}

TEST(a_long_context_does_not_hide_the_cause)
{
    struct error err;
    error_set(&err, ERROR_FILE, "the cause");
    error_append(&err, "; the cure");
    error_prefix(&err, "file %d", 1);
    assert_string_equal(err.text, "file 1: the cause; the cure");
    assert_refused(FAIL_IN(&err, "%4000s", "path"), &err, ERROR_FILE, "the cause; the cure");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_writer_is_big_endian_and_masks_unprintable_text),
        cmocka_unit_test(the_reader_wants_exactly_the_whole_input),
        cmocka_unit_test(a_failed_reader_gives_only_zeros),
        cmocka_unit_test(text_and_booleans_have_one_encoding),
        cmocka_unit_test(a_failed_write_sticks_and_is_inherited),
        cmocka_unit_test(a_buffer_keeps_its_bytes_as_it_grows_and_wipes_what_it_drops),
        cmocka_unit_test(a_table_stays_sorted),
        cmocka_unit_test(node_sets_hold_indices_1_to_16),
        cmocka_unit_test(a_long_context_does_not_hide_the_cause),
    };
    return RUN_TESTS(tests);
}
