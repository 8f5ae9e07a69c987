/* A worker thread: it uses shares for clients, several requests at once if they are waiting. */
#ifndef HERMES_AUX_DAEMON_WORKER_H
#define HERMES_AUX_DAEMON_WORKER_H

#include "hermes/aux-daemon/threads.h"

/* Until the workers' queue closes. It takes the `struct threads`. */
void worker_run(void *context);

#endif
