#include "aux-daemon/threads/task_queue.h"

#include "aux-daemon/log.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#define PLAIN_BATCH_MAX 4

struct task *task_new(enum task_kind kind, link_id link)
{
    struct task *task = calloc(1, sizeof(*task));
    if (task == NULL) {
        log_line(LOG_LEVEL_WARNING, "out of memory; stopping");
        _exit(EXIT_FAILURE);
    }
    task->kind = kind;
    task->link = link;
    return task;
}

void task_free(struct task *task)
{
    buffer_free(&task->bytes);
    free(task);
}

struct task *task_list_pop(struct task_list *list)
{
    struct task *task = STAILQ_FIRST(list);
    if (task != NULL)
        STAILQ_REMOVE_HEAD(list, in_queue);
    return task;
}

unsigned task_list_drop(struct task_list *list, link_id link)
{
    struct task_list all = STAILQ_HEAD_INITIALIZER(all);
    unsigned dropped = 0;
    STAILQ_CONCAT(&all, list);
    for (struct task *task = NULL; (task = task_list_pop(&all)) != NULL;) {
        if (link == 0 || task->link == link) {
            task_free(task);
            dropped++;
        } else {
            STAILQ_INSERT_TAIL(list, task, in_queue);
        }
    }
    return dropped;
}

void queue_init(struct queue *queue, int signal_fd)
{
    *queue = (struct queue){.lock = PTHREAD_MUTEX_INITIALIZER, .signal_fd = signal_fd};
    STAILQ_INIT(&queue->tasks);
    pthread_condattr_t attributes;
    (void)pthread_condattr_init(&attributes);
    (void)pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    (void)pthread_cond_init(&queue->filled, &attributes);
    (void)pthread_condattr_destroy(&attributes);
}

void queue_add_all(struct queue *queue, struct task_list *tasks)
{
    (void)pthread_mutex_lock(&queue->lock);
    queue->owes_signal |= STAILQ_EMPTY(&queue->tasks);
    STAILQ_CONCAT(&queue->tasks, tasks);
    (void)pthread_mutex_unlock(&queue->lock);
}

void queue_add(struct queue *queue, struct task *task)
{
    struct task_list one = STAILQ_HEAD_INITIALIZER(one);
    STAILQ_INSERT_TAIL(&one, task, in_queue);
    queue_add_all(queue, &one);
}

/* Whether the waiting tasks are all slow, and too few to fill the lanes. */
static bool may_gather(const struct queue *queue)
{
    unsigned count = 0;
    const struct task *task = NULL;
    STAILQ_FOREACH (task, &queue->tasks, in_queue) {
        if (task->is_quick || ++count >= queue->lanes.most)
            return false;
    }
    return true;
}

/* One thread reads an eventfd's whole queue, so only the first task needs a signal. */
static void unlock_and_signal(struct queue *queue)
{
    bool has_fd = queue->signal_fd >= 0;
    bool is_due =
        !STAILQ_EMPTY(&queue->tasks) && (queue->gathering == 0 || !may_gather(queue)) &&
        (has_fd ? queue->owes_signal : queue->idle > 0 && queue->woken + queue->attentive == 0);
    queue->owes_signal = false;
    queue->woken += is_due && !has_fd;
    (void)pthread_mutex_unlock(&queue->lock);
    if (is_due && has_fd)
        (void)eventfd_write(queue->signal_fd, 1);
    else if (is_due)
        (void)pthread_cond_signal(&queue->filled);
}

void queue_signal(struct queue *queue)
{
    (void)pthread_mutex_lock(&queue->lock);
    unlock_and_signal(queue);
}

void queue_push(struct queue *queue, struct task *task)
{
    queue_add(queue, task);
    queue_signal(queue);
}

/* False if the time came first. Whichever thread wakes looks at the queue, so it ends the signal.
 */
static bool await_signal(struct queue *queue, const struct timespec *until)
{
    queue->idle++;
    int status = until != NULL ? pthread_cond_timedwait(&queue->filled, &queue->lock, until)
                               : pthread_cond_wait(&queue->filled, &queue->lock);
    queue->idle--;
    queue->woken = 0;
    return status == 0;
}

static struct timespec timespec_of(millis time)
{
    return (struct timespec){.tv_sec = time / 1000, .tv_nsec = time % 1000 * 1000000};
}

