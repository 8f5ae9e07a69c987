/* The protocol thread: it runs the node's state machine, with its arithmetic and disk writes. */
#include "aux-daemon/log.h"
#include "aux-daemon/sd_notify.h"
#include "aux-daemon/telemetry/events.h"
#include "aux-daemon/telemetry/health.h"
#include "aux-daemon/telemetry/http.h"
#include "base/yield.h"
#include "node/roles.h"

static void handle(struct threads *threads, struct task *task)
{
    millis now = clock_monotonic();
    if (task->kind == TASK_MESSAGE) {
        events_set_task(task);
        log_set_peer(&task->peer.pin,
                     keyring_role(node_keyring(threads->node), &task->peer.pin) == ROLE_UNKNOWN);
        node_receive(threads->node, task->link, &task->peer, buffer_span(&task->bytes), now);
        log_set_peer(NULL, false);
        events_set_task(NULL);
        buffer_free(&task->bytes);
        task->kind = TASK_HANDLED;
        queue_add(&threads->to_network, task);
        return;
    }
    if (task->kind == TASK_SCRAPE) {
        (void)node_tick(threads->node, now);
        metrics_write(task, threads->node);
        queue_push(&threads->to_network, task);
        return;
    }
    if (task->kind == TASK_OPENED)
        node_link_opened(threads->node, task->link, &task->peer, now);
    else if (task->kind == TASK_CLOSED)
        node_link_closed(threads->node, task->link, task->text, now);
    task_free(task);
}

static millis tick(struct threads *threads)
{
    node_set_protection(threads->node, secret_memory_watch_protection());
    millis wake_at = node_tick(threads->node, clock_monotonic());
    health_follow(threads->node);
    queue_signal(&threads->to_network);
    wipe_stack();
    if (node_keyring(threads->node)->ready)
        sd_notify_ready();
    return wake_at;
}

void protocol_thread_run(void *context)
{
    struct threads *threads = context;
    struct task_list batch;
    yield_enable();
    while (queue_drain(&threads->to_protocol, &batch, tick(threads))) {
        for (struct task *task = NULL; (task = task_list_pop(&batch)) != NULL;)
            handle(threads, task);
        queue_signal(&threads->to_network);
    }
}
