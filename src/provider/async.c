#include "provider/async.h"

#include "combiner/driver/fork_gate.h"

#include <openssl/async.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* The job that reads for all may be one that the host is slow to resume, so each looks now and
 * then. */
#define OWN_STEP_PERIOD_NS 100000000

/*
 * The host watches one epoll descriptor for as long as its wait context lives. Giving it the nodes'
 * sockets instead, and closing one inside the job, crashes HAProxy.
 */
struct waiter {
    int epoll_fd;
    int timer_fd;
    struct combiner_call *paused;
    struct provider_key *key; /* of that call */
    LIST_HEAD(, job_resource) resources;
};

/* Only its address matters. */
static const char waiter_key;
static pthread_mutex_t resources_lock = PTHREAD_MUTEX_INITIALIZER;

/*
 * OpenSSL cannot free a paused job, and one whose connection is gone cannot be resumed. HAProxy
 * drops such a job, with its stack, for every connection that is reset in mid-wait. The only way to
 * bound that loss is to stop pausing.
 */
static atomic_uint lost_jobs;
static atomic_uint lost_jobs_max = ASYNC_LOST_JOBS_DEFAULT;

void async_limit_lost_jobs(unsigned count)
{
    atomic_store(&lost_jobs_max, count);
}

static void lock_resources(void)
{
    fork_gate_enter();
    (void)pthread_mutex_lock(&resources_lock);
}

static void unlock_resources(void)
{
    (void)pthread_mutex_unlock(&resources_lock);
    fork_gate_leave();
}

static void unlink_resource(struct job_resource *resource)
{
    if (resource != NULL && resource->waiter != NULL) {
        LIST_REMOVE(resource, in_job);
        resource->waiter = NULL;
    }
}

void async_untrack(struct job_resource *resource)
{
    if (resource->waiter == NULL)
        return;
    lock_resources();
    unlink_resource(resource);
    unlock_resources();
}

static struct job_resource *take_resource(struct waiter *waiter)
{
    lock_resources();
    struct job_resource *resource = LIST_FIRST(&waiter->resources);
    unlink_resource(resource);
    unlock_resources();
    return resource;
}

static void waiter_free(struct waiter *waiter)
{
    if (waiter->epoll_fd >= 0)
        (void)close(waiter->epoll_fd);
    if (waiter->timer_fd >= 0)
        (void)close(waiter->timer_fd);
    free(waiter);
}

/* A host whose TLS peer has left may free the context and never resume the job. */
static void clean_up(ASYNC_WAIT_CTX *context, const void *key, OSSL_ASYNC_FD fd, void *data)
{
    struct waiter *waiter = data;
    (void)context;
    (void)key;
    (void)fd;
    for (struct job_resource *resource = NULL; (resource = take_resource(waiter)) != NULL;) {
        if (waiter->paused != NULL)
            resource->empty(resource->context);
    }
    if (waiter->paused != NULL) {
        struct host_call host;
        call_begin(&host, waiter->key->provider);
        combiner_call_free(waiter->paused);
        (void)call_end(&host, true);
        key_release(waiter->key);
        atomic_fetch_add(&lost_jobs, 1);
    }
    waiter_free(waiter);
}

static struct waiter *waiter_of(ASYNC_WAIT_CTX *context)
{
    OSSL_ASYNC_FD fd = -1;
    void *known = NULL;
    if (ASYNC_WAIT_CTX_get_fd(context, &waiter_key, &fd, &known))
        return known;
    struct epoll_event event = {.events = EPOLLIN};
    struct waiter *waiter = calloc(1, sizeof(*waiter));
    if (waiter == NULL)
        return NULL;
    waiter->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    waiter->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (waiter->epoll_fd >= 0 && waiter->timer_fd >= 0 &&
        epoll_ctl(waiter->epoll_fd, EPOLL_CTL_ADD, waiter->timer_fd, &event) == 0 &&
        ASYNC_WAIT_CTX_set_wait_fd(context, &waiter_key, waiter->epoll_fd, waiter, clean_up))
        return waiter;
    waiter_free(waiter);
    return NULL;
}

/* Both are NULL if the caller has to block. */
struct job {
    const struct hosted_job *hosted;
    struct waiter *waiter;
};

static struct job current_job(void)
{
    OSSL_ASYNC_FD unused = -1;
    void *hosted = NULL;
    ASYNC_JOB *job = ASYNC_get_current_job();
    ASYNC_WAIT_CTX *context = job != NULL ? ASYNC_get_wait_ctx(job) : NULL;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the key is only compared */
    if (context == NULL || ASYNC_WAIT_CTX_get_fd(context, HOSTED_JOB_KEY, &unused, &hosted))
        return (struct job){.hosted = hosted};
    return (struct job){.waiter = lost_jobs < lost_jobs_max ? waiter_of(context) : NULL};
}

void async_track(struct job_resource *resource, void (*empty)(void *context), void *context)
{
    *resource =
        (struct job_resource){.waiter = current_job().waiter, .empty = empty, .context = context};
    if (resource->waiter == NULL)
        return;
    lock_resources();
    LIST_INSERT_HEAD(&resource->waiter->resources, resource, in_job);
    unlock_resources();
}

/* Zero stops the timer. Any setting clears an expiry that was not read. */
static void set_timer(const struct waiter *waiter, long nanoseconds)
{
    const struct itimerspec time = {.it_value.tv_nsec = nanoseconds};
    (void)timerfd_settime(waiter->timer_fd, 0, &time, NULL);
}

static void wake(void *waiter)
{
    set_timer(waiter, 1);
}

/* The timer is set before each step, or that could undo a wake-up from another thread. */
static void await(struct waiter *waiter, struct provider_key *key, struct combiner_call *call)
{
    key_retain(key); /* a host that gives up on the job may free its key before clean_up runs */
    for (bool is_paused = true; is_paused;) {
        set_timer(waiter, OWN_STEP_PERIOD_NS);
        waiter->paused = call;
        waiter->key = key;
        is_paused = !combiner_step(call) && ASYNC_pause_job();
        waiter->paused = NULL;
    }
    combiner_wait(call);
    set_timer(waiter, 0);
    key_release(key);
}

static void await_hosted(struct combiner_call *call)
{
    while (!combiner_step(call) && ASYNC_pause_job())
        continue;
    combiner_wait(call);
}

bool async_perform(struct provider_key *key, const struct request *request, struct buffer *result,
                   struct error *err)
{
    struct job job = current_job();
    struct combiner_waiter waiter;
    if (job.hosted != NULL)
        waiter =
            (struct combiner_waiter){job.hosted->host->wake, job.hosted->job, job.hosted->host, -1};
    else if (job.waiter != NULL)
        waiter = (struct combiner_waiter){wake, job.waiter, NULL, job.waiter->epoll_fd};
    else
        return combiner_perform(key->combiner, request, result, err);

    struct combiner_call *call = combiner_begin(key->combiner, request, &waiter, err);
    if (call == NULL)
        return false;
    if (job.hosted != NULL)
        await_hosted(call);
    else
        await(job.waiter, key, call);
    bool ok = combiner_result(call, result, err);
    combiner_call_free(call);
    return ok;
}
