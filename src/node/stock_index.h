/*
 * What a node knows of all its stocks together, so that no tick has to visit every key. It is part
 * of the keyring, and is used under its lock.
 */
#pragma once

#include "base/node_set.h"
#include "node/demand.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

/* What a stock waits for before the leader looks at it again. */
enum stock_line {
    LINE_NONE,    /* its next use, batch or epoch */
    LINE_DUE,     /* the next tick */
    LINE_ROOM,    /* the end of another batch */
    LINE_RETRY,   /* the end of a pause */
    LINE_HOLDERS, /* a peer's report */
    LINE_COUNT
};

/* A leader has fewer than 2^15 batches. */
#define HOLDING_RANKS 15

struct stock_index {
    TAILQ_HEAD(stock_list, stock) lines[LINE_COUNT];
    struct stock_list in_use; /* by the end of their demand, the earliest first */
    unsigned in_use_count;
    struct leader_batches {
        TAILQ_HEAD(, batch) by_age;
        /* List n has the keys with 2^n batches or more, but fewer than twice that. */
        TAILQ_HEAD(, holding) by_rank[HOLDING_RANKS];
        size_t count;
        size_t bytes;
    } of_leader[NODE_SLOTS];
    struct demand drain; /* the sum of the stocks' */
    node_set lagging;    /* signers to do without, if possible */

    /* For the node's thread alone. */
    node_set keep_much; /* the peers that keep more than version 0.1.0 does */
    uint64_t news;      /* rises whenever a waiting client may have an answer */
    millis retry_at;
    uint64_t seen_change;
    uint64_t seen_round;
    node_set seen_fresh;
    node_set seen_reachable;
};

static inline void stock_index_init(struct stock_index *index)
{
    for (size_t line = 0; line < LINE_COUNT; line++)
        TAILQ_INIT(&index->lines[line]);
    TAILQ_INIT(&index->in_use);
    for (size_t leader = 0; leader < NODE_SLOTS; leader++) {
        TAILQ_INIT(&index->of_leader[leader].by_age);
        for (size_t rank = 0; rank < HOLDING_RANKS; rank++)
            TAILQ_INIT(&index->of_leader[leader].by_rank[rank]);
    }
}
