/* A worker thread: it uses shares for clients, several requests at once if they are waiting. */
#include "aux-daemon/log.h"
#include "aux-daemon/telemetry/events.h"
#include "aux-daemon/threads/pool.h"
#include "base/clock.h"
#include "node/roles.h"
#include "node/signing/use_job.h"

/* Well below the time after which a provider asks other nodes. */
#define GATHERING_MAX 20

/*
 * An empty lane wastes processor time, which matters only if something else wants it. So after a
 * batch that had to share its core, the next one may take as long to gather as that one took.
 */
static void compute_in_lanes(const struct keyring *ring, struct use_job *jobs, size_t count,
                             struct queue *queue)
{
    const nanos started = clock_monotonic_nanos();
    const nanos used_before = clock_thread_nanos();
    use_job_compute(ring, jobs, count);
    const nanos used = clock_thread_nanos() - used_before;
    const nanos elapsed = clock_monotonic_nanos() - started;
    if (elapsed > used + used / 4)
        queue_gather(queue,
                     clock_monotonic() + earliest(elapsed / NANOS_PER_MILLI + 1, GATHERING_MAX));
}

static void finish(struct keyring *ring, struct use_job *job, struct task *task)
{
    struct buffer reply = {0};
    char name[PEER_NAME_SIZE];
    events_set_task(task);
    struct heap *own = heap_enter(ORDINARY_HEAP);
    enum use_outcome outcome = use_job_end(job, ring, &reply);
    (void)heap_enter(own);
    events_set_task(NULL);
    if (outcome == USE_REFUSED && job->err.code != ERROR_STARTING)
        log_refused_request(ring, &task->peer.pin, task->text, &job->err, name);
    if (outcome == USE_DEFERRED) {
        task->kind = TASK_DEFERRED;
        return;
    }
    buffer_free(&task->bytes);
    task->bytes = reply;
    task->kind = TASK_HANDLED;
}

static void serve(struct keyring *ring, const struct task_list *tasks, struct queue_server *server)
{
    unsigned slow = 0;
    unsigned for_lanes = 0;
    struct use_job jobs[USE_JOBS_MAX];
    struct task *task = NULL;
    size_t count = 0;
    millis now = clock_monotonic();
    STAILQ_FOREACH (task, tasks, in_queue) {
        struct message request;
        struct error ignored;
        bool parsed = message_parse(buffer_span(&task->bytes), &request, &ignored);
        reader_require(&request.body, parsed);
        use_job_begin(&jobs[count], ring, task->link, &task->peer.pin, &request, NULL, now);
        slow += jobs[count].ok && !jobs[count].signer->is_quick;
        for_lanes += jobs[count].ok && jobs[count].signer->has_lanes;
        jobs[count++].speaks_v1 = !task->peer.speaks_v2;
    }
    if (slow > 0)
        queue_turn_away(server);
    if (server->tasks->lanes.most > 0 && for_lanes >= server->tasks->lanes.fewest)
        compute_in_lanes(ring, jobs, count, server->tasks);
    else
        use_job_compute(ring, jobs, count);
    count = 0;
    STAILQ_FOREACH (task, tasks, in_queue)
        finish(ring, &jobs[count++], task);
    wipe_stack_top(); /* from here, since `jobs` alone would fill what it wipes */
    wipe(jobs, count * sizeof(*jobs));
}

void worker_run(void *context)
{
    struct threads *threads = context;
    struct task_list tasks;
    struct queue_server server = {.tasks = &threads->to_workers, .results = &threads->to_network};
    while (queue_pop_batch(&server, &tasks, USE_JOBS_MAX)) {
        serve(node_keyring(threads->node), &tasks, &server);
        queue_add_all(&threads->to_network, &tasks);
    }
}
