#include "combiner/driver/poller.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define NANOSECONDS 1000000000
#define YEAR 31536000

/*
 * All epoll and timer descriptors share one inode, so fstat cannot tell them apart. The timer never
 * needs to repeat, which leaves its period free to hold a mark: over a year, and unique to it.
 */
static struct timespec mark_of(const struct poller *poller)
{
    uint64_t address = (uintptr_t)poller;
    return (struct timespec){(time_t)(YEAR + address / NANOSECONDS % YEAR),
                             (long)(address % NANOSECONDS)};
}

/* Zero stops it. Either way it forgets that it has rung. */
static bool set_timer(const struct poller *poller, struct timespec delay)
{
    const struct itimerspec setting = {.it_interval = mark_of(poller), .it_value = delay};
    return timerfd_settime(poller->timer, 0, &setting, NULL) == 0;
}

static bool owns_timer(const struct poller *poller)
{
    struct itimerspec setting;
    struct timespec mark = mark_of(poller);
    return poller->timer >= 0 && timerfd_gettime(poller->timer, &setting) == 0 &&
           setting.it_interval.tv_sec == mark.tv_sec && setting.it_interval.tv_nsec == mark.tv_nsec;
}

bool poller_watch(const struct poller *poller, int fd, short events, uint64_t id, bool is_new)
{
    struct epoll_event event = {.events = ((events & POLLIN) != 0 ? EPOLLIN : 0U) |
                                          ((events & POLLOUT) != 0 ? EPOLLOUT : 0U),
                                .data.u64 = id};
    return epoll_ctl(poller->fd, is_new ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, &event) == 0;
}

void poller_forget(const struct poller *poller, int fd)
{
    if (poller->fd >= 0)
        (void)epoll_ctl(poller->fd, EPOLL_CTL_DEL, fd, NULL);
}

/* No other epoll descriptor watches this timer, so in any other the change fails. */
bool poller_is_intact(const struct poller *poller)
{
    return owns_timer(poller) && poller_watch(poller, poller->timer, POLLIN, 0, false);
}

bool poller_open(struct poller *poller, struct error *err)
{
    char text[128];
    *poller = POLLER_CLOSED;
    poller->fd = epoll_create1(EPOLL_CLOEXEC);
    poller->timer = poller->fd >= 0 ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC) : -1;
    if (poller->timer >= 0 && set_timer(poller, (struct timespec){0}) &&
        poller_watch(poller, poller->timer, POLLIN, 0, true))
        return true;
    error_set(err, ERROR_UNREACHABLE, "cannot wait for the nodes: %s",
              strerror_r(errno, text, sizeof(text)));
    if (poller->timer >= 0)
        (void)close(poller->timer);
    if (poller->fd >= 0)
        (void)close(poller->fd);
    *poller = POLLER_CLOSED;
    return false;
}

/* Without its timer the epoll descriptor cannot be told from the host's, so it is left open. */
void poller_close(struct poller *poller)
{
    if (poller_is_intact(poller))
        (void)close(poller->fd);
    if (owns_timer(poller))
        (void)close(poller->timer);
    *poller = POLLER_CLOSED;
}

void poller_ring_by(struct poller *poller, millis time, millis now)
{
    millis delay = latest(time - now, 0);
    if (time < poller->rings_at &&
        set_timer(poller, (struct timespec){delay / 1000, (long)(delay % 1000 * 1000000 + 1)}))
        poller->rings_at = time;
}

void poller_silence(struct poller *poller)
{
    (void)set_timer(poller, (struct timespec){0});
    poller->rings_at = NEVER;
}

void poller_wait(const struct poller *poller, millis duration, struct poller_events *events)
{
    struct epoll_event ready[POLLER_EVENTS_MAX];
    int count = epoll_wait(poller->fd, ready, POLLER_EVENTS_MAX,
                           (int)earliest(latest(duration, 0), INT_MAX));
    for (events->count = 0; (int)events->count < count; events->count++)
        events->id[events->count] = ready[events->count].data.u64;
}
