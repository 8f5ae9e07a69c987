#include "aux-daemon/net/connection.h"

#include "aux-daemon/log.h"
#include "aux-daemon/net/holder.h"
#include "aux-daemon/telemetry/events.h"
#include "base/wipe.h"
#include "protocol/use_message.h"

#include <openssl/err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Past any of these the node stops reading from the link, and TCP holds the sender back. */
#define IN_FLIGHT_MAX 64
/* More than a combiner has out on a link, so that every key file's requests reach the fair queue.
 */
#define SHARED_IN_FLIGHT_MAX 160
#define UNSENT_MAX(link) ((link)->frame_max)
/* Nothing holds back what a node sends on a link that it dialled, so past this it hangs up. */
#define DIALLED_UNSENT_MAX (32 * FRAME_MAX)

/* What a link gets to finish its handshake and match a pin, or to finish closing. */
static const struct timeval grace = {.tv_sec = 5};
/* Cutting off peers that the node itself kept waiting would only make them all dial again. */
#define GRACES_MAX 6
/* Handshakes are a crowd when one waits this long for the node, or there are this many. */
#define KEPT_WAITING_MIN 100
#define CROWD_MIN 64
/*
 * An attacker can record a secret and block the close that follows it. While the link is open, its
 * keys are in memory and can decrypt that recording. Nodes use or close their links sooner.
 */
#define IDLE_MAX 60000
#define UNPINNED_MESSAGES_MAX 16
/* A valid key file's first request may follow a whole pipeline of a revoked one's. */
#define UNPINNED_SHARED_USES_MAX 256
/* Messages that follow each other to one link share a TLS record, up to this size. */
#define BURST_MAX 4096

static void advance(struct connection *connection);

static struct connection *find(struct connections *all, link_id id)
{
    struct connection *connection = NULL;
    LIST_FOREACH (connection, &all->buckets[id % CONNECTION_BUCKETS], in_bucket) {
        if (connection->id == id)
            break;
    }
    return connection;
}

static void tell_node_closed(struct connections *all, link_id id, const char *why)
{
    struct task *task = task_new(TASK_CLOSED, id);
    (void)snprintf(task->text, sizeof(task->text), "%s", why);
    queue_add(&all->threads->to_protocol, task);
}

static void cancel_work(const struct connection *connection)
{
    if (connection->dialled && connection->link == NULL)
        queue_cancel(&connection->all->threads->to_resolvers, connection->id);
    else if (connection->in_flight > 0)
        dispatch_cancel(&connection->all->dispatch, connection->id);
}

/* OpenSSL's key schedule leaves copies below the frames that ran it. */
static void wipe_traffic_keys(const struct connection *connection)
{
    if (holder_gets_secrets(connection))
        wipe_stack();
}

static void destroy(struct connection *connection, const char *why)
{
    cancel_work(connection);
    keyring_forget_link(node_keyring(connection->all->threads->node), connection->id);
    bool node_knows_it =
        connection->dialled || (connection->opened && connection->role != ROLE_CLIENT);
    if (node_knows_it && !connection->closing)
        tell_node_closed(connection->all, connection->id, why);
    LIST_REMOVE(connection, in_bucket);
    link_limits_remove(&connection->all->link_limits, &connection->link_slot);
    if (connection->all->admission.leaving == connection)
        connection->all->admission.leaving = NULL;
    handshakes_remove(&connection->handshake);
    if (connection->io != NULL)
        event_free(connection->io);
    if (connection->timer != NULL)
        event_free(connection->timer);
    attached_free(&connection->attached);
    link_free(connection->link);
    wipe_traffic_keys(connection);
    free(connection);
    ERR_clear_error();
}

/* The peer gets a refusal of no type and no tag, if its socket has room for one. */
static void note_drop(const struct connection *connection, enum error_code code, const char *why)
{
    struct error error;
    struct buffer refusal = {0};
    error_set(&error, code, "dropped the link: %s", why);
    put_refusal(&refusal, &(struct message){0}, &error);
    link_send_last(connection->link, &refusal);
    const struct id *pin = &connection->link->peer;
    bool is_stranger = !holder_is_dialler(connection);
    log_set_peer(pin, is_stranger);
    log_line(LOG_LEVEL_REFUSAL, "dropped the link from %s: %s", connection->remote, why);
    log_set_peer(NULL, false);
    events_note(&(struct node_event){EVENT_REFUSAL, .peer_pin = pin, .from_stranger = is_stranger,
                                     .error = &error},
                connection->remote);
}

void connection_shed(struct connection *connection, const char *why)
{
    note_drop(connection, ERROR_BUSY, why);
    destroy(connection, "too many links");
}

static bool is_idle(const struct connection *connection)
{
    return holder_gets_secrets(connection) && !connection->dialled &&
           clock_monotonic() - connection->active_at >= IDLE_MAX;
}

