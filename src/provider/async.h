/* Waiting for the nodes without holding up a host that runs its handshakes in an ASYNC_JOB. */
#pragma once

#include "provider/key.h"

#include <sys/queue.h>

/* Like combiner_perform, but inside a job it pauses the job while it waits. */
MUST_USE bool async_perform(struct provider_key *key, const struct request *request,
                            struct buffer *result, struct error *err);

/*
 * OpenSSL never frees the contexts that a job holds if the host gives up on it. So one that is made
 * inside a job has this member, and is then emptied. It cannot be freed: the host may have kept it.
 */
struct job_resource {
    LIST_ENTRY(job_resource) in_job;
    struct waiter *_Atomic waiter; /* NULL if it is in no job */
    void (*empty)(void *context);
    void *context;
};

/* Outside a job it does nothing. */
void async_track(struct job_resource *resource, void (*empty)(void *context), void *context);
void async_untrack(struct job_resource *resource);

/* Once the host has given up on this many paused jobs in the process, no job is paused. */
#define ASYNC_LOST_JOBS_DEFAULT 5000
void async_limit_lost_jobs(unsigned count);
