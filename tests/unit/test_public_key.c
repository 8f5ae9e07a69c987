#include "crypto/public_key.h"
#include "support/unit.h"

TEST(a_public_key_has_one_encoding)
{
    const struct span refused[] = {
        BYTES(""),
        BYTES("\1\0\0\0\1\x4c\0\0\0\1\7"),   /* even n */
        BYTES("\1\0\0\0\2\0\x4d\0\0\0\1\7"), /* a leading zero */
        BYTES("\1\0\0\0\1\x4d\0\0\0\1\1"),   /* e = 1 */
        BYTES("\1\0\0\0\1\x4d\0\0\0\1\x4d"), /* e = n */
        BYTES("\1\0\0\0\1\x4d\0\0\0\1\7\0"), /* a byte too many */
    };
    struct error err;
    struct public_key key;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_refused(public_key_decode(&key, refused[i], &err), &err, ERROR_MALFORMED, "key");
    assert_refused(public_key_decode(&key, BYTES("\xc8"), &err), &err, ERROR_VERSION, "newer");
    assert_ok(public_key_decode(&key, BYTES("\1\0\0\0\1\x4d\0\0\0\1\7"), &err), &err);
    public_key_free(&key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_public_key_has_one_encoding),
    };
    return RUN_TESTS(tests);
}
