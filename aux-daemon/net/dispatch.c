#include "aux-daemon/net/dispatch.h"

#include "aux-daemon/log.h"
#include "aux-daemon/telemetry/events.h"
#include "node/roles.h"
#include "protocol/attachment.h"
#include "protocol/use_message.h"

/* Or more, so that a full batch can be waiting while every worker has one. */
#define DEPTH_PER_WORKER 8
#define PROTOCOL_DEPTH 32
/* A longer queue gets no more done, and its requests are more often hedged or given up. */
#define USEFUL_WAIT 500
/* A provider of version 0.1.0 answers a refusal by asking every node, every 25 ms. */
#define USEFUL_WAIT_V1 2500

void dispatch_init(struct dispatch *dispatch, struct threads *threads)
{
    const unsigned workers = threads->memory.workers;
    const unsigned batches = threads->to_workers.lanes.most * (workers + 1);
    dispatch->threads = threads;
    fair_queue_init(&dispatch->for_workers, &threads->to_workers,
                    batches > DEPTH_PER_WORKER * workers ? batches : DEPTH_PER_WORKER * workers);
    fair_queue_init(&dispatch->for_protocol, &threads->to_protocol, PROTOCOL_DEPTH);
}

void dispatch_refuse(struct dispatch *dispatch, struct task *task, enum role role,
                     const struct error *why)
{
    struct keyring *ring = node_keyring(dispatch->threads->node);
    struct buffer refusal = {0};
    struct message request;
    struct error malformed;
    char name[PEER_NAME_SIZE];
    if (!message_parse(buffer_span(&task->bytes), &request, &malformed))
        why = &malformed;
    log_refused_request(ring, &task->peer.pin, task->text, why, name);
    events_note(&(struct node_event){EVENT_REFUSAL, .peer = name, .peer_pin = &task->peer.pin,
                                     .from_stranger = role == ROLE_UNKNOWN, .error = why},
                task->text);

    put_refusal(&refusal, &request, why);
    buffer_free(&task->bytes);
    task->bytes = refusal;
    task->kind = TASK_HANDLED;
    queue_push(&dispatch->threads->to_network, task);
}

static void refuse_as_surplus(struct dispatch *dispatch, struct task *task, enum role role)
{
    struct error why;
    error_set(&why, ERROR_BUSY,
              "more than %d requests of this peer are waiting, or %zu MiB of them",
              QUEUED_PER_PEER_MAX, QUEUED_BYTES_PER_PEER_MAX >> 20);
    dispatch_refuse(dispatch, task, role, &why);
}

static bool is_in_time(const struct dispatch *dispatch, const struct task *task,
                       const struct id *peer, struct error *why)
{
    millis wait = fair_queue_expected_wait(&dispatch->for_workers, peer);
    return wait <= (task->peer.speaks_v2 ? USEFUL_WAIT : USEFUL_WAIT_V1) ||
           FAIL(why, ERROR_BUSY,
                "it is overloaded: the requests of this peer that are waiting will take %lld ms",
                (long long)wait);
}

static bool is_quick(const struct dispatch *dispatch, struct message *request)
{
    struct attachment attachment;
    struct use_request use;
    if (request->type == MESSAGE_USE_AS)
        get_attachment(&request->body, &attachment);
    get_use_request(&request->body, &use);
    return !request->body.failed && node_keyring(dispatch->threads->node)
                                        ->signers[operation_family(use.request.operation)]
                                        ->is_quick;
}

void dispatch_task(struct dispatch *dispatch, struct task *task, enum role role, bool dialled)
{
    static const struct id strangers;
    struct message message;
    struct error why;
    const struct id *peer = role != ROLE_UNKNOWN ? &task->peer.pin : &strangers;
    bool is_use = message_parse(buffer_span(&task->bytes), &message, &why) &&
                  message_is_use(&message) && !dialled && task->kind != TASK_DEFERRED;
    task->kind = TASK_MESSAGE;
    task->is_quick = is_use && is_quick(dispatch, &message);
    if (!is_use && (dialled || role == ROLE_NODE || role == ROLE_ADMIN))
        queue_add(&dispatch->threads->to_protocol, task);
    else if (is_use && !is_in_time(dispatch, task, peer, &why))
        dispatch_refuse(dispatch, task, role, &why);
    else if (!fair_queue_push(is_use ? &dispatch->for_workers : &dispatch->for_protocol, peer,
                              task))
        refuse_as_surplus(dispatch, task, role);
}

void dispatch_cancel(struct dispatch *dispatch, link_id link)
{
    fair_queue_cancel(&dispatch->for_workers, link);
    fair_queue_cancel(&dispatch->for_protocol, link);
}

void dispatch_destroy(struct dispatch *dispatch)
{
    fair_queue_destroy(&dispatch->for_workers);
    fair_queue_destroy(&dispatch->for_protocol);
}
