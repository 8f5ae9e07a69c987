/*
 * One link to each node, shared by any number of calls. With no thread of its own, it has one of
 * the waiting callers read for all: a blocked thread, else the host's event loop or the newest
 * paused call. The others sleep until their calls are over, or it is their turn to read.
 */
#pragma once

#include "combiner/driver/transport.h"

#include <semaphore.h>

struct combiner_call {
    struct key_operation *op;
    struct lane *lane;             /* NULL if it needed no node */
    struct combiner_waiter waiter; /* without `wake` for a caller that blocks */
    atomic_bool is_over;
    sem_t woken;
    struct call_list *list; /* the one that it is in, if any */
    TAILQ_ENTRY(combiner_call) in_list;
    struct combiner_call *next_to_wake;
};

TAILQ_HEAD(call_list, combiner_call);

/* Use it only from inside the fork gate. */
struct lane {
    struct transport transport;
    pthread_mutex_t lock;
    pid_t process;
    bool is_retired; /* it keeps no links while it has no calls */

    struct combiner_call *reader; /* whose thread is in poller_wait, or has been woken to be */
    bool is_reading;
    pthread_t reading_thread;
    millis reads_until;
    struct call_list sleeping;
    struct combiner_call *to_wake; /* once the lock is free */

    struct call_list paused;             /* newest first; a host's are not in it */
    struct combiner_call *paused_reader; /* whose epoll descriptor has the poller in it */
    const struct event_host *host;       /* if it is watching the poller */
};

/* NULL when memory runs out. */
struct lane *lane_new(struct node_health *health, const struct combiner_options *options);
void lane_free(struct lane *lane);
/* For a child of fork. It is async-signal-safe. */
void lane_disown(struct lane *lane);
/* Its links close once its calls are over. */
void lane_retire(struct lane *lane);

/* When a lane declines a call. Each case includes those before it. */
enum lane_demand {
    LANE_ANY,
    LANE_WITH_ROOM, /* if the call would have to block in its queue */
    LANE_UNLOCKED,  /* if another thread is at work in it */
};

/* False if it declines. A call that cannot begin is over, with the error in its operation. */
bool lane_submit(struct lane *lane, struct combiner_call *call, enum lane_demand demand);
void lane_step(struct combiner_call *call);
/* Leaves the fork gate while it waits. */
void lane_wait(struct combiner_call *call);
void lane_cancel(struct combiner_call *call);
