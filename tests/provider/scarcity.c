/* A host that runs out of memory gets a right signature or an error, and blames no node. */
#include "host.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Of the allocations in OpenSSL's arithmetic, so many succeed and then so many fail. */
static int allowance;
static int failures;

static void *scarce_malloc(size_t size, const char *file, int line)
{
    (void)line;
    if (failures > 0 && file != NULL && strstr(file, "crypto/bn/") != NULL && allowance-- <= 0) {
        failures--;
        errno = ENOMEM;
        return NULL;
    }
    return malloc(size);
}

/* Starts a shortage at each allocation in turn. Returns how many signatures were refused. */
static int refusals_in_shortages_of(int length)
{
    int refusals = 0;
    assert_true(signs_like_original(hermes));
    for (int allowed = 0;; allowed++) {
        struct bytes made;
        allowance = allowed;
        failures = length;
        bool was_signed = sign_message(hermes, &made);
        bool was_short = failures < length;
        failures = 0;
        if (was_signed)
            assert_true(is_originals_signature(&made));
        else
            assert_refused("out of memory");
        refusals += !was_signed;
        assert_true(signs_like_original(hermes));
        if (!was_short)
            return refusals;
    }
}

static void one_failed_allocation_costs_no_signature(void **state)
{
    (void)state;
    assert_int_equal(refusals_in_shortages_of(1), 0);
}

static void a_lasting_shortage_is_named(void **state)
{
    (void)state;
    assert_true(refusals_in_shortages_of(INT_MAX) > 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(one_failed_allocation_costs_no_signature),
        HOST_TEST(a_lasting_shortage_is_named),
    };
    if (CRYPTO_set_mem_functions(scarce_malloc, NULL, NULL) != 1)
        return 1;
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
