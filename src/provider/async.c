#include "provider/async.h"

#include "provider/job_resource.h"

#include <openssl/async.h>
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
    const ASYNC_JOB *job;     /* likewise */
    bool is_registered;       /* in a wait context, which then owns it */
};

/* Only its address matters. */
static const char waiter_key;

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
    (void)key;
    (void)fd;
    if (waiter->paused != NULL) {
        struct host_call host;
        call_begin(&host, waiter->key->provider);
        combiner_call_free(waiter->paused);
        (void)call_end(&host, true);
        job_resources_empty(waiter->job, context);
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
        epoll_ctl(waiter->epoll_fd, EPOLL_CTL_ADD, waiter->timer_fd, &event) == 0)
        return waiter;
    waiter_free(waiter);
    return NULL;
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

/* HAProxy crashes if a wait context gets a descriptor and the job then does not pause. */
static bool pause_job(struct waiter *waiter, struct combiner_call *call)
{
    ASYNC_JOB *job = ASYNC_get_current_job();
    waiter->is_registered =
        waiter->is_registered || ASYNC_WAIT_CTX_set_wait_fd(ASYNC_get_wait_ctx(job), &waiter_key,
                                                            waiter->epoll_fd, waiter, clean_up);
    waiter->job = job;
    waiter->paused = call;
    bool was_paused = waiter->is_registered && ASYNC_pause_job();
    waiter->paused = NULL;
    return was_paused;
}

static bool conclude(struct combiner_call *call, struct buffer *result, struct error *err)
{
    combiner_wait(call);
    bool ok = combiner_result(call, result, err);
    combiner_call_free(call);
    return ok;
}

/* The timer is set before each step, or that could undo a wake-up from another thread. */
static bool perform_in_job(struct waiter *waiter, struct provider_key *key,
                           const struct request *request, struct buffer *result, struct error *err)
{
    const struct combiner_waiter how = {wake, waiter, NULL, waiter->epoll_fd};
    struct combiner_call *call = combiner_begin(key->combiner, request, &how, err);
    waiter->key = key_retain(key); /* a host that gives up on the job may free its key first */
    do
        set_timer(waiter, OWN_STEP_PERIOD_NS);
    while (call != NULL && !combiner_step(call) && pause_job(waiter, call));
    bool ok = call != NULL && conclude(call, result, err);
    set_timer(waiter, 0);
    key_release(key);
    if (!waiter->is_registered)
        waiter_free(waiter);
    return ok;
}

static bool perform_hosted(const struct hosted_job *hosted, struct provider_key *key,
                           const struct request *request, struct buffer *result, struct error *err)
{
    const struct combiner_waiter how = {hosted->host->wake, hosted->job, hosted->host, -1};
    struct combiner_call *call = combiner_begin(key->combiner, request, &how, err);
    while (call != NULL && !combiner_step(call) && ASYNC_pause_job())
        continue;
    return call != NULL && conclude(call, result, err);
}

bool async_perform(struct provider_key *key, const struct request *request, struct buffer *result,
                   struct error *err)
{
    OSSL_ASYNC_FD unused = -1;
    void *hosted = NULL;
    ASYNC_JOB *job = ASYNC_get_current_job();
    ASYNC_WAIT_CTX *context = job != NULL ? ASYNC_get_wait_ctx(job) : NULL;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the key is only compared */
    if (context != NULL && ASYNC_WAIT_CTX_get_fd(context, HOSTED_JOB_KEY, &unused, &hosted))
        return perform_hosted(hosted, key, request, result, err);
    struct waiter *waiter =
        context != NULL && lost_jobs < lost_jobs_max ? waiter_of(context) : NULL;
    bool ok = waiter != NULL ? perform_in_job(waiter, key, request, result, err)
                             : combiner_perform(key->combiner, request, result, err);
    if (context != NULL)
        job_resources_forget(job, context);
    return ok;
}