/* Every request is checked on its own, so closing a former peer's link only frees it. */
static void review_links(evutil_socket_t fd, short what, void *context)
{
    struct connections *all = context;
    (void)fd;
    (void)what;
    all->attached_totals.unknown_proofs = 0;
    for (size_t i = 0; i < CONNECTION_BUCKETS; i++) {
        for (struct connection *each = LIST_FIRST(&all->buckets[i]), *next = NULL; each != NULL;
             each = next) {
            next = LIST_NEXT(each, in_bucket);
            if (each->role == ROLE_UNKNOWN)
                continue;
            attached_renew_allowance(&each->attached);
            /* A role may be waiting for the reply to the change that removed it. */
            if (each->in_flight > 0 && each->role != ROLE_CLIENT)
                continue;
            if (!holder_keep(each))
                destroy(each, "it is no longer in the cluster");
            else if (is_idle(each))
                destroy(each, "it was idle");
        }
    }
}

bool connections_init(struct connections *all, struct threads *threads)
{
    all->threads = threads;
    dispatch_init(&all->dispatch, threads);
    link_limits_init(&all->link_limits);
    handshakes_init(&all->handshakes);
    all->review = event_new(all->base, -1, EV_PERSIST, review_links, all);
    return all->review != NULL && event_add(all->review, &grace) == 0 && admission_init(all);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;
    (void)fd;
    (void)what;
    /* In a crowd, either the node or the host that dials may be too busy to go on. */
    bool may_be_slow = !connection->opened && !connection->dialled &&
                       (connection->handshake.line != NULL ||
                        clock_monotonic() - connection->all->crowded_at <= grace.tv_sec * 1000);
    if (!connection->closing && (holder_check_pin(connection) || holder_check_attached(connection)))
        return;
    if (connection->closing || !may_be_slow || ++connection->graces >= GRACES_MAX ||
        evtimer_add(connection->timer, &grace) != 0)
        destroy(connection, "no answer in time");
}

/* While a link that carries secrets is served, its buffers and OpenSSL's are in secret memory. */
static void enter_heap_of(const struct connection *connection)
{
    bool secret = connection != NULL && holder_gets_secrets(connection);
    (void)heap_enter(secret ? connection->all->threads->memory.transit : ORDINARY_HEAP);
    (void)heap_lend_to_openssl(secret);
}

static void serve(struct connection *connection, bool is_readable)
{
    enter_heap_of(connection);
    if (is_readable || connection->link->state != LINK_OPEN)
        link_pump(connection->link);
    else
        link_flush(connection->link);
    /* Only the node's answer to a hello earns more time, so a trickle of bytes does not. */
    if (connection->handshake.is_hello)
        link_slot_note_activity(&connection->link_slot, clock_monotonic());
    connection->handshake.is_hello = false;
    advance(connection);
    enter_heap_of(NULL);
}

static void on_io(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;
    (void)fd;
    if (connection->opened || connection->dialled) {
        serve(connection, (what & EV_READ) != 0);
        return;
    }
    (void)event_del(connection->io);
    connection->link_slot.is_busy = true;
    connection->handshake.owner = connection;
    handshakes_add(&connection->all->handshakes, &connection->handshake, connection->link);
}

bool connections_end_turn(struct connections *all)
{
    struct handshake *next = NULL;
    for (unsigned step = 0; (next = handshakes_take(&all->handshakes, step)) != NULL; step++) {
        struct connection *connection = next->owner;
        millis now = clock_monotonic();
        if (now - next->ready_at >= KEPT_WAITING_MIN ||
            link_limits_strangers(&all->link_limits) >= CROWD_MIN)
            all->crowded_at = now;
        connection->link_slot.is_busy = false;
        connection->link_slot.claims_role = next->claims_role;
        serve(connection, true);
    }
    admission_review(all);
    return handshakes_are_waiting(&all->handshakes);
}

static struct connection *connection_new(struct connections *all, link_id id)
{
    struct connection *connection = calloc(1, sizeof(*connection));
    if (connection == NULL)
        return NULL;
    connection->all = all;
    connection->id = id;
    connection->attached.ring = node_keyring(all->threads->node);
    connection->attached.totals = &all->attached_totals;
    LIST_INSERT_HEAD(&all->buckets[id % CONNECTION_BUCKETS], connection, in_bucket);
    connection->io = event_new(all->base, -1, 0, on_io, connection);
    connection->timer = evtimer_new(all->base, on_timer, connection);
    if (connection->io != NULL && connection->timer != NULL &&
        evtimer_add(connection->timer, &grace) == 0)
        return connection;
    destroy(connection, "out of memory");
    return NULL;
}

