#include "overload.h"

#include "crowd.h"
#include "signer.h"

#include <openssl/err.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define STACK_SIZE ((size_t)256 << 10)
#ifndef PR_FUTEX_HASH
#define PR_FUTEX_HASH 78
#define PR_FUTEX_HASH_SET_SLOTS 1
#endif
#define FUTEX_SLOTS 8192

/* One caller's signers. It uses each once in an operation. */
struct share {
    struct signer **signers;
    size_t count;
};

static bool sign_with_each(void *state)
{
    const struct share *share = state;
    bool ok = true;
    for (size_t i = 0; i < share->count; i++)
        ok &= signer_sign(share->signers[i]);
    return ok;
}

void overload_burst(unsigned callers, double seconds, char **paths)
{
    struct crowd crowd;
    size_t files = 1;
    while (paths[files] != NULL)
        files++;
    REQUIRE(callers > 0, "a burst needs a caller");
    crowd_start(&crowd, callers, sign_with_each);
    size_t count = files > callers ? files : callers;
    EVP_PKEY **keys = calloc(files, sizeof(EVP_PKEY *));
    struct signer **signers = calloc(count, sizeof(struct signer *));
    struct share *shares = calloc(callers, sizeof(*shares));
    REQUIRE(keys != NULL && signers != NULL && shares != NULL, "out of memory");
    for (size_t i = 0; i < files; i++)
        keys[i] = key_load(paths[i]);
    for (size_t i = 0; i < count; i++)
        signers[i] = signer_new(keys[i % files]);
    for (size_t i = 0; i < callers; i++) {
        size_t first = i * count / callers;
        shares[i] = (struct share){signers + first, (i + 1) * count / callers - first};
        crowd.callers[i].state = &shares[i];
    }
    crowd_round(&crowd, seconds);
    printf("{");
    crowd_print(&crowd);
    puts("}");
    crowd_stop(&crowd);
    for (size_t i = 0; i < count; i++)
        signer_free(signers[i]);
    for (size_t i = 0; i < files; i++)
        EVP_PKEY_free(keys[i]);
    free(shares);
    free(signers);
    free(keys);
}

static struct {
    sem_t arrived;
    atomic_int idle;
    atomic_size_t signatures;
    atomic_size_t failures;
} pool;

static void *serve_arrivals(void *signer)
{
    for (;;) {
        if (sem_wait(&pool.arrived) != 0)
            continue;
        if (signer_sign(signer))
            pool.signatures++;
        else if (pool.failures++ == 0)
            ERR_print_errors_fp(stderr);
        ERR_clear_error();
        pool.idle++;
    }
    return NULL;
}

static void start_pool(EVP_PKEY *key, unsigned callers)
{
    pthread_attr_t small;
    pthread_t thread;
    /* Newer kernels size a process's table of sleepers by its processors, and search it to wake. */
    (void)prctl(PR_FUTEX_HASH, PR_FUTEX_HASH_SET_SLOTS, FUTEX_SLOTS, 0, 0);
    REQUIRE(sem_init(&pool.arrived, 0, 0) == 0 && pthread_attr_init(&small) == 0 &&
                pthread_attr_setstacksize(&small, STACK_SIZE) == 0,
            "cannot set the threads up");
    for (unsigned i = 0; i < callers; i++)
        REQUIRE(pthread_create(&thread, &small, serve_arrivals, signer_new(key)) == 0,
                "cannot start a thread for each caller; raise ulimit -u");
    pool.idle = (int)callers;
}

/* Returns how many arrivals found no idle thread. */
static size_t arrive(double rate, double seconds)
{
    size_t missed = 0;
    double started = wall_seconds();
    for (size_t done = 0; wall_seconds() < started + seconds; (void)usleep(1000)) {
        for (size_t due = (size_t)((wall_seconds() - started) * rate); done < due; done++) {
            if (pool.idle == 0) {
                missed++;
                continue;
            }
            pool.idle--;
            (void)sem_post(&pool.arrived);
        }
    }
    return missed;
}

void overload_arrivals(const char *path, double rate, unsigned callers, double seconds)
{
    start_pool(key_load(path), callers);
    (void)arrive(rate, seconds / 2);
    (void)fputs("counting\n", stderr);
    size_t signatures = pool.signatures;
    size_t failures = pool.failures;
    double started = wall_seconds();
    size_t missed = arrive(rate, seconds / 2);
    printf("{\"count\": %zu, \"failures\": %zu, \"missed\": %zu, \"elapsed\": %.9f}\n",
           pool.signatures - signatures, pool.failures - failures, missed,
           wall_seconds() - started);
    (void)fflush(stdout);
    (void)pause();
}
