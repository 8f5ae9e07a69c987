#include "aux-daemon/net/dispatch.h"

#include "aux-daemon/log.h"
#include "aux-daemon/telemetry/events.h"
#include "node/keyring.h"
#include "protocol/message.h"

/* Enough that a worker always finds a full batch waiting. */
#define DEPTH_PER_WORKER 8
#define KEEPER_DEPTH 32

void dispatch_init(struct dispatch *dispatch, struct threads *threads)
{
    dispatch->threads = threads;
    fair_queue_init(&dispatch->for_workers, &threads->to_workers,
                    DEPTH_PER_WORKER * threads->secret_memory.workers);
    fair_queue_init(&dispatch->for_keeper, &threads->to_keeper, KEEPER_DEPTH);
}

static void refuse(struct dispatch *dispatch, struct task *task, const struct message *request,
                   enum role role)
{
    struct keyring *ring = node_keyring(dispatch->threads->node);
    struct buffer refusal = {0};
    struct error why;
    char name[PEER_NAME_SIZE];
    error_set(&why, ERROR_BUSY,
              "more than %d requests of this peer are waiting, or %zu MiB of them",
              QUEUED_PER_PEER_MAX, QUEUED_BYTES_PER_PEER_MAX >> 20);
    keyring_lock(ring);
    keyring_describe(ring, &task->peer, name);
    keyring_unlock(ring);
    log_attend(&task->peer, role == ROLE_UNKNOWN);
    log_line(LOG_LEVEL_REFUSAL, "refused %s at %s: %s", name, task->text, why.text);
    log_attend(NULL, false);
    observer_note(&(struct node_event){EVENT_REFUSAL, .peer = name, .peer_pin = &task->peer,
                                       .from_stranger = role == ROLE_UNKNOWN, .error = &why},
                  task->text);

    put_refusal(&refusal, request, &why);
    buffer_free(&task->bytes);
    task->bytes = refusal;
    task->kind = TASK_HANDLED;
    queue_push(&dispatch->threads->to_network, task);
}

void dispatch_task(struct dispatch *dispatch, struct task *task, enum role role, bool dialled)
{
    static const struct id strangers;
    struct message message;
    struct error ignored;
    bool is_use = message_parse(buffer_span(&task->bytes), &message, &ignored) &&
                  message.type == MESSAGE_USE && message.kind == KIND_REQUEST && !dialled &&
                  task->kind != TASK_DEFERRED;
    task->kind = TASK_MESSAGE;
    if (!is_use && (dialled || role == ROLE_NODE || role == ROLE_ADMIN))
        queue_add(&dispatch->threads->to_keeper, task);
    else if (!fair_queue_push(is_use ? &dispatch->for_workers : &dispatch->for_keeper,
                              role != ROLE_UNKNOWN ? &task->peer : &strangers, task))
        refuse(dispatch, task, &message, role);
}

void dispatch_cancel(struct dispatch *dispatch, link_id link)
{
    fair_queue_cancel(&dispatch->for_workers, link);
    fair_queue_cancel(&dispatch->for_keeper, link);
}

void dispatch_destroy(struct dispatch *dispatch)
{
    fair_queue_destroy(&dispatch->for_workers);
    fair_queue_destroy(&dispatch->for_keeper);
}
