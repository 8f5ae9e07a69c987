/* A curve is set up on first use, and a fork may come in the middle of that. */
#include "support/unit.h"

#include "crypto/ecdsa/curve.h"

#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE 60

EC_GROUP *__wrap_EC_GROUP_new_by_curve_name_ex(OSSL_LIB_CTX *library, const char *query, int nid);
EC_GROUP *__real_EC_GROUP_new_by_curve_name_ex(OSSL_LIB_CTX *library, const char *query, int nid);

static void (*interruption)(void);
static int child_status = -1;
static const struct curve *rival;

EC_GROUP *__wrap_EC_GROUP_new_by_curve_name_ex(OSSL_LIB_CTX *library, const char *query, int nid)
{
    void (*once)(void) = interruption;
    interruption = NULL;
    if (once != NULL)
        once();
    return __real_EC_GROUP_new_by_curve_name_ex(library, query, nid);
}

static void fork_and_use_the_curve(void)
{
    pid_t child = fork();
    if (child == 0) {
        (void)alarm(PATIENCE);
        _exit(curve_of(CURVE_P256) != NULL ? 0 : 1);
    }
    assert_int_equal(waitpid(child, &child_status, 0), child);
}

TEST(a_child_forked_meanwhile_gets_the_curve)
{
    interruption = fork_and_use_the_curve;
    assert_non_null(curve_of(CURVE_P256));
    assert_int_equal(child_status, 0);
}

static void overtake(void)
{
    rival = curve_of(CURVE_P384);
}

TEST(callers_that_race_get_the_same_curve)
{
    interruption = overtake;
    const struct curve *curve = curve_of(CURVE_P384);
    assert_non_null(curve);
    assert_ptr_equal(curve, rival);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_forked_meanwhile_gets_the_curve),
        cmocka_unit_test(callers_that_race_get_the_same_curve),
    };
    return RUN_TESTS(tests);
}
