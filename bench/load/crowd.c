#include "crowd.h"

#include <openssl/err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static void note_failure(struct caller *caller)
{
    static atomic_flag explained = ATOMIC_FLAG_INIT;
    caller->failures++;
    if (!atomic_flag_test_and_set(&explained))
        ERR_print_errors_fp(stderr);
    ERR_clear_error();
}

static void take_part(struct caller *caller)
{
    double cpu = thread_seconds();
    double now = wall_seconds();
    do {
        double started = now;
        bool ok = caller->crowd->operation(caller->state);
        now = wall_seconds();
        if (ok)
            samples_add(&caller->latencies, now - started);
        else
            note_failure(caller);
    } while (now < caller->crowd->round_ends);
    caller->cpu += thread_seconds() - cpu;
}

static void *run_caller(void *argument)
{
    struct caller *caller = argument;
    for (;;) {
        (void)pthread_barrier_wait(&caller->crowd->gate);
        if (caller->crowd->round_ends == 0)
            return NULL;
        take_part(caller);
        (void)pthread_barrier_wait(&caller->crowd->gate);
    }
}

void crowd_start(struct crowd *crowd, unsigned size, bool (*operation)(void *))
{
    REQUIRE(size > 0, "there must be at least one caller");
    *crowd = (struct crowd){
        .operation = operation, .size = size, .callers = calloc(size, sizeof(struct caller))};
    REQUIRE(crowd->callers != NULL && pthread_barrier_init(&crowd->gate, NULL, size + 1) == 0,
            "out of memory");
    for (struct caller *caller = crowd->callers; caller < crowd->callers + size; caller++) {
        caller->crowd = crowd;
        REQUIRE(pthread_create(&caller->thread, NULL, run_caller, caller) == 0,
                "cannot start a thread for each caller; raise ulimit -u");
    }
}

void crowd_round(struct crowd *crowd, double seconds)
{
    double started = wall_seconds();
    crowd->round_ends = started + seconds;
    (void)pthread_barrier_wait(&crowd->gate);
    (void)pthread_barrier_wait(&crowd->gate);
    crowd->elapsed += wall_seconds() - started;
}

size_t crowd_forget(struct crowd *crowd)
{
    size_t failures = 0;
    crowd->elapsed = 0;
    for (struct caller *caller = crowd->callers; caller < crowd->callers + crowd->size; caller++) {
        failures += caller->failures;
        samples_free(&caller->latencies);
        caller->failures = 0;
        caller->cpu = 0;
    }
    return failures;
}

void crowd_print(const struct crowd *crowd)
{
    struct samples all = {0};
    size_t failures = 0;
    double cpu = 0;
    for (struct caller *caller = crowd->callers; caller < crowd->callers + crowd->size; caller++) {
        for (size_t i = 0; i < caller->latencies.count; i++)
            samples_add(&all, caller->latencies.values[i]);
        failures += caller->failures;
        cpu += caller->cpu;
    }
    REQUIRE(all.count > 0, "every operation failed");
    printf("\"count\": %zu, \"failures\": %zu, \"elapsed\": %.9f, \"total_cpu\": %.9f, "
           "\"median\": %.9f, \"percentile_99\": %.9f",
           all.count, failures, crowd->elapsed, cpu, samples_quantile(&all, 0.5),
           samples_quantile(&all, 0.99));
    samples_free(&all);
}

void crowd_stop(struct crowd *crowd)
{
    (void)crowd_forget(crowd);
    crowd->round_ends = 0;
    (void)pthread_barrier_wait(&crowd->gate);
    for (unsigned i = 0; i < crowd->size; i++)
        (void)pthread_join(crowd->callers[i].thread, NULL);
    (void)pthread_barrier_destroy(&crowd->gate);
    free(crowd->callers);
}
