/*
 * The daemon's secret memory. The protocol thread and each worker have an arena: a stack and a heap
 * that the network thread cannot touch. Secrets to or from a link are in the transit heap.
 */
#pragma once

#include "base/secret/heap.h"

#define WORKERS_MAX 256

struct secret_arena {
    void *stack;
    struct heap *heap;
};

struct secret_memory {
    struct heap *transit;
    struct secret_arena protocol;
    struct secret_arena worker[WORKERS_MAX];
    unsigned workers; /* fewer than were wanted, if RLIMIT_MEMLOCK has no room for more */
};

/* Call it before any thread starts. */
MUST_USE bool secret_memory_open(struct secret_memory *memory, unsigned workers, struct error *err);
/* Returns the level, and logs it at first and if it has fallen. For one thread at a time. */
unsigned secret_memory_watch_protection(void);
/* Gives this thread access for good, and calls the function inside the arena. */
void secret_arena_enter(const struct secret_arena *arena, void (*function)(void *), void *argument);
/* The same on a thread of its own, so that the caller gains no access. */
MUST_USE bool secret_arena_call(const struct secret_arena *arena, void (*function)(void *),
                                void *argument, struct error *err);