/* After a ticket, the same operation comes back to redeem it. */
static bool asks_only_for_ticket(struct span bytes)
{
    struct message message;
    struct use_request use;
    struct error ignored;
    if (!message_parse(bytes, &message, &ignored) || message.type != MESSAGE_USE)
        return false;
    get_use_request(&message.body, &use);
    return !message.body.failed && use.wants_ticket && use.ticket.signers == 0;
}

/* A stranger's messages earn it no time. */
static void note_activity(struct connection *connection)
{
    if (connection->role == ROLE_UNKNOWN)
        return;
    connection->link_slot.is_busy = connection->in_flight > 0;
    if (connection->in_flight == 0)
        link_slot_note_activity(&connection->link_slot, clock_monotonic());
}

static void hand_over(struct connection *connection, struct span bytes, const struct sender *sender)
{
    struct task *task = task_new(TASK_MESSAGE, connection->id);
    task->peer = connection->peer;
    task->peer.pin = sender->pin;
    memcpy(task->text, connection->remote, sizeof(task->text));
    put_span(&task->bytes, bytes);
    task->received_at = events_clock();
    connection->in_flight++;
    note_activity(connection);
    if (!connection->link_slot.has_served)
        connection->link_slot.has_served = !asks_only_for_ticket(bytes);
    if (!sender->is_unchecked) {
        dispatch_task(&connection->all->dispatch, task, sender->role, connection->dialled);
        return;
    }
    struct error why;
    error_set(&why, ERROR_BUSY, "this link has named too many key files that are not valid here");
    dispatch_refuse(&connection->all->dispatch, task, sender->role, &why);
}

/*
 * A node never stops reading replies because of its own unsent requests: both ends could stall.
 * An unknown peer's messages go one at a time, since each may bring the config that makes it known.
 */
static bool is_throttled(const struct connection *connection)
{
    unsigned most = connection->role == ROLE_UNKNOWN ? 1
                    : connection->is_shared          ? SHARED_IN_FLIGHT_MAX
                                                     : IN_FLIGHT_MAX;
    return connection->link->state == LINK_OPEN && !connection->closing &&
           (connection->in_flight >= most || connection == connection->all->admission.leaving ||
            (!connection->dialled && connection->link->out.len >= UNSENT_MAX(connection->link)));
}

static bool count_unpinned(struct connection *connection, const struct sender *sender)
{
    return sender->is_shared_use ? ++connection->unpinned_shared_uses <= UNPINNED_SHARED_USES_MAX
                                 : ++connection->unpinned_messages <= UNPINNED_MESSAGES_MAX;
}

static void take_messages(struct connection *connection)
{
    struct span bytes;
    struct sender sender;
    (void)holder_check_pin(connection); /* the last message may have earned it larger ones */
    while (!is_throttled(connection) && link_next(connection->link, &bytes)) {
        (void)holder_check_pin(connection);
        if (!holder_find_sender(connection, bytes, &sender))
            return;
        if (connection->role == ROLE_UNKNOWN && !count_unpinned(connection, &sender)) {
            link_break(connection->link, "an unknown peer sent too many messages");
            return;
        }
        if (!connection->closing)
            hand_over(connection, bytes, &sender);
    }
}

static void note_opening(struct connection *connection)
{
    if (connection->opened || id_is_zero(&connection->link->peer))
        return;
    connection->opened = true;
    connection->active_at = clock_monotonic();
    (void)holder_check_pin(connection);
    struct link *link = connection->link;
    connection->peer = (struct link_peer){.pin = link->peer, .speaks_v2 = link->speaks_v2};
    if (connection->role != ROLE_CLIENT && !link_export(link, &connection->peer.exporter)) {
        link_break(link, "out of memory");
        return;
    }
    if (!connection->dialled)
        return;
    struct task *task = task_new(TASK_OPENED, connection->id);
    task->peer = connection->peer;
    queue_add(&connection->all->threads->to_protocol, task);
}

static void watch(struct connection *connection)
{
    short wanted = link_events(connection->link);
    short events = (short)(EV_PERSIST | ((wanted & POLLOUT) != 0 ? EV_WRITE : 0) |
                           ((wanted & POLLIN) != 0 && !is_throttled(connection) ? EV_READ : 0));
    int fd = connection->link->socket.fd;
    if (event_get_fd(connection->io) == fd && event_get_events(connection->io) == events &&
        event_pending(connection->io, EV_READ | EV_WRITE, NULL) != 0)
        return;
    (void)event_del(connection->io);
    if (event_assign(connection->io, connection->all->base, fd, events, on_io, connection) != 0 ||
        event_add(connection->io, NULL) != 0)
        link_break(connection->link, "cannot watch the socket");
}

