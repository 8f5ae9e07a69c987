#include "support/cluster.h"
#include "support/unit.h"

TEST(only_the_sealer_unseals)
{
    struct identity admin = new_identity();
    struct identity stranger = new_identity();
    struct id secret = id_of(7);
    struct id opened;
    struct buffer sealed = {0};
    assert_true(identity_seal(&admin, &secret, &sealed));
    assert_false(identity_unseal(&stranger, buffer_span(&sealed), &opened));
    assert_true(identity_unseal(&admin, buffer_span(&sealed), &opened));
    assert_true(id_equal(&opened, &secret));
    flip_bit(&sealed, 100);
    assert_false(identity_unseal(&admin, buffer_span(&sealed), &opened));
    buffer_free(&sealed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_sealer_unseals),
    };
    return RUN_TESTS(tests);
}
