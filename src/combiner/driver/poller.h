/*
 * An epoll descriptor with a timer in it, so that one descriptor stands for all that a lane waits
 * for. A host may close both and reuse their numbers, so the poller can tell its own.
 */
#pragma once

#include "base/clock.h"
#include "base/error.h"

#define POLLER_EVENTS_MAX 32

/* Starts as POLLER_CLOSED, and must not move while it is open. */
struct poller {
    int fd;
    int timer;
    millis rings_at;
};

#define POLLER_CLOSED ((struct poller){.fd = -1, .timer = -1, .rings_at = NEVER})

/* The ids of what is ready. The timer's is 0. */
struct poller_events {
    unsigned count;
    uint64_t id[POLLER_EVENTS_MAX];
};

MUST_USE bool poller_open(struct poller *poller, struct error *err);
bool poller_is_intact(const struct poller *poller);
/* Closes only what is still its own. It is async-signal-safe, and harms no other process's copy. */
void poller_close(struct poller *poller);

/* `events` are poll's. */
MUST_USE bool poller_watch(const struct poller *poller, int fd, short events, uint64_t id,
                           bool is_new);
void poller_forget(const struct poller *poller, int fd);

/* Makes the descriptor readable from this time on, unless it is set to be so sooner. */
void poller_ring_by(struct poller *poller, millis time, millis now);
void poller_silence(struct poller *poller);
/* It changes nothing in the poller, so it needs no lock. A signal may end it early. */
void poller_wait(const struct poller *poller, millis duration, struct poller_events *events);
