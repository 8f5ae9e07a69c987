#include "aux-daemon/net/fair_queue.h"
#include "aux-daemon/threads/task_queue.h"
#include "support/unit.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_peer_may_have_only_so_many_bytes_waiting),
        cmocka_unit_test(cancelling_takes_only_that_link_and_keeps_the_order),
    };
    return RUN_TESTS(tests);
}
