#include "combiner/driver/fork_gate.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* Writers go first, or a busy process could never fork. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static void (*_Atomic child_handler)(void);
static bool installed;
/*
 * The parent's id, in a thread that is forking. Handlers that the host registered before these run
 * between them, on that thread, and may call in.
 */
static _Thread_local pid_t forking_from;

static void before_fork(void)
{
    (void)pthread_rwlock_wrlock(&gate);
    forking_from = getpid();
}

static void after_fork_in_parent(void)
{
    forking_from = 0;
    (void)pthread_rwlock_unlock(&gate);
}

/* The child cannot unlock: the lock knows its owner by a thread id, and may count waiters. */
static void after_fork_in_child(void)
{
    if (forking_from == 0)
        return;
    forking_from = 0;
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    child_handler();
}

static void install(void)
{
    installed = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

bool fork_gate_install(void (*in_child)(void))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    void (*none)(void) = NULL;
    (void)atomic_compare_exchange_strong(&child_handler, &none, in_child);
    return pthread_once(&once, install) == 0 && installed;
}

/* A handler's call opens the gate while it lasts, since another thread may be reading its links. */
void fork_gate_enter(void)
{
    if (forking_from != 0 && forking_from != getpid())
        after_fork_in_child();
    if (forking_from != 0)
        (void)pthread_rwlock_unlock(&gate);
    fork_gate_resume();
}

void fork_gate_leave(void)
{
    fork_gate_pause();
    if (forking_from != 0)
        (void)pthread_rwlock_wrlock(&gate);
}

void fork_gate_pause(void)
{
    (void)pthread_rwlock_unlock(&gate);
}

void fork_gate_resume(void)
{
    (void)pthread_rwlock_rdlock(&gate);
}
