/* Signs with many key files in turn, optionally at a set pace. The result is a JSON object. */
#include "signer.h"
#include "timing.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char USAGE[] =
    "usage: CALLERS PER_SECOND HOT WARM_UP SECONDS KEY_FILE...\n"
    "  PER_SECOND 0 is as fast as possible. With HOT above 0, every other signature goes to one\n"
    "  of the first HOT keys. After WARM_UP signatures it prints 'warm'.";

struct turns {
    EVP_PKEY **keys;
    unsigned key_count;
    unsigned hot;
    double per_second;
    unsigned long warm_up;
    double seconds;

    atomic_ulong next;
    _Atomic double warm_at; /* 0 until then */
    double started;
    pthread_mutex_t lock; /* for the rest */
    unsigned long count;
    unsigned long failures;
    double slowest;
};

static EVP_PKEY *key_of(const struct turns *turns, unsigned long turn)
{
    if (turns->hot == 0)
        return turns->keys[turn % turns->key_count];
    return turns->keys[turn / 2 % (turn % 2 == 0 ? turns->key_count : turns->hot)];
}

static void take_turn(struct turns *turns, unsigned long turn)
{
    double early = turns->per_second > 0
                       ? turns->started + (double)turn / turns->per_second - wall_seconds()
                       : 0;
    if (early > 0)
        (void)usleep((useconds_t)(1e6 * early));
    if (turn == turns->warm_up) {
        turns->warm_at = wall_seconds();
        (void)puts("warm");
        (void)fflush(stdout);
    }
    struct signer *signer = signer_new(key_of(turns, turn));
    double began = wall_seconds();
    bool ok = signer_sign(signer);
    double taken = wall_seconds() - began;
    signer_free(signer);
    if (turn < turns->warm_up)
        return;
    (void)pthread_mutex_lock(&turns->lock);
    turns->count += ok;
    turns->failures += !ok;
    turns->slowest = taken > turns->slowest ? taken : turns->slowest;
    (void)pthread_mutex_unlock(&turns->lock);
}

static void *call(void *context)
{
    struct turns *turns = context;
    while (turns->warm_at == 0 || wall_seconds() < turns->warm_at + turns->seconds)
        take_turn(turns, turns->next++);
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 6, USAGE);
    unsigned callers = (unsigned)parse_number(argv[1]);
    struct turns turns = {.key_count = (unsigned)argc - 6,
                          .per_second = parse_number(argv[2]),
                          .hot = (unsigned)parse_number(argv[3]),
                          .warm_up = (unsigned long)parse_number(argv[4]),
                          .seconds = parse_number(argv[5]),
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t *threads = calloc(callers, sizeof(*threads));
    turns.keys = calloc(turns.key_count, sizeof(EVP_PKEY *));
    REQUIRE(threads != NULL && turns.keys != NULL && turns.hot <= turns.key_count, USAGE);
    for (unsigned n = 0; n < turns.key_count; n++)
        turns.keys[n] = key_load(argv[6 + n]);
    turns.started = wall_seconds();
    for (unsigned n = 0; n < callers; n++)
        REQUIRE(pthread_create(&threads[n], NULL, call, &turns) == 0, "cannot start a thread");
    for (unsigned n = 0; n < callers; n++)
        (void)pthread_join(threads[n], NULL);
    printf("{\"count\": %lu, \"failures\": %lu, \"slowest\": %.6f}\n", turns.count, turns.failures,
           turns.slowest);
    for (unsigned n = 0; n < turns.key_count; n++)
        EVP_PKEY_free(turns.keys[n]);
    free(turns.keys);
    free(threads);
    return EXIT_SUCCESS;
}
