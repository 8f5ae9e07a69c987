#include "hermes/aux-daemon/queue.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cancelling_takes_only_that_link_and_keeps_the_order),
    };
    return RUN_TESTS(tests);
}