static void await_tasks(struct queue *queue)
{
    while (!queue->closed) {
        if (queue->gathers_until != 0 && clock_monotonic() >= queue->gathers_until)
            queue->gathers_until = 0;
        const bool gathers = queue->gathers_until != 0 && may_gather(queue);
        if (!gathers && !STAILQ_EMPTY(&queue->tasks))
            return;
        const struct timespec until = timespec_of(queue->gathers_until);
        queue->gathering += gathers;
        (void)await_signal(queue, gathers ? &until : NULL);
        queue->gathering -= gathers;
    }
}

static unsigned count_up_to(const struct task_list *tasks, unsigned most)
{
    unsigned count = 0;
    for (const struct task *task = STAILQ_FIRST(tasks); task != NULL && count < most; count++)
        task = STAILQ_NEXT(task, in_queue);
    return count;
}

/* Tasks that are computed one by one gain little from a batch, which delays the first of them. */
static unsigned batch_length(const struct queue *queue)
{
    const unsigned waiting = count_up_to(&queue->tasks, queue->idle + MODEXP_LANES_MAX);
    const unsigned spare = waiting > queue->idle ? waiting - queue->idle : 0;
    if (queue->lanes.most == 0 || STAILQ_FIRST(&queue->tasks)->is_quick)
        return spare <= 2 ? 1 : spare < PLAIN_BATCH_MAX ? spare : PLAIN_BATCH_MAX;
    if (spare < queue->lanes.fewest && (queue->gathers_until == 0 || waiting < queue->lanes.most))
        return 1;
    return waiting < queue->lanes.most ? waiting : queue->lanes.most;
}

bool queue_pop_batch(struct queue_server *server, struct task_list *into, unsigned most)
{
    struct queue *queue = server->tasks;
    STAILQ_INIT(into);
    (void)pthread_mutex_lock(&queue->lock);
    if (!server->is_attentive || STAILQ_EMPTY(&queue->tasks) || queue->gathers_until != 0) {
        (void)pthread_mutex_unlock(&queue->lock);
        queue_signal(server->results);
        (void)pthread_mutex_lock(&queue->lock);
    }
    queue->attentive -= server->is_attentive;
    await_tasks(queue);
    server->is_attentive = true;
    queue->attentive++;
    bool open = !queue->closed;
    const unsigned length = open ? batch_length(queue) : 0;
    for (unsigned n = 0; n < length && n < most; n++) {
        struct task *task = task_list_pop(&queue->tasks);
        STAILQ_INSERT_TAIL(into, task, in_queue);
    }
    (void)pthread_mutex_unlock(&queue->lock);
    return open;
}

void queue_gather(struct queue *queue, millis until)
{
    (void)pthread_mutex_lock(&queue->lock);
    queue->gathers_until = latest(queue->gathers_until, until);
    (void)pthread_mutex_unlock(&queue->lock);
}

void queue_turn_away(struct queue_server *server)
{
    (void)pthread_mutex_lock(&server->tasks->lock);
    server->tasks->attentive -= server->is_attentive;
    server->is_attentive = false;
    unlock_and_signal(server->tasks);
    queue_signal(server->results);
}

bool queue_drain(struct queue *queue, struct task_list *into, millis until)
{
    const struct timespec time = timespec_of(until);
    STAILQ_INIT(into);
    (void)pthread_mutex_lock(&queue->lock);
    while (STAILQ_EMPTY(&queue->tasks) && !queue->closed && until > 0 && await_signal(queue, &time))
        continue;
    bool open = !queue->closed;
    if (open)
        STAILQ_CONCAT(into, &queue->tasks);
    (void)pthread_mutex_unlock(&queue->lock);
    return open;
}

void queue_cancel(struct queue *queue, link_id link)
{
    (void)pthread_mutex_lock(&queue->lock);
    (void)task_list_drop(&queue->tasks, link);
    (void)pthread_mutex_unlock(&queue->lock);
}

void queue_close(struct queue *queue)
{
    (void)pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    (void)pthread_cond_broadcast(&queue->filled);
    (void)pthread_mutex_unlock(&queue->lock);
}

void queue_destroy(struct queue *queue)
{
    (void)task_list_drop(&queue->tasks, 0);
    (void)pthread_cond_destroy(&queue->filled);
    (void)pthread_mutex_destroy(&queue->lock);
}
