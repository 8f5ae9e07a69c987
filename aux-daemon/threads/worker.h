/* A worker thread: it uses shares for clients, several requests at once if they are waiting. */
#ifndef HERMES_AUX_DAEMON_THREADS_WORKER_H
#define HERMES_AUX_DAEMON_THREADS_WORKER_H

#include "aux-daemon/threads/pool.h"

/* Until the workers' queue closes. It takes the `struct threads`. */
void worker_run(void *context);

#endif
