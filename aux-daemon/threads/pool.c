#include "aux-daemon/threads/pool.h"

#include "aux-daemon/log.h"
#include "aux-daemon/telemetry/events.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/*
 * The protocol thread's messages go out together when it pauses. Longer ones do not wait, since
 * they start a peer's arithmetic and take up secret memory.
 */
#define SHORT_MESSAGE_MAX 1024

static void *run_worker(void *context)
{
    struct threads *threads = context;
    secret_arena_enter(&threads->memory.worker[threads->arenas_taken++], worker_run, threads);
    return NULL;
}

static void *run_protocol_thread(void *context)
{
    struct threads *threads = context;
    secret_arena_enter(&threads->memory.protocol, protocol_thread_run, threads);
    return NULL;
}

static void *run_resolver(void *context)
{
    struct threads *threads = context;
    struct queue_server server = {.tasks = &threads->to_resolvers, .results = &threads->to_network};
    for (struct task_list one; queue_pop_batch(&server, &one, 1);) {
        queue_turn_away(&server);
        struct task *task = task_list_pop(&one);
        struct error err;
        if (!endpoints_resolve(task->text, &task->endpoints, &err))
            (void)snprintf(task->text, sizeof(task->text), "%.250s", err.text);
        task->kind = TASK_RESOLVED;
        queue_add(&threads->to_network, task);
    }
    return NULL;
}

static link_id ask_to_dial(void *context, const char *address)
{
    struct threads *threads = context;
    link_id link = ++threads->last_link;
    struct task *task = task_new(TASK_DIAL, link);
    (void)snprintf(task->text, sizeof(task->text), "%s", address);
    queue_push(&threads->to_network, task);
    return link;
}

static void ask_to_send(void *context, link_id link, struct span message)
{
    struct threads *threads = context;
    struct task *task = task_new(TASK_SEND, link);
    struct heap *own = heap_enter(threads->memory.transit);
    put_span(&task->bytes, message);
    (void)heap_enter(own);
    queue_add(&threads->to_network, task);
    if (message.len > SHORT_MESSAGE_MAX)
        queue_signal(&threads->to_network);
}

static void ask_to_close(void *context, link_id link)
{
    queue_push(&((struct threads *)context)->to_network, task_new(TASK_CLOSE, link));
}

static void ask_to_favour(void *context, link_id link)
{
    queue_add(&((struct threads *)context)->to_network, task_new(TASK_FAVOUR, link));
}

static void wake_protocol_thread(void *context)
{
    queue_push(&((struct threads *)context)->to_protocol, task_new(TASK_WAKE, 0));
}

static void observe(void *context, const struct node_event *event)
{
    (void)context;
    events_note(event, NULL);
}

static void write_log(void *context, enum log_level level, const char *line)
{
    (void)context;
    log_line(level, "%s", line);
}

struct node_network threads_as_network(struct threads *threads)
{
    return (struct node_network){threads,      ask_to_dial, ask_to_send,
                                 ask_to_close, write_log,   ask_to_favour};
}

bool threads_init(struct threads *threads, unsigned workers, struct error *err)
{
    int signal_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (signal_fd < 0)
        return FAIL(err, ERROR_INTERNAL, "cannot create an eventfd: %s", strerror(errno));
    *threads = (struct threads){0};
    queue_init(&threads->to_network, signal_fd);
    queue_init(&threads->to_workers, -1);
    threads->to_workers.lanes = rsa_batch_size();
    queue_init(&threads->to_protocol, -1);
    queue_init(&threads->to_resolvers, -1);
    return secret_memory_open(&threads->memory, workers, err);
}

/* A thread inherits its name. Naming it from outside would need /proc, which the sandbox hides. */
static int spawn(struct threads *threads, void *(*run)(void *), const char *name, unsigned count)
{
    char own_name[16] = "";
    int status = 0;
    (void)pthread_getname_np(pthread_self(), own_name, sizeof(own_name));
    (void)pthread_setname_np(pthread_self(), name);
    for (unsigned i = 0; status == 0 && i < count; i++) {
        status = pthread_create(&threads->running[threads->count], NULL, run, threads);
        threads->count += status == 0;
    }
    (void)pthread_setname_np(pthread_self(), own_name);
    return status;
}

/* Only the network thread handles signals, so the others start with all of them blocked. */
bool threads_start(struct threads *threads, struct node *node, struct error *err)
{
    sigset_t all;
    sigset_t before;
    threads->node = node;
    node_keyring(node)->wake = wake_protocol_thread;
    node_keyring(node)->observe = threads->is_observed ? observe : NULL;
    node_keyring(node)->host = threads;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = spawn(threads, run_worker, "worker", threads->memory.workers);
    if (status == 0)
        status = spawn(threads, run_resolver, "resolver", RESOLVERS);
    if (status == 0)
        status = spawn(threads, run_protocol_thread, "keeper", 1);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status == 0 || FAIL(err, ERROR_INTERNAL, "cannot start a thread: %s; lower --threads",
                               strerror(status));
}

void threads_destroy(struct threads *threads)
{
    struct queue *queues[] = {&threads->to_workers, &threads->to_protocol, &threads->to_resolvers,
                              &threads->to_network};
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        queue_close(queues[i]);
    for (size_t i = 0; i < threads->count; i++)
        (void)pthread_join(threads->running[i], NULL);
    (void)close(threads->to_network.signal_fd);
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        queue_destroy(queues[i]);
}
