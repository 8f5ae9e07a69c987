/*
 * hermes-pkcs11.so as a guest, in a process that has hermes.so too. HERMES_TEST_MODULE is its path,
 * and its first token has the key file's key.
 */
#include "host.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <p11-kit/pkcs11.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4
#define SIGNATURES 10
#define FORKS 5
#define DEADLOCK_SECONDS 120
/* TSan holds its own locks, and sees no others, while fork handlers run. */
#ifdef __SANITIZE_THREAD__
#define IS_UNDER_TSAN true
#else
#define IS_UNDER_TSAN false
#endif
#define MODULE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static CK_FUNCTION_LIST *module;
static CK_MECHANISM mechanism;
static CK_SESSION_HANDLE session;
static CK_OBJECT_HANDLE private_key;
static CK_OBJECT_HANDLE public_key;

static CK_SESSION_HANDLE open_session(void)
{
    CK_SESSION_HANDLE opened = CK_INVALID_HANDLE;
    (void)module->C_OpenSession(0, CKF_SERIAL_SESSION, NULL, NULL, &opened);
    return opened;
}

static CK_OBJECT_HANDLE find(CK_OBJECT_CLASS class)
{
    CK_ATTRIBUTE wanted = {CKA_CLASS, &class, sizeof(class)};
    CK_OBJECT_HANDLE found = CK_INVALID_HANDLE;
    CK_ULONG count = 0;
    assert_int_equal(module->C_FindObjectsInit(session, &wanted, 1), CKR_OK);
    assert_int_equal(module->C_FindObjects(session, &found, 1, &count), CKR_OK);
    assert_int_equal(module->C_FindObjectsFinal(session), CKR_OK);
    return found;
}

static void start(void)
{
    assert_int_equal(module->C_Initialize(NULL), CKR_OK);
    session = open_session();
    private_key = find(CKO_PRIVATE_KEY);
    public_key = find(CKO_PUBLIC_KEY);
}

static int set_up(void **state)
{
    int result = host_setup(state);
    mechanism.mechanism = EVP_PKEY_is_a(original, "RSA")  ? CKM_SHA256_RSA_PKCS
                          : EVP_PKEY_is_a(original, "EC") ? CKM_ECDSA_SHA256
                                                          : CKM_EDDSA;
    start();
    return result;
}

static int tear_down(void **state)
{
    return module->C_Finalize(NULL) == CKR_OK ? host_teardown(state) : -1;
}

/* These assert nothing, so a thread or a child may call them. */
static CK_RV finish_signing(CK_SESSION_HANDLE in)
{
    CK_BYTE signature[1024];
    CK_ULONG len = sizeof(signature);
    CK_BYTE *message = (CK_BYTE *)MESSAGE;
    CK_RV rv = module->C_Sign(in, message, MESSAGE_LEN, signature, &len);
    if (rv == CKR_OK)
        rv = module->C_VerifyInit(in, &mechanism, public_key);
    return rv == CKR_OK ? module->C_Verify(in, message, MESSAGE_LEN, signature, len) : rv;
}

static CK_RV sign(CK_SESSION_HANDLE in)
{
    CK_RV rv = module->C_SignInit(in, &mechanism, private_key);
    return rv == CKR_OK ? finish_signing(in) : rv;
}

static void assert_in_child(bool (*test)(void))
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(test() ? EXIT_SUCCESS : EXIT_FAILURE);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static size_t count_threads(void)
{
    size_t count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (tasks != NULL && readdir(tasks) != NULL)
        count++;
    assert_true(tasks != NULL && closedir(tasks) == 0);
    return count;
}

static void it_starts_no_thread_and_dials_only_to_sign(void **state)
{
    (void)state;
    size_t threads = count_threads();
    size_t sockets = open_sockets().count;
    for (int round = 0; round < 3; round++) {
        assert_int_equal(sign(session), CKR_OK);
        assert_true(open_sockets().count > sockets);
        assert_int_equal(count_threads(), threads);
        assert_int_equal(module->C_Finalize(NULL), CKR_OK);
        start();
        assert_int_equal(open_sockets().count, sockets);
    }
}

static void assert_queued(int library, int reason, const char *detail)
{
    const char *data = NULL;
    const char *function = NULL;
    unsigned long code = ERR_get_error_all(NULL, NULL, &function, &data, NULL);
    assert_int_equal(ERR_GET_LIB(code), library);
    assert_int_equal(ERR_GET_REASON(code), reason);
    assert_string_equal(data, detail);
    assert_string_equal(function, "the_hosts_errors_and_errno_are_kept");
}

