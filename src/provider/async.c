#include "provider/async.h"

#include <openssl/async.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

/*
 * The host watches one epoll descriptor for as long as its wait context lives. Giving it the nodes'
 * sockets instead, and closing one inside the job, crashes HAProxy.
 */
struct waiter {
    int epoll_fd;
    int timer_fd;
    struct combiner_call *paused;
    struct provider_key *key; /* of that call */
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
    (void)context;
    (void)key;
    (void)fd;
    if (waiter->paused != NULL) {
        combiner_call_free(waiter->paused);
        key_release(waiter->key);
        atomic_fetch_add(&lost_jobs, 1);
    }
    waiter_free(waiter);
}

static bool watch(const struct waiter *waiter, int fd, short events)
{
    struct epoll_event event = {.events = ((events & POLLIN) != 0 ? EPOLLIN : 0U) |
                                          ((events & POLLOUT) != 0 ? EPOLLOUT : 0U)};
    return epoll_ctl(waiter->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static struct waiter *waiter_of(ASYNC_WAIT_CTX *context)
{
    OSSL_ASYNC_FD fd = -1;
    void *known = NULL;
    if (ASYNC_WAIT_CTX_get_fd(context, &waiter_key, &fd, &known))
        return known;
    struct waiter *waiter = calloc(1, sizeof(*waiter));
    if (waiter == NULL)
        return NULL;
    waiter->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    waiter->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (waiter->epoll_fd >= 0 && waiter->timer_fd >= 0 && watch(waiter, waiter->timer_fd, POLLIN) &&
        ASYNC_WAIT_CTX_set_wait_fd(context, &waiter_key, waiter->epoll_fd, waiter, clean_up))
        return waiter;
    waiter_free(waiter);
    return NULL;
}

/* Zero stops the timer, and clears an expiry that was not read. */
static bool set_timer(const struct waiter *waiter, int ms)
{
    const struct itimerspec time = {.it_value = {ms / 1000, ms % 1000 * 1000000L}};
    return timerfd_settime(waiter->timer_fd, 0, &time, NULL) == 0;
}

/* Returns true if the job was paused, and has been resumed. */
static bool pause_job(struct provider_key *key, struct combiner_call *call,
                      const struct poll_set *set)
{
    bool may_pause = set->timeout_ms > 0 && atomic_load(&lost_jobs) < atomic_load(&lost_jobs_max);
    ASYNC_JOB *job = may_pause ? ASYNC_get_current_job() : NULL;
    ASYNC_WAIT_CTX *context = job != NULL ? ASYNC_get_wait_ctx(job) : NULL;
    struct waiter *waiter = context != NULL ? waiter_of(context) : NULL;
    if (waiter == NULL)
        return false;

    bool paused = set_timer(waiter, set->timeout_ms);
    for (nfds_t i = 0; paused && i < set->count; i++)
        paused = watch(waiter, set->fds[i].fd, set->fds[i].events);
    waiter->paused = call;
    waiter->key = key;
    paused = paused && ASYNC_pause_job();
    waiter->paused = NULL;
    for (nfds_t i = 0; i < set->count; i++)
        (void)epoll_ctl(waiter->epoll_fd, EPOLL_CTL_DEL, set->fds[i].fd, NULL);
    (void)set_timer(waiter, 0);
    return paused;
}

bool async_perform(struct provider_key *key, const struct request *request, struct buffer *result,
                   struct error *err)
{
    struct combiner_call *call = combiner_begin(key->combiner, request, err);
    if (call == NULL)
        return false;
    key_retain(key); /* a host that gives up on the job may free its key before clean_up runs */
    for (struct poll_set *set = NULL; (set = combiner_step(call)) != NULL;)
        (void)poll(set->fds, set->count, pause_job(key, call, set) ? 0 : set->timeout_ms);
    bool ok = combiner_result(call, result, err);
    combiner_call_free(call);
    key_release(key);
    return ok;
}
