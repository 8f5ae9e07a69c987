/*
 * Where buffers get their memory. Each thread has a current heap: at first malloc's, and in the
 * daemon and the dealer one in secret pages. So whatever such a thread computes is protected unless
 * it enters another heap, and the provider changes nothing in its host.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct heap;
#define ORDINARY_HEAP ((struct heap *)NULL)

enum heap_kind {
    HEAP_KEYED,    /* for threads that have opened the secret pages; when full, it fails */
    HEAP_SPILLING, /* for any thread; when full, malloc takes over */
};

/* It grows to `size`, a multiple of 64 KiB, and lasts as long as the process. NULL on failure. */
struct heap *heap_new(size_t size, enum heap_kind kind);
/* Makes it the thread's current heap, and returns the previous one. */
struct heap *heap_enter(struct heap *heap);

void *heap_take(size_t size);
/* Wipes memory that came from a secret heap. Takes NULL, and memory from malloc. */
void heap_release(void *memory);

/* Of the current heap. The ordinary one is as large as size_t allows, and always empty. */
size_t heap_size(void);
size_t heap_used(void);

/* For a program's main, before any other use of OpenSSL. Without it, lending has no effect. */
MUST_USE bool heap_hook_openssl(void);
/*
 * While this is on, OpenSSL allocates from the thread's current heap too. Returns the previous
 * setting. A keyed heap suits only calls that leave nothing behind for other threads to use.
 */
bool heap_lend_to_openssl(bool lend);
