/* Loading, unloading and exiting. The sanitizers are the judges of what is left behind. */
#include "host.h"

#include <stdlib.h>

#define LOADS 100

static void the_provider_is_loaded_and_unloaded_many_times(void **state)
{
    (void)state;
    for (int i = 0; i < LOADS; i++) {
        struct bytes signature;
        OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();
        assert_int_equal(OSSL_LIB_CTX_load_config(library, getenv("OPENSSL_CONF")), 1);
        OSSL_LIB_CTX *before = OSSL_LIB_CTX_set0_default(library);
        EVP_PKEY *key = load_key(key_file_path, NULL);
        assert_true(is_hermes(key) && sign_message(key, &signature));
        EVP_PKEY_free(key);
        (void)OSSL_LIB_CTX_set0_default(before);
        OSSL_LIB_CTX_free(library);
        assert_int_equal(open_sockets().count, 0);
    }
}

static void a_key_and_its_links_outlive_main(void **state)
{
    (void)state;
    assert_true(signs_like_original(hermes));
    assert_true(open_sockets().count >= 2);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_provider_is_loaded_and_unloaded_many_times),
        cmocka_unit_test_setup(a_key_and_its_links_outlive_main, host_setup),
    };
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