static void advance(struct connection *connection)
{
    struct link *link = connection->link;
    note_opening(connection);
    take_messages(connection);
    if (connection->dialled && link->out.len > DIALLED_UNSENT_MAX)
        link_break(link, "it does not read what it is sent");
    if (connection->closing && link->state == LINK_OPEN && link->out.len == 0) {
        link_finish(link);
        wipe_traffic_keys(connection);
    }
    if (link->state != LINK_BROKEN)
        watch(connection);
    if (link->state != LINK_BROKEN)
        return;
    /* A peer that merely leaves, like a port check or a combiner's spare link, is no event. */
    if (!connection->dialled && !link->socket.ended && !connection->closing)
        note_drop(connection, ERROR_DENIED, link->failure);
    destroy(connection, link->failure);
}

static void attach(struct connection *connection, struct link *link)
{
    connection->link = link;
    if (link == NULL) {
        destroy(connection, "out of memory");
        return;
    }
    if (!connection->dialled)
        admission_accept(connection);
    advance(connection);
}

void connections_accept(void *context, int fd, const union endpoint *remote)
{
    struct connections *all = context;
    struct connection *connection = connection_new(all, ++all->threads->last_link);
    if (connection == NULL) {
        (void)evutil_closesocket(fd);
        return;
    }
    endpoint_format(remote, connection->remote);
    attach(connection, link_accept(all->tls, fd));
}

/* Each dial starts at another address, so that one which drops packets does not hide the rest. */
static void finish_dialling(struct connection *connection, struct task *task)
{
    if (task->endpoints.count == 0) {
        destroy(connection, task->text);
        return;
    }
    for (uint32_t turns = ((uint32_t)connection->id * 2654435761U) >> 30; turns > 0; turns--)
        endpoints_rotate(&task->endpoints);
    attach(connection, link_dial(connection->all->tls, &task->endpoints));
}

/* Returns true if the task went on to a resolver. */
static bool start_dialling(struct connections *all, struct task *task)
{
    struct connection *connection = connection_new(all, task->link);
    if (connection == NULL) {
        tell_node_closed(all, task->link, "out of memory");
        return false;
    }
    connection->dialled = true;
    memcpy(connection->remote, task->text, sizeof(connection->remote));
    if (endpoints_parse(task->text, &task->endpoints)) {
        finish_dialling(connection, task);
        return false;
    }
    queue_push(&all->threads->to_resolvers, task);
    return true;
}

static void start_closing(struct connection *connection)
{
    connection->closing = true;
    if (connection->opened && evtimer_add(connection->timer, &grace) == 0)
        advance(connection);
    else
        destroy(connection, "closed");
}

static bool continues(const struct task *task, const struct task *next)
{
    return next != NULL && next->link == task->link &&
           (next->kind == TASK_SEND || next->kind == TASK_HANDLED);
}

static void perform(struct connection *connection, struct task *task, const struct task *next)
{
    if (task->kind == TASK_RESOLVED) {
        finish_dialling(connection, task);
    } else if (task->kind == TASK_CLOSE) {
        start_closing(connection);
    } else if (task->kind == TASK_FAVOUR) {
        connection->is_favoured = true;
        admission_count(connection);
    } else if (connection->link != NULL) {
        connection->in_flight -= task->kind == TASK_HANDLED;
        note_activity(connection);
        if (holder_gets_secrets(connection))
            connection->active_at = clock_monotonic();
        if (task->bytes.len > 0 && !connection->closing)
            link_queue(connection->link, &task->bytes);
        if (continues(task, next) && connection->link->out.len < BURST_MAX)
            return;
        link_flush(connection->link);
        advance(connection);
    }
}

void connections_perform(struct connections *all, struct task *task, const struct task *next)
{
    fair_queue_done(task);
    if (task->kind == TASK_DIAL && start_dialling(all, task))
        return;
    struct connection *connection = task->kind != TASK_DIAL ? find(all, task->link) : NULL;
    if (connection != NULL && task->kind == TASK_DEFERRED) {
        dispatch_task(&all->dispatch, task, connection->role, false);
        return;
    }
    /* A worker may have drawn a nonce for the link since it closed. */
    if (connection == NULL && task->kind == TASK_HANDLED)
        keyring_forget_link(node_keyring(all->threads->node), task->link);
    enter_heap_of(connection);
    if (connection != NULL)
        perform(connection, task, next);
    enter_heap_of(NULL);
    task_free(task);
}

void connections_destroy(struct connections *all)
{
    for (size_t i = 0; i < CONNECTION_BUCKETS; i++) {
        for (struct connection *each = LIST_FIRST(&all->buckets[i]), *next = NULL; each != NULL;
             each = next) {
            next = LIST_NEXT(each, in_bucket);
            each->closing = true;
            destroy(each, "stopping");
        }
    }
    if (all->review != NULL)
        event_free(all->review);
    admission_destroy(all);
    dispatch_destroy(&all->dispatch);
    link_limits_destroy(&all->link_limits);
}
