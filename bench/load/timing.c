#include "timing.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

_Noreturn void give_up(const char *what)
{
    (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, what);
    ERR_print_errors_fp(stderr);
    _exit(EXIT_FAILURE); /* other threads may be inside OpenSSL, so it must not clean up */
}

double parse_number(const char *text)
{
    char *end = NULL;
    double number = strtod(text, &end);
    REQUIRE(end != text && *end == '\0' && number >= 0 && number < 1e9,
            "an argument is not a number from 0 to 999999999");
    return number;
}

double clock_seconds(clockid_t clock)
{
    struct timespec now;
    REQUIRE(clock_gettime(clock, &now) == 0, "cannot read a clock; has a watched process ended?");
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double wall_seconds(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}

double thread_seconds(void)
{
    return clock_seconds(CLOCK_THREAD_CPUTIME_ID);
}

void samples_add(struct samples *samples, double value)
{
    if (samples->count == samples->room) {
        samples->room = 2 * samples->room + 64;
        double *grown = realloc(samples->values, samples->room * sizeof(value));
        REQUIRE(grown != NULL, "out of memory");
        samples->values = grown;
    }
    samples->values[samples->count++] = value;
}

static int compare(const void *a, const void *b)
{
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

double samples_quantile(struct samples *samples, double fraction)
{
    if (samples->count == 0)
        return 0;
    qsort(samples->values, samples->count, sizeof(double), compare);
    size_t at = (size_t)(fraction * (double)samples->count);
    return samples->values[at < samples->count ? at : samples->count - 1];
}

void samples_free(struct samples *samples)
{
    free(samples->values);
    *samples = (struct samples){0};
}
