#include "support/keys.h"
#include "support/unit.h"

#include "crypto/rsa/blind.h"

TEST(the_nodes_see_a_fresh_value_whose_root_gives_the_message)
{
    struct test_key key = test_key_generate(SMALL_BITS + 8, 2, 65537);
    struct buffer x = {0};
    struct buffer expected = {0};
    struct buffer seen[2] = {0};
    put_random_residue(&x, &key);
    put_openssl_root(&expected, &key, buffer_span(&x));
    for (size_t i = 0; i < COUNT_OF(seen); i++) {
        struct fixed_int unblinder;
        struct buffer root = {0};
        struct buffer message = {0};
        assert_true(rsa_blind(key.public_key.rsa, buffer_span(&x), &seen[i], &unblinder));
        assert_false(span_equal_var(buffer_span(&seen[i]), buffer_span(&x)));
        put_openssl_root(&root, &key, buffer_span(&seen[i]));
        assert_true(rsa_unblind(key.public_key.rsa, buffer_span(&root), &unblinder, &message));
        assert_span_equal(buffer_span(&message), buffer_span(&expected));
        buffer_free(&root);
        buffer_free(&message);
    }
    assert_false(span_equal_var(buffer_span(&seen[0]), buffer_span(&seen[1])));
    buffer_free(&seen[0]);
    buffer_free(&seen[1]);
    buffer_free(&x);
    buffer_free(&expected);
    test_key_free(&key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_nodes_see_a_fresh_value_whose_root_gives_the_message),
    };
    return RUN_TESTS(tests);
}
