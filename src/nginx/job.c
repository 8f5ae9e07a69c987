#include "nginx/job.h"

#include "hermes/event_host.h"
#include "nginx/events.h"
#include "nginx/stack.h"

#include <openssl/async.h>

/* More than this would overflow the idle links that such a provider keeps, with four nodes. */
#define TURNS_MAX 16
#define DESCRIPTORS_MAX 4
#define POLL_MS 2
#define SWEEP_MS 1000

/*
 * A job enters its stack once and then serves step after step, pausing in between. That spares each
 * step the system calls of swapcontext, and keeps one wait context in use.
 */
struct job {
    ASYNC_JOB *async;
    ASYNC_WAIT_CTX *wait_context;
    struct stack *stack;
    struct hosted_job hosted;
    ngx_event_t wake_up;
    ngx_queue_t place; /* among the idle jobs, or those that wait for a turn */
    ngx_msec_t idle_since;

    job_step *step; /* NULL once it has returned */
    job_done *done;
    ngx_connection_t *connection;
    ngx_int_t result;

    bool has_turn;
    bool waited_for_turn;
    size_t watched_count;
    OSSL_ASYNC_FD watched[DESCRIPTORS_MAX + 1]; /* with the -1 of `hosted` */
};

static struct job *running;
static size_t busy_count;
static ngx_queue_t idle = {&idle, &idle}; /* the most recently used is first */
static ngx_event_t sweeper;

static bool provider_adds_descriptors;
static size_t turn_count;
static ngx_queue_t waiting_for_turn = {&waiting_for_turn, &waiting_for_turn};

static void wake(void *argument)
{
    struct job *job = argument;
    ngx_post_event((&job->wake_up), &ngx_posted_events);
}

static const struct event_host event_host = {events_watch, events_unwatch, wake};

void job_wait_for_turn(void)
{
    struct job *job = running;
    if (job == NULL || job->has_turn)
        return;
    if (!provider_adds_descriptors || turn_count < TURNS_MAX) {
        turn_count++;
        job->has_turn = true;
        return;
    }
    job->waited_for_turn = true;
    ngx_queue_insert_tail(&waiting_for_turn, &job->place);
    while (!job->has_turn)
        (void)ASYNC_pause_job();
}

static struct job *job_at(ngx_queue_t *place)
{
    return ngx_queue_data(place, struct job, place);
}

static void pass_turn(struct job *job)
{
    if (!job->has_turn)
        return;
    job->has_turn = false;
    if (ngx_queue_empty(&waiting_for_turn)) {
        turn_count--;
        return;
    }
    struct job *next = job_at(ngx_queue_head(&waiting_for_turn));
    ngx_queue_remove(&next->place);
    next->has_turn = true;
    wake(next);
}

static void serve_steps(void *argument)
{
    struct job *job = argument;
    while (job->step != NULL) {
        job->result = job->step(job->connection);
        job->step = NULL;
        (void)ASYNC_pause_job();
    }
}

static int job_main(void *unused)
{
    (void)unused;
    stack_call(running->stack, serve_steps, running);
    return 0;
}

/* Returns true once the job has paused, and false if it has ended or could not start. */
static bool enter(struct job *job)
{
    int unused = 0;
    running = job;
    int status = ASYNC_start_job(&job->async, job->wait_context, &unused, job_main, NULL, 0);
    running = NULL;
    return status == ASYNC_PAUSE;
}

static void job_free(struct job *job)
{
    job->step = NULL;
    if (job->async != NULL)
        (void)enter(job); /* OpenSSL takes a job back only when it ends */
    ASYNC_WAIT_CTX_free(job->wait_context);
    stack_free(job->stack);
    free(job);
}

static void sweep(ngx_event_t *event);

/* A retiring worker exits once all its timers are cancelable, and a connection's may have run out.
 */
