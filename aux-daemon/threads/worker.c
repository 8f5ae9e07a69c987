#include "aux-daemon/threads/worker.h"

#include "aux-daemon/log.h"
#include "aux-daemon/telemetry/events.h"
#include "node/signing/use_job.h"

static void log_refusal(struct keyring *ring, const struct task *task, const struct error *why)
{
    char name[PEER_NAME_SIZE];
    keyring_lock(ring);
    keyring_describe(ring, &task->peer, name);
    log_attend(&task->peer, keyring_role(ring, &task->peer) == ROLE_UNKNOWN);
    keyring_unlock(ring);
    log_line(LOG_LEVEL_REFUSAL, "refused %s at %s: %s", name, task->text, why->text);
    log_attend(NULL, false);
}

static void finish(struct keyring *ring, struct serving *serving, struct task *task)
{
    struct buffer reply = {0};
    observer_attend(task);
    struct heap *own = heap_enter(ORDINARY_HEAP);
    bool granted = service_end(serving, ring, &reply);
    (void)heap_enter(own);
    observer_attend(NULL);
    if (!granted && serving->err.code != ERROR_STARTING)
        log_refusal(ring, task, &serving->err);
    if (reply.len == 0 && !reply.failed) {
        task->kind = TASK_DEFERRED;
        return;
    }
    buffer_free(&task->bytes);
    task->bytes = reply;
    task->kind = TASK_HANDLED;
}

static void serve(struct keyring *ring, const struct task_list *tasks)
{
    struct serving servings[SERVINGS_MAX];
    struct task *task = NULL;
    size_t count = 0;
    millis now = clock_monotonic();
    STAILQ_FOREACH (task, tasks, in_queue) {
        struct message request;
        struct error ignored;
        bool parsed = message_parse(buffer_span(&task->bytes), &request, &ignored);
        reader_require(&request.body, parsed);
        service_begin(&servings[count++], ring, &task->peer, &request, NULL, now);
    }
    service_compute(servings, count);
    count = 0;
    STAILQ_FOREACH (task, tasks, in_queue)
        finish(ring, &servings[count++], task);
}

void worker_run(void *context)
{
    struct threads *threads = context;
    struct task_list tasks;
    while (queue_pop_share(&threads->to_workers, &tasks, SERVINGS_MAX)) {
        serve(node_keyring(threads->node), &tasks);
        queue_push_all(&threads->to_network, &tasks);
        wipe_stack_top();
    }
}
