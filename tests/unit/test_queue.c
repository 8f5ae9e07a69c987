#include "aux-daemon/net/fair_queue.h"
#include "aux-daemon/threads/task_queue.h"
#include "support/unit.h"

#include <unistd.h>

TEST(cancelling_takes_only_that_link_and_keeps_the_order)
{
    static const link_id pushed[] = {7, 1, 7, 2, 7};
    struct queue queue;
    struct task_list left;
    queue_init(&queue, -1);
    for (size_t i = 0; i < COUNT_OF(pushed); i++)
        queue_push(&queue, task_new(TASK_MESSAGE, pushed[i]));
    queue_cancel(&queue, 7);
    queue_push(&queue, task_new(TASK_MESSAGE, 3));

    link_id last = 0;
    assert_true(queue_drain(&queue, &left, 0));
    for (struct task *task = NULL; (task = task_list_pop(&left)) != NULL; task_free(task))
        assert_int_equal(task->link, ++last);
    assert_int_equal(last, 3);
    queue_destroy(&queue);
}

static bool push_large(struct fair_queue *fair, uint8_t peer, link_id link)
{
    const struct id pin = id_of(peer);
    struct task *task = task_new(TASK_MESSAGE, link);
    assert_non_null(buffer_extend(&task->bytes, QUEUED_BYTES_PER_PEER_MAX / 2));
    if (fair_queue_push(fair, &pin, task))
        return true;
    task_free(task);
    return false;
}

TEST(a_peer_may_have_only_so_many_bytes_waiting)
{
    struct queue target;
    struct fair_queue fair;
    queue_init(&target, -1);
    fair_queue_init(&fair, &target, 0);
    assert_true(push_large(&fair, 1, 10) && push_large(&fair, 1, 11));
    assert_false(push_large(&fair, 1, 12));
    assert_true(push_large(&fair, 2, 20));
    fair_queue_cancel(&fair, 10);
    assert_true(push_large(&fair, 1, 12));
    fair_queue_destroy(&fair);
    queue_destroy(&target);
}

struct workers {
    struct queue tasks;
    struct queue results;
    struct queue_server server;
};

static void start(struct workers *workers, struct batch_size lanes)
{
    queue_init(&workers->tasks, -1);
    queue_init(&workers->results, -1);
    workers->tasks.lanes = lanes;
    workers->server = (struct queue_server){&workers->tasks, &workers->results, false};
}

static void stop(struct workers *workers)
{
    queue_destroy(&workers->tasks);
    queue_destroy(&workers->results);
}

static void push(struct workers *workers, unsigned count, bool is_quick)
{
    for (unsigned i = 0; i < count; i++) {
        struct task *task = task_new(TASK_MESSAGE, 1);
        task->is_quick = is_quick;
        queue_push(&workers->tasks, task);
    }
}

static unsigned take(struct workers *workers)
{
    struct task_list batch;
    return queue_pop_batch(&workers->server, &batch, 8) ? task_list_drop(&batch, 0) : 0;
}

TEST(a_batch_fills_the_lanes_if_that_is_cheaper_and_no_thread_is_idle_for_it)
{
    static const struct {
        struct batch_size lanes;
        unsigned waiting, idle;
        bool is_quick;
        unsigned taken;
    } cases[] = {
        {{5, 8}, 1, 0, false, 1},  {{5, 8}, 4, 0, false, 1}, {{5, 8}, 5, 0, false, 5},
        {{5, 8}, 20, 0, false, 8}, {{5, 8}, 8, 3, false, 8}, {{5, 8}, 8, 4, false, 1},
        {{5, 8}, 3, 0, true, 3},   {{4, 4}, 3, 0, false, 1}, {{4, 4}, 20, 0, false, 4},
        {{0, 0}, 2, 0, false, 1},  {{0, 0}, 4, 1, false, 3}, {{0, 0}, 20, 0, false, 4},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct workers workers;
        start(&workers, cases[i].lanes);
        push(&workers, cases[i].waiting, cases[i].is_quick);
        workers.tasks.idle = cases[i].idle;
        assert_int_equal(take(&workers), cases[i].taken);
        stop(&workers);
    }
}

TEST(a_lone_task_waits_no_longer_than_the_gathering)
{
    struct workers workers;
    const millis until = clock_monotonic() + 20;
    start(&workers, (struct batch_size){5, 8});
    queue_gather(&workers.tasks, until);
    push(&workers, 1, false);
    assert_int_equal(take(&workers), 1);
    assert_true(clock_monotonic() >= until);
    stop(&workers);
}

static void *take_in_thread(void *workers)
{
    static unsigned taken;
    taken = take(workers);
    return &taken;
}

static bool is_gathering(struct queue *queue)
{
    (void)pthread_mutex_lock(&queue->lock);
    bool gathers = queue->gathering > 0;
    (void)pthread_mutex_unlock(&queue->lock);
    return gathers;
}

/* Five tasks would be a batch, but the gathering never runs out. */
static unsigned taken_after(unsigned further, bool is_quick)
{
    struct workers workers;
    pthread_t thread;
    void *taken = NULL;
    start(&workers, (struct batch_size){5, 8});
    queue_gather(&workers.tasks, clock_monotonic() + 3600000);
    push(&workers, 5, false);
    assert_int_equal(pthread_create(&thread, NULL, take_in_thread, &workers), 0);
    while (!is_gathering(&workers.tasks))
        (void)usleep(100);
    push(&workers, further, is_quick);
    if (further == 0)
        queue_close(&workers.tasks);
    assert_int_equal(pthread_join(thread, &taken), 0);
    stop(&workers);
    return *(unsigned *)taken;
}

TEST(gathering_ends_with_a_full_batch_a_quick_task_or_the_queue)
{
    assert_int_equal(taken_after(3, false), 8);
    assert_int_equal(taken_after(1, true), 6);
    assert_int_equal(taken_after(0, false), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_peer_may_have_only_so_many_bytes_waiting),
        cmocka_unit_test(cancelling_takes_only_that_link_and_keeps_the_order),
        cmocka_unit_test(a_batch_fills_the_lanes_if_that_is_cheaper_and_no_thread_is_idle_for_it),
        cmocka_unit_test(a_lone_task_waits_no_longer_than_the_gathering),
        cmocka_unit_test(gathering_ends_with_a_full_batch_a_quick_task_or_the_queue),
    };
    return RUN_TESTS(tests);
}