/* The first signature opens links, and a wrong one makes OpenSSL queue errors. */
static void the_hosts_errors_and_errno_are_kept(void **state)
{
    CK_BYTE wrong[1024] = {1};
    CK_ULONG len = 0;
    (void)state;
    ERR_raise_data(ERR_LIB_USER, 77, "100%% the host's");
    ERR_raise(ERR_LIB_SYS, ENOENT);
    assert_true(ERR_set_mark());
    assert_int_equal(module->C_Finalize(NULL), CKR_OK);
    start();
    errno = EDOM;
    assert_int_equal(module->C_SignInit(session, &mechanism, private_key), CKR_OK);
    assert_int_equal(module->C_Sign(session, wrong, 1, NULL, &len), CKR_OK);
    assert_int_equal(finish_signing(session), CKR_OK);
    assert_int_equal(module->C_VerifyInit(session, &mechanism, public_key), CKR_OK);
    assert_int_equal(module->C_Verify(session, wrong, 1, wrong, len), CKR_SIGNATURE_INVALID);
    assert_int_equal(errno, EDOM);

    assert_true(ERR_clear_last_mark());
    assert_false(ERR_clear_last_mark());
    assert_queued(ERR_LIB_USER, 77, "100% the host's");
    assert_queued(ERR_LIB_SYS, ENOENT, "");
    assert_int_equal(ERR_peek_error(), 0);
}

static struct sockets parents_links;

static bool goes_on_with_links_of_its_own(void)
{
    return still_open(&parents_links) == 0 && finish_signing(session) == CKR_OK &&
           sign(session) == CKR_OK && signs_like_original(hermes);
}

static bool starts_anew(void)
{
    /* As after dropping root, it could not read the key file again. */
    return setenv("HERMES_KEY_DIR", "/dev/null", 1) == 0 && module->C_Initialize(NULL) == CKR_OK &&
           module->C_Initialize(NULL) == CKR_CRYPTOKI_ALREADY_INITIALIZED &&
           sign(session) == CKR_SESSION_HANDLE_INVALID && sign(open_session()) == CKR_OK &&
           module->C_Finalize(NULL) == CKR_OK;
}

static bool finalizes_first(void)
{
    return module->C_Finalize(NULL) == CKR_OK && module->C_Initialize(NULL) == CKR_OK &&
           module->C_Initialize(NULL) == CKR_CRYPTOKI_ALREADY_INITIALIZED &&
           sign(open_session()) == CKR_OK;
}

static void a_child_may_initialize_again_or_not(void **state)
{
    (void)state;
    assert_int_equal(sign(session), CKR_OK);
    assert_true(signs_like_original(hermes));
    parents_links = open_sockets();
    assert_true(parents_links.count > 0);
    assert_int_equal(module->C_SignInit(session, &mechanism, private_key), CKR_OK);
    assert_in_child(goes_on_with_links_of_its_own);
    assert_in_child(starts_anew);
    assert_in_child(finalizes_first);
    assert_int_equal(module->C_Initialize(NULL), CKR_CRYPTOKI_ALREADY_INITIALIZED);
    assert_int_equal(finish_signing(session), CKR_OK);
}

static bool finalizes_after_openssl(void)
{
    OPENSSL_cleanup();
    /* OpenSSL 4 goes on working after that. */
    CK_RV expected = OPENSSL_init_crypto(0, NULL) ? CKR_OK : CKR_CRYPTOKI_NOT_INITIALIZED;
    return finish_signing(session) == expected && module->C_Finalize(NULL) == CKR_OK;
}

static void it_may_be_finalized_after_openssls_exit_handler(void **state)
{
    (void)state;
    assert_int_equal(sign(session), CKR_OK);
    assert_int_equal(module->C_SignInit(session, &mechanism, private_key), CKR_OK);
    assert_in_child(finalizes_after_openssl);
}

static atomic_uint signed_so_far;
static atomic_uint stopped_threads;
static atomic_bool is_time_to_stop;

/* Every thread also reads an attribute through the one session that they share. */
static void *keep_signing(void *verdict)
{
    CK_RV rv = CKR_OK;
    CK_SESSION_HANDLE own = open_session();
    CK_ATTRIBUTE label = {CKA_LABEL, NULL, 0};
    while (!is_time_to_stop && (rv = sign(own)) == CKR_OK &&
           (rv = module->C_GetAttributeValue(session, public_key, &label, 1)) == CKR_OK)
        signed_so_far++;
    *(CK_RV *)verdict = rv;
    stopped_threads++;
    return NULL;
}

static void while_threads_sign(void (*action)(void), CK_RV verdicts[static THREADS])
{
    pthread_t threads[THREADS];
    signed_so_far = stopped_threads = 0;
    is_time_to_stop = false;
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, keep_signing, &verdicts[i]), 0);
    while (signed_so_far < THREADS * SIGNATURES && stopped_threads == 0)
        (void)usleep(1000);
    action();
    is_time_to_stop = true;
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_true(signed_so_far >= THREADS * SIGNATURES);
}

static bool signs_in_both_ways(void)
{
    return sign(session) == CKR_OK && signs_like_original(hermes);
}

static void fork_often(void)
{
    for (int i = 0; i < FORKS; i++) {
        assert_true(signs_in_both_ways());
        assert_in_child(signs_in_both_ways);
    }
}

