/* Which requests an overloaded node refuses on arrival. The test is the clock and the worker. */
#include "support/unit.h"

#include "aux-daemon/net/dispatch.h"

#define PACE 10

static const struct id busy_peer = {{1}};
static const struct id quiet_peer = {{2}};

static struct threads threads;
static struct dispatch dispatch;
static millis now = 1;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
millis __wrap_clock_monotonic(void);
struct keyring *__wrap_node_keyring(struct node *node);

millis __wrap_clock_monotonic(void)
{
    return now;
}

struct keyring *__wrap_node_keyring(struct node *node)
{
    static struct keyring empty;
    (void)node;
    return &empty;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static bool is_taken(const struct id *peer, bool speaks_v2)
{
    struct message reply;
    struct error err;
    struct task *task = task_new(TASK_MESSAGE, 1);
    task->peer = (struct link_peer){.pin = *peer, .speaks_v2 = speaks_v2};
    put_request_header(&task->bytes, MESSAGE_USE, 1);
    dispatch_task(&dispatch, task, ROLE_CLIENT, false);
    task = task_list_pop(&threads.to_network.tasks);
    if (task == NULL)
        return true;
    assert_ok(message_parse(buffer_span(&task->bytes), &reply, &err), &err);
    assert_refused(message_is_granted(&reply, &err), &err, ERROR_BUSY, "overloaded");
    task_free(task);
    return false;
}

static void work(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct task *task = task_list_pop(&threads.to_workers.tasks);
        now += PACE;
        fair_queue_done(task);
        task_free(task);
    }
}

/* The pace is known afterwards, and some of the busy peer's requests are still waiting. */
static int overload(void **state)
{
    (void)state;
    threads.memory.workers = 1;
    queue_init(&threads.to_workers, -1);
    queue_init(&threads.to_network, -1);
    dispatch_init(&dispatch, &threads);
    for (unsigned i = 0; i < 30; i++)
        assert_true(is_taken(&busy_peer, true));
    work(10);
    return 0;
}

static int clear(void **state)
{
    (void)state;
    dispatch_destroy(&dispatch);
    queue_destroy(&threads.to_workers);
    queue_destroy(&threads.to_network);
    return 0;
}

static size_t waiting_at_first_refusal(bool speaks_v2)
{
    while (is_taken(&busy_peer, speaks_v2))
        continue;
    return dispatch.for_workers.waiting;
}

TEST(a_request_that_would_wait_too_long_is_refused)
{
    assert_int_equal(waiting_at_first_refusal(true), 500 / PACE + 1);
    work(1);
    assert_true(is_taken(&busy_peer, true));
}

TEST(a_released_provider_may_wait_longer)
{
    assert_int_equal(waiting_at_first_refusal(false), 2500 / PACE + 1);
}

TEST(a_quiet_peer_is_not_refused_for_a_busy_one)
{
    (void)waiting_at_first_refusal(false);
    for (unsigned i = 0; i < 10; i++)
        assert_true(is_taken(&quiet_peer, true));
    assert_false(is_taken(&busy_peer, true));
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, overload, clear)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_request_that_would_wait_too_long_is_refused),
        CASE(a_released_provider_may_wait_longer),
        CASE(a_quiet_peer_is_not_refused_for_a_busy_one),
    };
    return RUN_TESTS(tests);
}
