#include "aux-daemon/net/fair_queue.h"

#include <stdlib.h>

#define PACE_PERIOD 100
/* With as few quick tasks out as slow ones, the threads would mostly wait for each other. */
#define QUICK_PER_SLOW 32

/* One peer's waiting tasks. It exists only while there are some. */
struct line {
    struct id peer;
    TAILQ_ENTRY(line) in_turn;
    struct task_list tasks;
    unsigned count;
    size_t bytes;
};

void fair_queue_init(struct fair_queue *queue, struct queue *target, unsigned depth)
{
    *queue =
        (struct fair_queue){.target = target, .depth = depth, .room = (int)depth * QUICK_PER_SLOW};
    TAILQ_INIT(&queue->turns);
}

static int weight(const struct task *task)
{
    return task->is_quick ? 1 : QUICK_PER_SLOW;
}

static void hand_on(struct fair_queue *queue, struct task *task)
{
    queue->room -= weight(task);
    queue->handed_on++;
    task->came_through = queue;
    queue_push(queue->target, task);
}

bool fair_queue_push(struct fair_queue *queue, const struct id *peer, struct task *task)
{
    if (queue->room > 0) {
        hand_on(queue, task);
        return true;
    }
    struct line *line = table_find_or_add(&queue->lines, peer, sizeof(*line));
    if (line == NULL || line->count >= QUEUED_PER_PEER_MAX ||
        line->bytes >= QUEUED_BYTES_PER_PEER_MAX)
        return false;
    if (line->count == 0) {
        STAILQ_INIT(&line->tasks);
        TAILQ_INSERT_TAIL(&queue->turns, line, in_turn);
    }
    STAILQ_INSERT_TAIL(&line->tasks, task, in_queue);
    line->count++;
    line->bytes += task->bytes.len;
    if (queue->waiting++ == 0) {
        queue->counted_since = clock_monotonic();
        queue->counted = 0;
        queue->millis_per_task = 0;
    }
    return true;
}

/* Each other peer gets a turn for each of this one's, so the longest lines wait longest. */
millis fair_queue_expected_wait(const struct fair_queue *queue, const struct id *peer)
{
    const struct line *line = table_find(&queue->lines, peer);
    size_t turns = line != NULL ? line->count * queue->lines.count : 0;
    return (millis)((double)(turns < queue->waiting ? turns : queue->waiting) *
                    queue->millis_per_task);
}

/* The estimate at most doubles in a period, since the process may only have been paused. */
static void note_pace(struct fair_queue *queue)
{
    millis now = clock_monotonic();
    queue->counted++;
    if (now - queue->counted_since < PACE_PERIOD || queue->counted < queue->depth)
        return;
    double pace = (double)(now - queue->counted_since) / queue->counted;
    double before = queue->millis_per_task;
    queue->millis_per_task = before > 0 && pace > 2 * before ? 2 * before : pace;
    queue->counted_since = now;
    queue->counted = 0;
}

static void close_if_empty(struct fair_queue *queue, struct line *line)
{
    if (line->count > 0)
        return;
    TAILQ_REMOVE(&queue->turns, line, in_turn);
    table_remove(&queue->lines, &line->peer);
    free(line);
}

static void give_turn(struct fair_queue *queue, struct line *line)
{
    note_pace(queue);
    line->count--;
    line->bytes -= STAILQ_FIRST(&line->tasks)->bytes.len;
    queue->waiting--;
    hand_on(queue, task_list_pop(&line->tasks));
    TAILQ_REMOVE(&queue->turns, line, in_turn);
    TAILQ_INSERT_TAIL(&queue->turns, line, in_turn);
    close_if_empty(queue, line);
}

void fair_queue_done(struct task *task)
{
    struct fair_queue *queue = task->came_through;
    if (queue == NULL)
        return;
    task->came_through = NULL;
    queue->room += weight(task);
    queue->handed_on--;
    while (queue->room > 0 && !TAILQ_EMPTY(&queue->turns))
        give_turn(queue, TAILQ_FIRST(&queue->turns));
}

void fair_queue_cancel(struct fair_queue *queue, link_id link)
{
    for (struct line *line = TAILQ_FIRST(&queue->turns), *next = NULL; line != NULL; line = next) {
        next = TAILQ_NEXT(line, in_turn);
        const struct task *task = NULL;
        STAILQ_FOREACH (task, &line->tasks, in_queue)
            line->bytes -= task->link == link ? task->bytes.len : 0;
        unsigned dropped = task_list_drop(&line->tasks, link);
        line->count -= dropped;
        queue->waiting -= dropped;
        close_if_empty(queue, line);
    }
}

size_t fair_queue_length(const struct fair_queue *queue)
{
    return queue->waiting + queue->handed_on;
}

void fair_queue_destroy(struct fair_queue *queue)
{
    fair_queue_cancel(queue, 0);
    table_free(&queue->lines);
}
