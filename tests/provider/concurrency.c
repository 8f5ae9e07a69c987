/* Threads, forks and asynchronous jobs. HERMES_TEST_NODES has the nodes' process ids. */
#include "host.h"

#include <openssl/async.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 32
#define ROUNDS 5
#define FORKS 8
#define JOBS 8
/* OpenSSL gives a job 32 KiB, and its host and libssl need some of that. */
#ifdef __SANITIZE_ADDRESS__
#define JOB_STACK_BUDGET 28000 /* it puts guard zones around variables */
#else
#define JOB_STACK_BUDGET 20000
#endif
#define JOB_STACK_PAINTED 30000
#define PAINT 0xa5

static void signal_nodes(int number)
{
    char *rest = getenv("HERMES_TEST_NODES");
    assert_non_null(rest);
    for (long node = 0; (node = strtol(rest, &rest, 10)) > 1;)
        assert_int_equal(kill((pid_t)node, number), 0);
}

static void *sign_repeatedly(void *successes)
{
    for (int i = 0; i < ROUNDS; i++)
        *(int *)successes += signs_like_original(hermes) && ERR_peek_error() == 0;
    return NULL;
}

static void threads_share_one_key(void **state)
{
    pthread_t threads[THREADS];
    int successes[THREADS] = {0};
    (void)state;
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, sign_repeatedly, &successes[i]), 0);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(successes[i], ROUNDS);
    assert_in_range(open_sockets().count, 2, 64);
}

static void a_fork_while_a_thread_waits_neither_deadlocks_nor_shares_a_link(void **state)
{
    pthread_t waiter;
    pid_t children[FORKS];
    int successes = 0;
    (void)state;
    signal_nodes(SIGSTOP);
    assert_int_equal(pthread_create(&waiter, NULL, sign_repeatedly, &successes), 0);
    struct sockets parents;
    while ((parents = open_sockets()).count < 2)
        (void)poll(NULL, 0, 1);
    for (size_t i = 0; i < FORKS; i++) {
        children[i] = fork();
        if (children[i] == 0)
            _exit(still_open(&parents) == 0 && signs_like_original(hermes) ? 0 : 1);
    }
    assert_int_equal(still_open(&parents), parents.count);
    signal_nodes(SIGCONT);
    for (size_t i = 0; i < FORKS; i++) {
        int status = -1;
        assert_int_equal(waitpid(children[i], &status, 0), children[i]);
        assert_int_equal(status, 0);
    }
    assert_int_equal(pthread_join(waiter, NULL), 0);
    assert_int_equal(successes, ROUNDS);
}

struct job {
    ASYNC_JOB *job;
    ASYNC_WAIT_CTX *waiting;
    int result;
};

/* Returns how much stack the signature took, or 0 if it failed. */
__attribute__((no_sanitize("address", "thread"))) static int sign_in_job(void *unused)
{
    volatile uint8_t *floor = (uint8_t *)__builtin_frame_address(0) - JOB_STACK_PAINTED;
    int untouched = 0;
    (void)unused;
    for (int i = 0; i < JOB_STACK_PAINTED - 512; i++)
        floor[i] = PAINT;
    bool ok = signs_like_original(hermes);
    while (floor[untouched] == PAINT)
        untouched++;
    return ok ? JOB_STACK_PAINTED - untouched : 0;
}

static int resume(struct job *job)
{
    return ASYNC_start_job(&job->job, job->waiting, &job->result, sign_in_job, NULL, 0);
}

static void finish(struct job *job)
{
    int status = ASYNC_PAUSE;
    while (status == ASYNC_PAUSE) {
        struct pollfd wake = {.events = POLLIN};
        size_t count = 0;
        assert_int_equal(ASYNC_WAIT_CTX_get_all_fds(job->waiting, NULL, &count), 1);
        assert_int_equal(count, 1);
        assert_int_equal(ASYNC_WAIT_CTX_get_all_fds(job->waiting, &wake.fd, &count), 1);
        assert_int_equal(poll(&wake, 1, -1), 1);
        status = resume(job);
    }
    assert_int_equal(status, ASYNC_FINISH);
}

static void jobs_pause_while_they_wait_and_fit_their_stack(void **state)
{
    struct job jobs[JOBS] = {0};
    (void)state;
    signal_nodes(SIGSTOP);
    for (size_t i = 0; i < JOBS; i++) {
        jobs[i].waiting = ASYNC_WAIT_CTX_new();
        assert_int_equal(resume(&jobs[i]), ASYNC_PAUSE);
    }
    signal_nodes(SIGCONT);
    for (size_t i = 0; i < JOBS; i++) {
        finish(&jobs[i]);
        assert_in_range(jobs[i].result, 1, JOB_STACK_BUDGET);
        ASYNC_WAIT_CTX_free(jobs[i].waiting);
    }
}

static int finish_signature(void *signer)
{
    struct bytes signature = {.len = sizeof(signature.data)};
    return EVP_DigestSign(*(EVP_MD_CTX **)signer, signature.data, &signature.len, MESSAGE,
                          MESSAGE_LEN);
}

static bool give_up_on_a_job(void)
{
    struct job job = {.waiting = ASYNC_WAIT_CTX_new()};
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    bool paused =
        EVP_DigestSignInit_ex(signer, NULL, usual_hash(hermes), NULL, NULL, hermes, NULL) == 1;
    /* Otherwise OpenSSL signs with a copy, which the job would keep alive. */
    EVP_MD_CTX_set_flags(signer, EVP_MD_CTX_FLAG_FINALISE);
    paused = paused && ASYNC_start_job(&job.job, job.waiting, &job.result, finish_signature,
                                       &signer, sizeof(EVP_MD_CTX *)) == ASYNC_PAUSE;
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(hermes);
    ASYNC_WAIT_CTX_free(job.waiting);
    return paused;
}

/* In a child, because OpenSSL cannot free a paused job. ASan sees a use of the freed key. */
static void a_host_may_free_the_key_before_a_job_that_it_gave_up(void **state)
{
    int status = -1;
    (void)state;
    signal_nodes(SIGSTOP);
    pid_t child = fork();
    if (child == 0)
        _exit(give_up_on_a_job() ? 0 : 1);
    assert_int_equal(waitpid(child, &status, 0), child);
    signal_nodes(SIGCONT);
    assert_int_equal(status, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(threads_share_one_key),
        HOST_TEST(a_fork_while_a_thread_waits_neither_deadlocks_nor_shares_a_link),
        HOST_TEST(jobs_pause_while_they_wait_and_fit_their_stack),
        HOST_TEST(a_host_may_free_the_key_before_a_job_that_it_gave_up),
    };
#ifdef __SANITIZE_THREAD__
    /* TSan cannot see that a child starts with a new fork gate, and thinks it locked. */
    cmocka_set_skip_filter("a_host_may_free_the_key_*");
#endif
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
