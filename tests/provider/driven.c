/*
 * A host that does what a test tells it. Each line of its input is a command from the table at the
 * end, and is answered by one line: "ok NUMBER" or "failed REASON". Keys are numbered from 0 as
 * they are loaded.
 */
#include "host.h"

#include <malloc.h>
#include <openssl/async.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEYS_MAX 256
#define THREADS_MAX 1000
#define THREAD_STACK ((size_t)1 << 20)
#define JOBS_MAX 512
#define FAILED (-1)

struct arguments {
    const char *text;
    long number[3];
};

static EVP_PKEY *keys[KEYS_MAX];
static long key_count;

static atomic_flag has_reason = ATOMIC_FLAG_INIT;
static char reason[2048];

/* Keeps the first failure of any thread. */
static long note_failure(void)
{
    if (!atomic_flag_test_and_set(&has_reason)) {
        const char *detail = NULL;
        unsigned long code = ERR_get_error_all(NULL, NULL, NULL, &detail, NULL);
        const char *words = ERR_reason_error_string(code);
        (void)snprintf(reason, sizeof(reason), "%s: %s", words != NULL ? words : "no reason",
                       code != 0 ? detail : "");
    }
    ERR_clear_error();
    return FAILED;
}

static bool signs(EVP_PKEY *key)
{
    struct bytes made;
    return (sign_message(key, &made) && is_signature_of(key, &made)) || note_failure() != FAILED;
}

static long load(const struct arguments *path)
{
    if (key_count == KEYS_MAX || (keys[key_count] = load_key(path->text, NULL)) == NULL)
        return note_failure();
    return key_count++;
}

static long free_key(const struct arguments *key)
{
    EVP_PKEY_free(keys[key->number[0]]);
    keys[key->number[0]] = NULL;
    return 0;
}

static long sign(const struct arguments *key)
{
    return signs(keys[key->number[0]]) ? 0 : FAILED;
}

static long enter_root(const struct arguments *path)
{
    return chdir(path->text) == 0 && chroot(".") == 0 ? 0 : FAILED;
}

static long heap_in_use(const struct arguments *none)
{
    (void)none;
    struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

/* Threads that sign with a range of keys in turn. */
static struct {
    pthread_t threads[THREADS_MAX];
    long size;
    long first_key;
    long key_count;
    pthread_barrier_t all_started;
    atomic_long turns;
    atomic_long made;
    atomic_bool has_failed;
    atomic_bool must_stop;
} crowd;

static void *sign_until_stopped(void *unused)
{
    (void)pthread_barrier_wait(&crowd.all_started);
    do {
        if (signs(keys[crowd.first_key + crowd.turns++ % crowd.key_count]))
            crowd.made++;
        else
            crowd.has_failed = true;
    } while (!crowd.must_stop);
    return unused;
}

static long start_threads(const struct arguments *given)
{
    pthread_attr_t small;
    crowd.size = given->number[0];
    crowd.first_key = given->number[1];
    crowd.key_count = given->number[2];
    crowd.must_stop = false;
    bool ok = crowd.size <= THREADS_MAX && pthread_attr_init(&small) == 0 &&
              pthread_attr_setstacksize(&small, THREAD_STACK) == 0 &&
              pthread_barrier_init(&crowd.all_started, NULL, (unsigned)crowd.size) == 0;
    for (long i = 0; ok && i < crowd.size; i++)
        ok = pthread_create(&crowd.threads[i], &small, sign_until_stopped, NULL) == 0;
    return ok ? 0 : FAILED;
}

static long count_signatures(const struct arguments *none)
{
    (void)none;
    return crowd.has_failed ? FAILED : crowd.made;
}

static long stop_threads(const struct arguments *none)
{
    crowd.must_stop = true;
    for (; crowd.size > 0; crowd.size--)
        (void)pthread_join(crowd.threads[crowd.size - 1], NULL);
    (void)pthread_barrier_destroy(&crowd.all_started);
    return count_signatures(none);
}

static bool has_a_link(void)
{
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_MAX; fd++) {
        int type = 0;
        socklen_t len = sizeof(type);
        if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &len) == 0 && type == SOCK_STREAM)
            return true;
    }
    return false;
}

static long sign_in_child(const struct arguments *key)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        (void)alarm(50); /* a child that hangs must not outlive the test */
        _exit(!has_a_link() && signs(keys[key->number[0]]) ? 0 : 1);
    }
    return child > 0 && waitpid(child, &status, 0) == child && status == 0 ? 0 : FAILED;
}

enum task {
    TASK_SIGN,
    TASK_DECRYPT,
    TASK_ONLY_PAUSE
};

static struct job {
    ASYNC_JOB *job;
    ASYNC_WAIT_CTX *waiting;
    EVP_PKEY_CTX *context;
    enum task task;
} jobs[JOBS_MAX];
static long job_count;

#define DIGEST_LEN 32
#define RSA_2048_LEN 256

