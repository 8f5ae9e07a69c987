/* The provider leaves its host's threads, sockets, errors and ordinary keys alone. */
#include "host.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 5

static int thread_count(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    assert_non_null(tasks);
    for (const struct dirent *task = readdir(tasks); task != NULL; task = readdir(tasks))
        count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static void *count_threads(void *count)
{
    *(int *)count = thread_count();
    return NULL;
}

static void signing_starts_no_thread(void **state)
{
    (void)state;
    assert_true(signs_like_original(hermes));
    assert_int_equal(thread_count(), 1);

    pthread_t control;
    int count = 0;
    assert_int_equal(pthread_create(&control, NULL, count_threads, &count), 0);
    assert_int_equal(pthread_join(control, NULL), 0);
    assert_true(count > 1);
}

static void sockets_last_from_first_use_until_the_key_is_freed(void **state)
{
    (void)state;
    assert_int_equal(open_sockets().count, 0);
    assert_true(signs_like_original(hermes));
    assert_true(open_sockets().count >= 2);
    EVP_PKEY_free(hermes);
    hermes = NULL;
    assert_int_equal(open_sockets().count, 0);
}

enum child_status {
    CHILD_FINE,
    CHILD_CANNOT_SIGN,
    CHILD_SHARES_A_SOCKET
};

static enum child_status sign_in_child(const struct sockets *parents)
{
    if (still_open(parents) != 0)
        return CHILD_SHARES_A_SOCKET;
    for (int i = 0; i < ROUNDS; i++) {
        if (!signs_like_original(hermes))
            return CHILD_CANNOT_SIGN;
    }
    return still_open(parents) == 0 ? CHILD_FINE : CHILD_SHARES_A_SOCKET;
}

static void assert_child_was_fine(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), CHILD_FINE);
}

static void parent_and_child_sign_on_their_own_sockets(void **state)
{
    (void)state;
    assert_true(signs_like_original(hermes));
    struct sockets parents = open_sockets();
    assert_true(still_open(&parents) >= 2); /* control: there are sockets to inherit */
    pid_t child = fork();
    if (child == 0)
        _exit((int)sign_in_child(&parents));
    for (int i = 0; i < ROUNDS; i++)
        assert_true(signs_like_original(hermes));
    assert_child_was_fine(child);
    assert_true(signs_like_original(hermes));
}

/* A TLS goodbye from the child would make the nodes close the parent's links. */
static void a_child_that_frees_the_key_leaves_the_parents_links_open(void **state)
{
    (void)state;
    assert_true(signs_like_original(hermes));
    struct sockets parents = open_sockets();
    pid_t child = fork();
    if (child == 0) {
        EVP_PKEY_free(hermes);
        _exit(still_open(&parents) == 0 ? CHILD_FINE : CHILD_SHARES_A_SOCKET);
    }
    assert_child_was_fine(child);
    assert_true(signs_like_original(hermes));
    assert_true(still_open(&parents) >= 2);
}

/* Returns one of them. */
static int shut_every_socket(void)
{
    int shut = -1;
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_MAX; fd++)
        shut = shutdown(fd, SHUT_WR) == 0 ? fd : shut;
    return shut;
}

static void a_broken_link_raises_no_sigpipe(void **state)
{
    sigset_t pipe;
    const struct timespec no_wait = {0};
    (void)state;
    assert_true(sigemptyset(&pipe) == 0 && sigaddset(&pipe, SIGPIPE) == 0 &&
                pthread_sigmask(SIG_BLOCK, &pipe, NULL) == 0);
    assert_true(signs_like_original(hermes));
    assert_int_equal(write(shut_every_socket(), "x", 1), -1);
    assert_int_equal(sigtimedwait(&pipe, NULL, &no_wait), SIGPIPE); /* the control */

    assert_true(signs_like_original(hermes));
    assert_int_equal(sigtimedwait(&pipe, NULL, &no_wait), -1);
    assert_int_equal(pthread_sigmask(SIG_UNBLOCK, &pipe, NULL), 0);
}

static void success_leaves_no_error_and_keeps_errno(void **state)
{
    struct bytes signature;
    (void)state;
    for (int i = 0; i < ROUNDS; i++) {
        errno = EDOM;
        assert_true(sign_message(hermes, &signature));
        assert_int_equal(errno, EDOM);
        assert_int_equal(ERR_peek_error(), 0);
    }
}

/* The first signature opens links, and a TLS handshake empties the queue. */
static void the_hosts_errors_are_kept(void **state)
{
    struct bytes signature;
    (void)state;
    ERR_raise(ERR_LIB_USER, 77);
    assert_true(sign_message(hermes, &signature));
    assert_int_equal(ERR_GET_REASON(ERR_get_error()), 77);
    assert_int_equal(ERR_peek_error(), 0);
}

static void a_host_may_use_a_library_context_of_its_own(void **state)
{
    struct bytes made = {.len = sizeof(made.data)};
    OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    (void)state;
    assert_int_equal(OSSL_LIB_CTX_load_config(library, getenv("OPENSSL_CONF")), 1);
    EVP_PKEY *key = load_key(key_file_path, library);
    assert_true(is_hermes(key));
    assert_int_equal(EVP_DigestSignInit_ex(signer, NULL, usual_hash(key), library, NULL, key, NULL),
                     1);
    assert_int_equal(EVP_DigestSign(signer, made.data, &made.len, MESSAGE, MESSAGE_LEN), 1);
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(key);
    OSSL_LIB_CTX_free(library);

    assert_true(is_originals_signature(&made));
    assert_true(signs_like_original(hermes));
}

/* Must come first: any earlier use of an ordinary key would hide the fault in OpenSSL's cache. */
static void ordinary_keys_can_be_generated_after_signing(void **state)
{
    struct bytes signature;
    (void)state;
    EVP_PKEY *key = load_key(key_file_path, NULL);
    assert_true(sign_message(key, &signature));
    EVP_PKEY *generated = EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)1024);
    assert_non_null(generated);
    assert_false(is_hermes(generated));
    assert_true(sign_message(generated, &signature));
    EVP_PKEY_free(generated);
    EVP_PKEY_free(key);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_keys_can_be_generated_after_signing),
        HOST_TEST(signing_starts_no_thread),
        HOST_TEST(sockets_last_from_first_use_until_the_key_is_freed),
        HOST_TEST(parent_and_child_sign_on_their_own_sockets),
        HOST_TEST(a_child_that_frees_the_key_leaves_the_parents_links_open),
        HOST_TEST(a_broken_link_raises_no_sigpipe),
        HOST_TEST(success_leaves_no_error_and_keeps_errno),
        HOST_TEST(the_hosts_errors_are_kept),
        HOST_TEST(a_host_may_use_a_library_context_of_its_own),
    };
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
