/*
 * OpenSSL never frees the contexts that an async job holds if the host gives up on the job. So a
 * context that is made inside a job is listed, to be emptied then. It cannot be freed, since the
 * host may have kept it.
 */
#pragma once

#include <openssl/async.h>
#include <sys/queue.h>

struct job_resource {
    LIST_ENTRY(job_resource) in_process;
    ASYNC_JOB *_Atomic job; /* NULL if it is not listed */
    const ASYNC_WAIT_CTX *wait_context;
    void (*empty)(void *context);
    void *context;
};

/* Outside a job it does nothing. */
void job_resource_track(struct job_resource *resource, void (*empty)(void *context), void *context);
void job_resource_untrack(struct job_resource *resource);
/* For a job that goes on. What it has made may outlive it, and is no later job's to empty. */
void job_resources_forget(const ASYNC_JOB *job, const ASYNC_WAIT_CTX *wait_context);
void job_resources_empty(const ASYNC_JOB *job, const ASYNC_WAIT_CTX *wait_context);
