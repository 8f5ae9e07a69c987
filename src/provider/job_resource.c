#include "provider/job_resource.h"

#include "combiner/driver/fork_gate.h"

#include <pthread.h>

static pthread_mutex_t resources_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, job_resource) resources;

static void lock(void)
{
    fork_gate_enter();
    (void)pthread_mutex_lock(&resources_lock);
}

static void unlock(void)
{
    (void)pthread_mutex_unlock(&resources_lock);
    fork_gate_leave();
}

static void unlist(struct job_resource *resource)
{
    if (resource != NULL && resource->job != NULL) {
        LIST_REMOVE(resource, in_process);
        resource->job = NULL;
    }
}

void job_resource_track(struct job_resource *resource, void (*empty)(void *context), void *context)
{
    ASYNC_JOB *job = ASYNC_get_current_job();
    if (job == NULL)
        return;
    lock();
    *resource = (struct job_resource){
        .job = job, .wait_context = ASYNC_get_wait_ctx(job), .empty = empty, .context = context};
    LIST_INSERT_HEAD(&resources, resource, in_process);
    unlock();
}

void job_resource_untrack(struct job_resource *resource)
{
    if (resource->job == NULL)
        return;
    lock();
    unlist(resource);
    unlock();
}

static struct job_resource *take(const ASYNC_JOB *job, const ASYNC_WAIT_CTX *wait_context)
{
    lock();
    struct job_resource *resource = LIST_FIRST(&resources);
    while (resource != NULL && (resource->job != job || resource->wait_context != wait_context))
        resource = LIST_NEXT(resource, in_process);
    unlist(resource);
    unlock();
    return resource;
}

void job_resources_forget(const ASYNC_JOB *job, const ASYNC_WAIT_CTX *wait_context)
{
    while (take(job, wait_context) != NULL)
        continue;
}

void job_resources_empty(const ASYNC_JOB *job, const ASYNC_WAIT_CTX *wait_context)
{
    for (struct job_resource *resource = NULL; (resource = take(job, wait_context)) != NULL;)
        resource->empty(resource->context);
}
