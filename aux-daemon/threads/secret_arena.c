#include "aux-daemon/threads/secret_arena.h"

#include "aux-daemon/log.h"
#include "base/secret/pages.h"
#include "base/secret/stack.h"
#include "crypto/context.h"

#include <errno.h>
#include <limits.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRANSIT_SIZE ((size_t)1 << 20)
/* For OpenSSL's table of powers at 8192 bits, and a request. */
#define WORKER_HEAP_SIZE ((size_t)192 << 10)
/* For runs and presignatures. Idle shares are encrypted, and take none of it. */
#define PROTOCOL_HEAP_MIN ((size_t)4 << 20)
#define PROTOCOL_HEAP_MAX ((size_t)32 << 20)
#define WORKER_SIZE (SECRET_STACK_SIZE + WORKER_HEAP_SIZE)
#define FIXED_SIZE (TRANSIT_SIZE + SECRET_STACK_SIZE + PROTOCOL_HEAP_MIN)

static bool secret_arena_open(struct secret_arena *arena, size_t heap_size)
{
    *arena = (struct secret_arena){secret_pages_map(SECRET_STACK_SIZE, true),
                                   heap_new(heap_size, HEAP_KEYED)};
    return arena->stack != NULL && arena->heap != NULL;
}

/* If not even one worker fits, the pages will be unlocked whatever their number. */
static unsigned workers_that_fit(size_t allowance, unsigned wanted)
{
    size_t most = allowance > FIXED_SIZE ? (allowance - FIXED_SIZE) / WORKER_SIZE : 0;
    if (most == 0 || most >= wanted)
        return wanted;
    log_line(LOG_LEVEL_WARNING,
             "RLIMIT_MEMLOCK has room for %zu signing threads, not %u; raise it by %zu KiB for "
             "each of the others",
             most, wanted, WORKER_SIZE >> 10);
    return (unsigned)most;
}

unsigned secret_memory_watch_protection(void)
{
    static unsigned logged = UINT_MAX;
    unsigned protection = secret_pages_protection();
    if (protection == logged)
        return protection;
    log_line(logged == UINT_MAX ? LOG_LEVEL_EVENT : LOG_LEVEL_WARNING, "memory protection: %s",
             protection_name(protection));
    logged = protection;
    if ((protection & PROTECTION_LOCKED) == 0)
        log_line(LOG_LEVEL_WARNING,
                 "secrets could be swapped to disk; raise RLIMIT_MEMLOCK to 8 MiB or more");
    return protection;
}

bool secret_memory_open(struct secret_memory *memory, unsigned workers, struct error *err)
{
    size_t allowance = secret_pages_allowance();
    memory->workers = workers_that_fit(allowance, workers);
    size_t needed = FIXED_SIZE + memory->workers * WORKER_SIZE;
    size_t protocol_heap =
        PROTOCOL_HEAP_MIN + (allowance > needed ? (allowance - needed) >> 16 << 16 : 0);
    memory->transit = heap_new(TRANSIT_SIZE, HEAP_SPILLING);
    bool ok =
        memory->transit != NULL &&
        secret_arena_open(&memory->protocol,
                          protocol_heap < PROTOCOL_HEAP_MAX ? protocol_heap : PROTOCOL_HEAP_MAX);
    for (unsigned i = 0; ok && i < memory->workers; i++)
        ok = secret_arena_open(&memory->worker[i], WORKER_HEAP_SIZE);
    return ok || FAIL(err, ERROR_INTERNAL,
                      "cannot map memory for secrets: %s; raise the limit on address space",
                      strerror(errno));
}

void secret_arena_enter(const struct secret_arena *arena, void (*function)(void *), void *argument)
{
    /*
     * OpenSSL makes a thread's state, and its handle on the generator, on first use. All threads
     * touch them, so make them outside. It draws random numbers to blind a multiplication on P-384.
     */
    uint8_t unused = 0;
    ERR_clear_error();
    (void)RAND_priv_bytes_ex(crypto_context(), &unused, sizeof(unused), 0);

    secret_pages_open();
    (void)heap_enter(arena->heap);
    if (!secret_stack_call(arena->stack, function, argument)) {
        log_line(LOG_LEVEL_WARNING, "cannot switch to a secret stack; stopping");
        _exit(EXIT_FAILURE);
    }
}

struct arena_call {
    const struct secret_arena *arena;
    void (*function)(void *);
    void *argument;
};

static void *call_in_arena(void *context)
{
    const struct arena_call *call = context;
    secret_arena_enter(call->arena, call->function, call->argument);
    return NULL;
}

bool secret_arena_call(const struct secret_arena *arena, void (*function)(void *), void *argument,
                       struct error *err)
{
    struct arena_call call = {arena, function, argument};
    pthread_t thread;
    int status = pthread_create(&thread, NULL, call_in_arena, &call);
    if (status == 0)
        status = pthread_join(thread, NULL);
    return status == 0 ||
           FAIL(err, ERROR_INTERNAL, "cannot start a thread: %s; raise the limit on processes",
                strerror(status));
}
