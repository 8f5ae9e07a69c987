#include "combiner/driver/fork_gate.h"

#include <pthread.h>
#include <stdatomic.h>

/* Writers go first, or a busy process could never fork. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static void (*_Atomic child_handler)(void);
static bool installed;

static void before_fork(void)
{
    (void)pthread_rwlock_wrlock(&gate);
}

/* The child cannot unlock: the lock knows its owner by a thread id, and may count waiters. */
static void after_fork_in_child(void)
{
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    child_handler();
}

static void install(void)
{
    installed = pthread_atfork(before_fork, fork_gate_leave, after_fork_in_child) == 0;
}

bool fork_gate_install(void (*in_child)(void))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    void (*none)(void) = NULL;
    (void)atomic_compare_exchange_strong(&child_handler, &none, in_child);
    return pthread_once(&once, install) == 0 && installed;
}

void fork_gate_enter(void)
{
    (void)pthread_rwlock_rdlock(&gate);
}

void fork_gate_leave(void)
{
    (void)pthread_rwlock_unlock(&gate);
}
