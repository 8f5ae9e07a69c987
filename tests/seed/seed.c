/* RAND_METHOD is deprecated, but the other way to replace the generator is a whole provider. */
#undef OPENSSL_NO_DEPRECATED
#define OPENSSL_SUPPRESS_DEPRECATED

#include "seed.h"

#include <inttypes.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static uint32_t choose_seed(void)
{
    const char *text = getenv("HERMES_SEED");
    if (text == NULL) {
        struct timespec now = {0};
        (void)clock_gettime(CLOCK_REALTIME, &now);
        return (uint32_t)(now.tv_sec ^ now.tv_nsec);
    }
    char *end = NULL;
    unsigned long long seed = strtoull(text, &end, 10);
    if (end == text || *end != '\0' || seed > UINT32_MAX) {
        (void)fprintf(stderr, "HERMES_SEED must be a number below 2^32, not '%s'\n", text);
        exit(EXIT_FAILURE);
    }
    return (uint32_t)seed;
}

static void start(void)
{
    uint32_t seed = choose_seed();
    (void)fprintf(stderr, "HERMES_SEED=%" PRIu32 "\n", seed);
    srand48((long)seed);
}

void seed_fill(void *out, size_t len)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, start);
    /* The high bits have the longest period. */
    for (size_t i = 0; i < len; i++)
        ((uint8_t *)out)[i] = (uint8_t)((uint32_t)mrand48() >> 24);
}

static int draw(unsigned char *out, int len)
{
    seed_fill(out, (size_t)len);
    return 1;
}

void seed_openssl(bool on)
{
    static const RAND_METHOD seeded = {.bytes = draw, .pseudorand = draw};
    if (RAND_set_rand_method(on ? &seeded : RAND_OpenSSL()) != 1)
        abort();
}