static void keep_sweeping(void)
{
    if (sweeper.handler == NULL)
        events_prepare(&sweeper, sweep, NULL);
    sweeper.cancelable = busy_count == 0;
    if (!sweeper.timer_set && (busy_count > 0 || !ngx_queue_empty(&idle)))
        ngx_add_timer(&sweeper, SWEEP_MS);
}

/* Gives back the memory of a burst. */
static void sweep(ngx_event_t *event)
{
    (void)event;
    while (!ngx_queue_empty(&idle)) {
        struct job *oldest = job_at(ngx_queue_last(&idle));
        if (ngx_current_msec - oldest->idle_since < SWEEP_MS)
            break;
        ngx_queue_remove(&oldest->place);
        job_free(oldest);
    }
    keep_sweeping();
}

static void put_back(struct job *job)
{
    /* There may be hundreds of these, and each would keep the provider's descriptors open. */
    if (job->waited_for_turn) {
        job_free(job);
        return;
    }
    job->idle_since = ngx_current_msec;
    ngx_queue_insert_head(&idle, &job->place);
}

static void finish(struct job *job)
{
    job_done *done = job->done;
    ngx_connection_t *connection = job->connection;
    ngx_int_t result = job->result;
    if (job->wake_up.posted) {
        ngx_delete_posted_event((&job->wake_up));
    }
    pass_turn(job);
    put_back(job);
    busy_count--;
    keep_sweeping();
    done(connection, result);
}

/* A provider that knows `hosted` adds none. Returns false if one is left unwatched. */
static bool watch_descriptors(struct job *job)
{
    size_t count = 0;
    if (!ASYNC_WAIT_CTX_get_all_fds(job->wait_context, NULL, &count) ||
        count > DESCRIPTORS_MAX + 1 ||
        !ASYNC_WAIT_CTX_get_all_fds(job->wait_context, job->watched, &count))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (job->watched[i] < 0)
            continue;
        provider_adds_descriptors |= job->has_turn;
        if (!events_watch(job->watched[i], wake, job))
            return false;
        job->watched_count = i + 1;
    }
    return true;
}

static void after_pause(struct job *job)
{
    if (job->step == NULL) {
        finish(job);
        return;
    }
    ERR_clear_error(); /* all connections share the thread's error queue */
    if (!watch_descriptors(job))
        ngx_add_timer(&job->wake_up, POLL_MS);
    keep_sweeping();
}

static void resume(ngx_event_t *event)
{
    struct job *job = event->data;
    if (job->step == NULL)
        return;
    if (event->timer_set)
        ngx_del_timer(event);
    while (job->watched_count > 0)
        events_unwatch(job->watched[--job->watched_count]);
    ERR_clear_error(); /* SSL_get_error would take what another connection left for a failure */
    (void)enter(job);
    after_pause(job);
}

static struct job *job_new(void)
{
    struct job *job = calloc(1, sizeof(*job));
    if (job == NULL)
        return NULL;
    events_prepare(&job->wake_up, resume, job);
    job->hosted = (struct hosted_job){&event_host, job};
    job->stack = stack_new();
    job->wait_context = ASYNC_WAIT_CTX_new();
    if (job->stack != NULL && job->wait_context != NULL &&
        ASYNC_WAIT_CTX_set_wait_fd(job->wait_context, HOSTED_JOB_KEY, -1, &job->hosted, NULL))
        return job;
    job_free(job);
    return NULL;
}

static struct job *take(void)
{
    if (ngx_queue_empty(&idle))
        return job_new();
    struct job *job = job_at(ngx_queue_head(&idle));
    ngx_queue_remove(&job->place);
    return job;
}

bool job_run(ngx_connection_t *connection, job_step *step, job_done *done)
{
    struct job *job = take();
    if (job == NULL)
        return false;
    job->step = step;
    job->done = done;
    job->connection = connection;
    if (!enter(job)) {
        job_free(job);
        return false;
    }
    busy_count++;
    after_pause(job);
    return true;
}
