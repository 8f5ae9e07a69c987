/* The keeper thread: it runs the node's state machine, with its arithmetic and its disk writes. */
#ifndef HERMES_AUX_DAEMON_THREADS_PROTOCOL_H
#define HERMES_AUX_DAEMON_THREADS_PROTOCOL_H

#include "aux-daemon/threads/pool.h"

/* Until the keeper's queue closes. It takes the `struct threads`. */
void keeper_run(void *context);

#endif
