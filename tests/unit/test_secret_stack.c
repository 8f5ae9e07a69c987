#include "base/secret/pages.h"
#include "base/secret/stack.h"
#include "support/unit.h"

static void note_stack(void *is_secret)
{
    *(bool *)is_secret = secret_pages_contain(__builtin_frame_address(0));
}

TEST(a_call_runs_on_the_secret_stack)
{
    bool is_secret = true;
    note_stack(&is_secret);
    assert_false(is_secret);
    assert_true(
        secret_stack_call(secret_pages_map(SECRET_STACK_SIZE, false), note_stack, &is_secret));
    assert_true(is_secret);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_runs_on_the_secret_stack),
    };
    return RUN_TESTS(tests);
}