static int run_job(void *pointer)
{
    static const uint8_t input[RSA_2048_LEN] = {1};
    const struct job *job = *(struct job **)pointer;
    struct bytes made = {.len = sizeof(made.data)};
    if (job->task == TASK_ONLY_PAUSE)
        return ASYNC_pause_job();
    if (job->task == TASK_DECRYPT)
        return EVP_PKEY_decrypt_init(job->context) == 1 &&
               EVP_PKEY_CTX_set_rsa_padding(job->context, RSA_NO_PADDING) == 1 &&
               EVP_PKEY_decrypt(job->context, made.data, &made.len, input, sizeof(input)) == 1;
    return EVP_PKEY_sign_init(job->context) == 1 &&
           EVP_PKEY_CTX_set_signature_md(job->context, EVP_sha256()) == 1 &&
           EVP_PKEY_sign(job->context, made.data, &made.len, input, DIGEST_LEN) == 1 &&
           EVP_PKEY_verify_init(job->context) == 1 &&
           EVP_PKEY_CTX_set_signature_md(job->context, EVP_sha256()) == 1 &&
           EVP_PKEY_verify(job->context, made.data, made.len, input, DIGEST_LEN) == 1;
}

static int resume(struct job *job, int *result)
{
    return ASYNC_start_job(&job->job, job->waiting, result, run_job, &job, sizeof(struct job *));
}

static long pause_jobs(const struct arguments *given)
{
    for (long i = 0; i < given->number[0]; i++) {
        if (job_count == JOBS_MAX)
            return FAILED;
        int result = 0;
        struct job *job = &jobs[job_count++];
        job->waiting = ASYNC_WAIT_CTX_new();
        job->context = EVP_PKEY_CTX_new_from_pkey(NULL, keys[given->number[1]], NULL);
        job->task = (enum task)given->number[2];
        if (resume(job, &result) != ASYNC_PAUSE)
            return note_failure();
    }
    return 0;
}

static void drop_job(struct job *job)
{
    ASYNC_WAIT_CTX_free(job->waiting);
    EVP_PKEY_CTX_free(job->context);
    *job = (struct job){0};
}

static long abandon_jobs(const struct arguments *count)
{
    long left = count->number[0];
    for (struct job *job = jobs; job < jobs + job_count && left > 0; job++) {
        left -= job->waiting != NULL;
        drop_job(job);
    }
    return 0;
}

/* Resumes a job only when its descriptor says so, as HAProxy does. False once none is paused. */
static bool resume_ready_jobs(bool *ok)
{
    static struct pollfd wakes[JOBS_MAX];
    bool any = false;
    for (long i = 0; i < job_count; i++) {
        size_t count = 0;
        wakes[i] = (struct pollfd){.fd = -1, .events = POLLIN};
        if (jobs[i].waiting != NULL && ASYNC_WAIT_CTX_get_all_fds(jobs[i].waiting, NULL, &count) &&
            count == 1)
            any = ASYNC_WAIT_CTX_get_all_fds(jobs[i].waiting, &wakes[i].fd, &count);
        else if (jobs[i].waiting != NULL)
            *ok = false;
    }
    if (!any || poll(wakes, (nfds_t)job_count, -1) < 0)
        return any;
    for (long i = 0; i < job_count; i++) {
        int result = 0;
        if (wakes[i].revents == 0 || resume(&jobs[i], &result) == ASYNC_PAUSE)
            continue;
        *ok = (result == 1 || note_failure() != FAILED) && *ok;
        drop_job(&jobs[i]);
    }
    return true;
}

static long finish_jobs(const struct arguments *none)
{
    (void)none;
    bool ok = true;
    while (resume_ready_jobs(&ok))
        continue;
    job_count = 0;
    return ok ? 0 : FAILED;
}

static const struct {
    const char *name;
    long (*run)(const struct arguments *arguments);
} commands[] = {
    {"load", load},              /* PATH */
    {"free", free_key},          /* KEY */
    {"sign", sign},              /* KEY */
    {"chroot", enter_root},      /* PATH */
    {"heap", heap_in_use},       /* gives bytes */
    {"start", start_threads},    /* THREADS FIRST_KEY KEYS */
    {"count", count_signatures}, /* of those threads; fails if one has failed */
    {"stop", stop_threads},      /* likewise */
    {"fork", sign_in_child},     /* KEY */
    {"pause", pause_jobs},       /* JOBS KEY TASK */
    {"abandon", abandon_jobs},   /* JOBS, the oldest first */
    {"finish", finish_jobs},     /* all that are left */
};

static long obey(char *line)
{
    char *rest = line;
    const char *name = strsep(&rest, " ");
    struct arguments arguments = {.text = rest};
    for (size_t i = 0; rest != NULL && i < COUNT_OF(arguments.number); i++)
        arguments.number[i] = strtol(rest, &rest, 10);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(&arguments);
    }
    return FAILED;
}

int main(void)
{
    char line[4096];
    while (fgets(line, sizeof(line), stdin) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        long result = obey(line);
        if (result != FAILED) {
            (void)dprintf(STDOUT_FILENO, "ok %ld\n", result);
            continue;
        }
        (void)dprintf(STDOUT_FILENO, "failed %s\n", reason);
        if (crowd.size == 0) {
            reason[0] = '\0';
            atomic_flag_clear(&has_reason);
        }
    }
    if (crowd.size > 0)
        (void)stop_threads(NULL);
    while (key_count > 0)
        EVP_PKEY_free(keys[--key_count]);
    return 0;
}
