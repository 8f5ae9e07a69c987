/*
 * Takes turns among peers in front of another thread's queue, which it keeps short. So a quiet
 * client waits behind a few requests, however many a busy one has sent. For the network thread.
 */
#pragma once

#include "aux-daemon/threads/task_queue.h"
#include "base/table.h"

#define QUEUED_PER_PEER_MAX 2048
#define QUEUED_BYTES_PER_PEER_MAX ((size_t)16 << 20)

struct line;

struct fair_queue {
    struct queue *target;
    unsigned depth;
    int room; /* for this many more quick tasks, or a slow one if it is above 0 */
    unsigned handed_on;
    size_t waiting;
    /* How fast tasks have come back since some began to wait. */
    millis counted_since;
    unsigned counted;
    double millis_per_task; /* 0 until it is known */
    struct table lines;
    TAILQ_HEAD(, line) turns;
};

void fair_queue_init(struct fair_queue *queue, struct queue *target, unsigned depth);
/* Takes the task over, unless too many of this peer's are waiting. */
MUST_USE bool fair_queue_push(struct fair_queue *queue, const struct id *peer, struct task *task);
/* How long a further task of this peer would wait. It is 0 for a peer that has none waiting. */
millis fair_queue_expected_wait(const struct fair_queue *queue, const struct id *peer);
/* For every task that comes back from another thread, whichever queue it went through, if any. */
void fair_queue_done(struct task *task);
/* Frees the link's waiting tasks. */
void fair_queue_cancel(struct fair_queue *queue, link_id link);
/* Those that are waiting, and those that have been handed on. */
size_t fair_queue_length(const struct fair_queue *queue);
void fair_queue_destroy(struct fair_queue *queue);
