#include "combiner/driver/lane.h"

#include "combiner/driver/fork_gate.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

static struct poller *poller_of(struct lane *lane)
{
    return &lane->transport.set.poller;
}

static bool is_idle(const struct lane *lane)
{
    const struct link_set *links = &lane->transport.links;
    return links->in_flight_count == 0 && TAILQ_EMPTY(&links->queued) && !lane->is_reading;
}

static void enlist(struct call_list *list, struct combiner_call *call)
{
    call->list = list;
    TAILQ_INSERT_HEAD(list, call, in_list);
}

static void delist(struct combiner_call *call)
{
    if (call->list != NULL)
        TAILQ_REMOVE(call->list, call, in_list);
    call->list = NULL;
}

static void wake_sleeper(struct lane *lane, struct combiner_call *call)
{
    delist(call);
    call->next_to_wake = lane->to_wake;
    lane->to_wake = call;
}

/* If that fails, the call still takes a step whenever its waiter's own timer says so. */
static void set_paused_reader(struct lane *lane, struct combiner_call *call)
{
    struct epoll_event event = {.events = EPOLLIN};
    int fd = poller_of(lane)->fd;
    if (call == lane->paused_reader)
        return;
    if (lane->paused_reader != NULL)
        (void)epoll_ctl(lane->paused_reader->waiter.epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    lane->paused_reader = call;
    if (call != NULL)
        (void)epoll_ctl(call->waiter.epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

/* Its owner may free the call as soon as `is_over` is set, unless it is asleep. */
static void release(struct lane *lane, struct combiner_call *call)
{
    if (call == lane->paused_reader)
        set_paused_reader(lane, NULL);
    if (call == lane->reader && lane->is_reading)
        poller_ring_by(poller_of(lane), 0, 0);
    else if (call == lane->reader)
        lane->reader = NULL;
    if (call->list == &lane->sleeping)
        wake_sleeper(lane, call);
    delist(call);
    call->is_over = true;
}

/* The transport is the lane's first member. */
static void on_ended(void *transport, struct key_operation *op)
{
    struct combiner_call *call = op->owner;
    if (call->waiter.wake != NULL)
        call->waiter.wake(call->waiter.context);
    release(transport, call);
}

static void close_all(struct lane *lane)
{
    if (lane->host != NULL)
        lane->host->unwatch(poller_of(lane)->fd);
    lane->host = NULL;
    transport_reset(&lane->transport);
}

static void end_inherited(struct operation_list *list)
{
    struct key_operation *op = NULL;
    TAILQ_FOREACH (op, list, in_line)
        ((struct combiner_call *)op->owner)->is_over = true;
}

/* This also catches a child made by clone or _Fork, for which no handler ran. */
static void follow_process(struct lane *lane)
{
    pid_t process = getpid();
    if (lane->process == process)
        return;
    end_inherited(&lane->transport.links.in_flight);
    end_inherited(&lane->transport.links.queued);
    transport_reset(&lane->transport);
    lane->process = process;
    lane->reader = lane->paused_reader = NULL;
    lane->is_reading = false;
    lane->host = NULL;
    TAILQ_INIT(&lane->sleeping);
    TAILQ_INIT(&lane->paused);
}

static void lock(struct lane *lane)
{
    (void)pthread_mutex_lock(&lane->lock);
    follow_process(lane);
}

/* Sees to it that someone will read the links, and in time. */
static void arrange_reading(struct lane *lane)
{
    if (is_idle(lane)) {
        if (lane->is_retired)
            close_all(lane);
        return;
    }
    if (lane->reader == NULL && !TAILQ_EMPTY(&lane->sleeping)) {
        lane->reader = TAILQ_FIRST(&lane->sleeping);
        wake_sleeper(lane, lane->reader);
    }
    set_paused_reader(lane, TAILQ_FIRST(&lane->paused));
    if (lane->reader != NULL && !lane->is_reading)
        return;
    millis wake = transport_wake_at(&lane->transport);
    if (!lane->is_reading || wake < lane->reads_until)
        poller_ring_by(poller_of(lane), wake, lane->transport.links.now);
}

/* A thread that was woken under the lock could take the processor from the one that holds it. */
static void unlock(struct lane *lane)
{
    arrange_reading(lane);
    struct combiner_call *call = lane->to_wake;
    lane->to_wake = NULL;
    (void)pthread_mutex_unlock(&lane->lock);
    for (struct combiner_call *next = NULL; call != NULL; call = next) {
        next = call->next_to_wake;
        (void)sem_post(&call->woken);
    }
}

/* While a thread is in poller_wait the events are its own, or it could sleep through its wake-up.
 */
static void take_what_is_ready(struct lane *lane, millis now)
{
    struct poller_events events;
    if (lane->is_reading)
        return;
    poller_wait(poller_of(lane), 0, &events);
    transport_take(&lane->transport, &events, now);
}

static void read_once(struct lane *lane)
{
    millis now = clock_monotonic();
    take_what_is_ready(lane, now);
    transport_settle(&lane->transport, now);
}

static void on_ready(void *argument)
{
    struct lane *lane = argument;
    int host_errno = errno;
    (void)ERR_set_mark();
    fork_gate_enter();
    lock(lane);
    lane->transport.set.period += is_idle(lane);
    if (lane->host != NULL)
        read_once(lane);
    unlock(lane);
    fork_gate_leave();
    (void)ERR_pop_to_mark();
    errno = host_errno;
}

/* While the lane was idle, the host may have closed any descriptor and reused its number. */
static bool make_ready(struct lane *lane, const struct event_host *host, struct error *err)
{
    struct poller *poller = poller_of(lane);
    if (is_idle(lane)) {
        lane->transport.set.period++;
        if (poller->fd >= 0 && !poller_is_intact(poller))
            close_all(lane);
    }
    if (poller->fd < 0 && !poller_open(poller, err))
        return false;
    if (host == NULL || lane->host != NULL)
        return true;
    lane->host = host->watch(poller->fd, on_ready, lane) ? host : NULL;
    return lane->host != NULL || FAIL(err, ERROR_INTERNAL, "the program cannot watch the links");
}

/* A thread that is back here was taken out of its wait by a signal handler's longjmp. */
static void forget_lost_reader(struct lane *lane)
{
    if (!lane->is_reading || !pthread_equal(lane->reading_thread, pthread_self()))
        return;
    lane->is_reading = false;
    lane->reader = NULL;
}

bool lane_submit(struct lane *lane, struct combiner_call *call, enum lane_demand demand)
{
    struct link_set *links = &lane->transport.links;
    bool is_paused = call->waiter.wake != NULL;
    if (demand == LANE_UNLOCKED ? pthread_mutex_trylock(&lane->lock) != 0
                                : pthread_mutex_lock(&lane->lock) != 0)
        return false;
    follow_process(lane);
    if (demand != LANE_ANY && !is_paused && links->in_flight_count >= links->window) {
        (void)pthread_mutex_unlock(&lane->lock);
        return false;
    }
    forget_lost_reader(lane);
    call->lane = lane;
    call->op->owner = call;
    call->op->is_paused = is_paused;
    call->is_over = call->op->is_over = !make_ready(lane, call->waiter.host, &call->op->err);
    if (!call->is_over) {
        millis now = clock_monotonic();
        /* An operation may fail without waiting, so it must first hear of nodes that are back. */
        if (link_set_expects_news(links, now))
            take_what_is_ready(lane, now);
        if (is_paused && call->waiter.host == NULL)
            enlist(&lane->paused, call);
        if (!is_paused && lane->reader == NULL)
            lane->reader = call;
        core_submit(links, call->op, now);
        transport_settle(&lane->transport, now);
    }
    unlock(lane);
    return true;
}

void lane_step(struct combiner_call *call)
{
    struct lane *lane = call->lane;
    lock(lane);
    if (!call->is_over && call->waiter.host == NULL)
        read_once(lane);
    unlock(lane);
}

static void read_for_all(struct lane *lane, struct combiner_call *call)
{
    struct poller_events events;
    millis until = lane->reads_until = transport_wake_at(&lane->transport);
    lane->reader = call;
    lane->is_reading = true;
    lane->reading_thread = pthread_self();
    unlock(lane);
    fork_gate_pause();
    poller_wait(poller_of(lane), until - clock_monotonic(), &events);
    fork_gate_resume();
    lock(lane);
    lane->is_reading = false;
    if (call->is_over)
        lane->reader = NULL;
    millis now = clock_monotonic();
    transport_take(&lane->transport, &events, now);
    transport_settle(&lane->transport, now);
}

/* Returns with the lane locked, unless the call is over. */
static bool sleep_until_needed(struct lane *lane, struct combiner_call *call)
{
    enlist(&lane->sleeping, call);
    unlock(lane);
    fork_gate_pause();
    while (sem_wait(&call->woken) != 0 && errno == EINTR)
        continue;
    fork_gate_resume();
    if (call->is_over)
        return false;
    lock(lane);
    return true;
}

void lane_wait(struct combiner_call *call)
{
    struct lane *lane = call->lane;
    lock(lane);
    delist(call);
    while (!call->is_over) {
        if (lane->reader == NULL || lane->reader == call)
            read_for_all(lane, call);
        else if (!sleep_until_needed(lane, call))
            return;
    }
    unlock(lane);
}

void lane_cancel(struct combiner_call *call)
{
    struct lane *lane = call->lane;
    lock(lane);
    if (!call->is_over) {
        core_cancel(call->op);
        release(lane, call);
        transport_settle(&lane->transport, clock_monotonic());
    }
    unlock(lane);
}

struct lane *lane_new(struct node_health *health, const struct combiner_options *options)
{
    struct lane *lane = calloc(1, sizeof(*lane));
    if (lane == NULL)
        return NULL;
    transport_init(&lane->transport, health, options);
    lane->transport.links.network.ended = on_ended;
    lane->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return lane;
}

void lane_retire(struct lane *lane)
{
    lock(lane);
    lane->is_retired = true;
    unlock(lane);
}

void lane_free(struct lane *lane)
{
    if (lane == NULL)
        return;
    follow_process(lane);
    close_all(lane);
    (void)pthread_mutex_destroy(&lane->lock);
    free(lane);
}

void lane_disown(struct lane *lane)
{
    transport_disown(&lane->transport);
    lane->process = 0;
}
