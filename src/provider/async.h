/* Waiting for the nodes without holding up a host that runs its handshakes in an ASYNC_JOB. */
#ifndef HERMES_PROVIDER_ASYNC_H
#define HERMES_PROVIDER_ASYNC_H

#include "hermes/combiner.h"

/*
 * A combiner's `wait`. Outside a job it is poll.
 *
 * An operation that may wait here holds a reference to its key. A host that gives up on the job may
 * free everything else first, and the exchange still has to go back to that key's combiner.
 */
int async_wait(struct pollfd *fds, nfds_t count, int timeout_ms, struct exchange *exchange);

/* Once the host has given up on this many paused jobs in the process, async_wait is always poll. */
#define ASYNC_LOST_JOBS_DEFAULT 5000
void async_limit_lost_jobs(unsigned count);

#endif
