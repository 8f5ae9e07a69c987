#include "crowd.h"

#include <openssl/err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define NEWCOMERS 250

static void note_failure(struct client *client)
{
    static atomic_flag explained = ATOMIC_FLAG_INIT;
    client->failures++;
    if (!atomic_flag_test_and_set(&explained))
        ERR_print_errors_fp(stderr);
    ERR_clear_error();
}

static void take_part(struct client *client)
{
    double cpu = thread_seconds();
    double now = wall_seconds();
    do {
        double started = now;
        bool ok = client->crowd->operation(client->state);
        now = wall_seconds();
        if (ok)
            samples_add(&client->latencies, now - started);
        else
            note_failure(client);
    } while (now < client->crowd->round_ends);
    client->cpu += thread_seconds() - cpu;
}

static void *run_client(void *argument)
{
    struct client *client = argument;
    for (;;) {
        (void)pthread_barrier_wait(&client->crowd->gate);
        if (client->crowd->round_ends == 0)
            return NULL;
        if (client < client->crowd->clients + client->crowd->active)
            take_part(client);
        (void)pthread_barrier_wait(&client->crowd->gate);
    }
}

void crowd_start(struct crowd *crowd, unsigned size, bool (*operation)(void *))
{
    REQUIRE(size > 0, "there must be at least one client");
    *crowd = (struct crowd){.operation = operation,
                            .size = size,
                            .active = size,
                            .clients = calloc(size, sizeof(struct client))};
    REQUIRE(crowd->clients != NULL && pthread_barrier_init(&crowd->gate, NULL, size + 1) == 0,
            "out of memory");
    for (struct client *client = crowd->clients; client < crowd->clients + size; client++) {
        client->crowd = crowd;
        REQUIRE(pthread_create(&client->thread, NULL, run_client, client) == 0,
                "cannot start a thread for each client; raise ulimit -u");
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

void crowd_gather(struct crowd *crowd)
{
    /* Long enough for all to have begun before any stops, or they would share links. */
    const double seconds = 0.5;
    for (crowd->active = NEWCOMERS; crowd->active < crowd->size; crowd->active += NEWCOMERS)
        crowd_round(crowd, seconds);
    crowd->active = crowd->size;
}

size_t crowd_forget(struct crowd *crowd)
{
    size_t failures = 0;
    crowd->elapsed = 0;
    for (struct client *client = crowd->clients; client < crowd->clients + crowd->size; client++) {
        failures += client->failures;
        samples_free(&client->latencies);
        client->failures = 0;
        client->cpu = 0;
    }
    return failures;
}

void crowd_print(const struct crowd *crowd)
{
    struct samples all = {0};
    size_t failures = 0;
    double cpu = 0;
    for (struct client *client = crowd->clients; client < crowd->clients + crowd->size; client++) {
        for (size_t i = 0; i < client->latencies.count; i++)
            samples_add(&all, client->latencies.values[i]);
        failures += client->failures;
        cpu += client->cpu;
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
        (void)pthread_join(crowd->clients[i].thread, NULL);
    (void)pthread_barrier_destroy(&crowd->gate);
    free(crowd->clients);
}
