/* Threads that each repeat one operation, in rounds, and rest between them. */
#ifndef BENCH_CROWD_H
#define BENCH_CROWD_H

#include "timing.h"

#include <pthread.h>

struct caller {
    struct crowd *crowd;
    void *state; /* the operation's argument */
    pthread_t thread;
    struct samples latencies; /* of the operations that succeeded */
    size_t failures;
    double cpu;
};

struct crowd {
    bool (*operation)(void *state);
    struct caller *callers;
    unsigned size;
    pthread_barrier_t gate;
    double round_ends; /* 0 dismisses the threads */
    double elapsed;
};

/* Set each caller's state before the first round. */
void crowd_start(struct crowd *crowd, unsigned size, bool (*operation)(void *));
/* Each caller goes at least once, and finishes what it has begun. */
void crowd_round(struct crowd *crowd, double seconds);
/* Drops the figures so far, and returns how many operations had failed. */
size_t crowd_forget(struct crowd *crowd);
/* As members of a JSON object. */
void crowd_print(const struct crowd *crowd);
void crowd_stop(struct crowd *crowd);

#endif