static void threads_sign_while_one_forks(void **state)
{
    CK_RV verdicts[THREADS];
    (void)state;
    while_threads_sign(fork_often, verdicts);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(verdicts[i], CKR_OK);
}

/* The host's own fork handlers. They come first, so they run between those of Hermes. */
static bool handlers_sign;
static bool have_handlers_succeeded;

static void sign_in_parent(void)
{
    if (handlers_sign && !signs_in_both_ways())
        have_handlers_succeeded = false;
}

/* As pkcs11-helper does. */
static void initialize_in_child(void)
{
    if (!handlers_sign)
        return;
    (void)alarm(DEADLOCK_SECONDS);
    have_handlers_succeeded = module->C_Initialize(NULL) == CKR_OK;
    session = open_session();
    sign_in_parent();
}

static bool was_initialized_by_its_handler(void)
{
    return have_handlers_succeeded &&
           module->C_Initialize(NULL) == CKR_CRYPTOKI_ALREADY_INITIALIZED && signs_in_both_ways();
}

static void fork_with_handlers(void)
{
    handlers_sign = have_handlers_succeeded = true;
    for (int i = 0; i < FORKS; i++)
        assert_in_child(was_initialized_by_its_handler);
    handlers_sign = false;
    assert_true(have_handlers_succeeded);
}

static void the_hosts_fork_handlers_may_call_it(void **state)
{
    CK_RV verdicts[THREADS];
    (void)state;
    while_threads_sign(IS_UNDER_TSAN ? fork_often : fork_with_handlers, verdicts);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(verdicts[i], CKR_OK);
}

/* Of the allocations in OpenSSL's parsers and arithmetic, this one fails. 0 stands for none. */
static int failing_allocation;

static void *scarce_malloc(size_t size, const char *file, int line)
{
    (void)line;
    if (failing_allocation > 0 && file != NULL &&
        (strstr(file, "crypto/asn1/") != NULL || strstr(file, "crypto/bn/") != NULL) &&
        --failing_allocation == 0) {
        errno = ENOMEM;
        return NULL;
    }
    return malloc(size);
}

static bool has_its_token_or_refuses(void)
{
    int refusals = 0;
    bool ok = module->C_Finalize(NULL) == CKR_OK;
    for (int nth = 1; ok && failing_allocation == 0; nth++) {
        CK_SLOT_INFO slot;
        failing_allocation = nth;
        if (module->C_Initialize(NULL) == CKR_HOST_MEMORY)
            refusals++;
        else
            ok = module->C_GetSlotInfo(0, &slot) == CKR_OK && module->C_Finalize(NULL) == CKR_OK;
    }
    return ok && refusals > 0;
}

/* In a child, since what OpenSSL leaks in a shortage is not the subject. */
static void a_lack_of_memory_drops_no_token(void **state)
{
    (void)state;
    assert_in_child(has_its_token_or_refuses);
}

static void finalize(void)
{
    assert_int_equal(module->C_Finalize(NULL), CKR_OK);
    while (stopped_threads < THREADS)
        (void)usleep(1000);
}

static void finalizing_under_other_threads_frees_nothing_early(void **state)
{
    CK_RV verdicts[THREADS];
    (void)state;
    size_t sockets = open_sockets().count;
    while_threads_sign(finalize, verdicts);
    for (size_t i = 0; i < THREADS; i++)
        assert_true(verdicts[i] == CKR_CRYPTOKI_NOT_INITIALIZED ||
                    verdicts[i] == CKR_SESSION_HANDLE_INVALID);
    assert_int_equal(open_sockets().count, sockets);
    start();
}

/* It closes the library at once, which must stay mapped for its fork handlers. */
static bool load_module(void)
{
    CK_C_GetFunctionList get_functions = NULL;
    void *library = dlopen(getenv("HERMES_TEST_MODULE"), RTLD_NOW);
    void *symbol = library != NULL ? dlsym(library, "C_GetFunctionList") : NULL;
    memcpy((void *)&get_functions, (const void *)&symbol, sizeof(symbol));
    return symbol != NULL && get_functions(&module) == CKR_OK && dlclose(library) == 0;
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        MODULE_TEST(it_starts_no_thread_and_dials_only_to_sign),
        MODULE_TEST(the_hosts_errors_and_errno_are_kept),
        MODULE_TEST(a_child_may_initialize_again_or_not),
        MODULE_TEST(it_may_be_finalized_after_openssls_exit_handler),
        MODULE_TEST(threads_sign_while_one_forks),
        MODULE_TEST(the_hosts_fork_handlers_may_call_it),
        MODULE_TEST(a_lack_of_memory_drops_no_token),
        MODULE_TEST(finalizing_under_other_threads_frees_nothing_early),
    };
    if (!CRYPTO_set_mem_functions(scarce_malloc, NULL, NULL) ||
        pthread_atfork(sign_in_parent, sign_in_parent, initialize_in_child) != 0 ||
        !host_take_arguments(argc, argv) || !load_module())
        return EXIT_FAILURE;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
