/* Clocks and samples, in seconds, for programs that end at their first error. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

/* Starts as {0}. */
struct samples {
    double *values;
    size_t count;
    size_t room;
};

/* Prints OpenSSL's error queue too. */
_Noreturn void give_up(const char *what);
#define REQUIRE(condition, what) ((condition) ? (void)0 : give_up(what))
double parse_number(const char *text);

double clock_seconds(clockid_t clock);
double wall_seconds(void);
double thread_seconds(void);

void samples_add(struct samples *samples, double value);
/* Sorts them. The fraction 0.5 gives the median. */
double samples_quantile(struct samples *samples, double fraction);
void samples_free(struct samples *samples);

#endif
