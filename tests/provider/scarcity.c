/* A host that runs out of memory gets a right signature or an error, and blames no node. */
#include "host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Allocations in OpenSSL's arithmetic to allow before one fails. Negative for no failure. */
static int allowance = -1;

static void *scarce_malloc(size_t size, const char *file, int line)
{
    (void)line;
    if (strstr(file, "crypto/bn/") != NULL && allowance >= 0 && allowance-- == 0) {
        errno = ENOMEM;
        return NULL;
    }
    return malloc(size);
}

static void each_failed_allocation_is_named_and_the_next_signature_works(void **state)
{
    int refusals = 0;
    bool struck = true;
    (void)state;
    assert_true(signs_like_original(hermes));
    for (int allowed = 0; struck; allowed++) {
        struct bytes made;
        allowance = allowed;
        bool signed_it = sign_message(hermes, &made);
        struck = allowance < 0;
        allowance = -1;
        if (signed_it)
            assert_true(is_originals_signature(&made));
        else
            assert_refused("out of memory");
        refusals += !signed_it;
        assert_true(signs_like_original(hermes));
    }
    assert_true(refusals > 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(each_failed_allocation_is_named_and_the_next_signature_works),
    };
    if (CRYPTO_set_mem_functions(scarce_malloc, NULL, NULL) != 1)
        return 1;
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
