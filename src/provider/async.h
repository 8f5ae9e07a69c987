/* Waiting for the nodes without holding up a host that runs its handshakes in an ASYNC_JOB. */
#pragma once

#include "provider/key.h"

/* Like combiner_perform, but inside a job it pauses the job while it waits. */
MUST_USE bool async_perform(struct provider_key *key, const struct request *request,
                            struct buffer *result, struct error *err);

/* Once the host has given up on this many paused jobs in the process, no job is paused. */
#define ASYNC_LOST_JOBS_DEFAULT 5000
void async_limit_lost_jobs(unsigned count);
