#include "hermes/aux-daemon/connection.h"

#include "hermes/aux-daemon/log.h"
#include "hermes/protocol/wire.h"

#include <openssl/err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Past either of these the node stops reading from the link, and TCP holds the sender back. */
#define IN_FLIGHT_MAX 64
#define UNSENT_MAX FRAME_MAX
/* Nothing holds back what a node sends on a link that it dialled, so past this it hangs up. */
#define DIALLED_UNSENT_MAX (32 * FRAME_MAX)

/* What a link gets to finish its handshake and match a pin, or to finish closing. */
static const struct timeval grace = {.tv_sec = 5};
#define UNPINNED_MESSAGES_MAX 16

struct connection {
    LIST_ENTRY(connection) in_bucket;
    struct connections *all;
    link_id id;
    struct link *link; /* NULL while a host name is being resolved */
    char remote[ADDRESS_SIZE];
    struct event *io;
    struct event *timer;
    bool dialled;
    bool opened;
    bool pinned;
    bool carries_secrets; /* the peer is a node or the admin */
    bool known_to_keeper;
    bool closing;
    bool half_closed;
    unsigned in_flight;
    unsigned unpinned_messages;
};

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

static void tell_keeper_closed(struct connections *all, link_id id, const char *why)
{
    struct task *task = task_new(TASK_CLOSED, id);
    (void)snprintf(task->text, sizeof(task->text), "%s", why);
    queue_push(&all->threads->to_keeper, task);
}

/* Peers that give up and dial again would otherwise fill the queues with work that nobody wants. */
static void cancel_work(const struct connection *connection)
{
    struct threads *threads = connection->all->threads;
    if (connection->dialled && connection->link == NULL)
        queue_cancel(&threads->to_resolvers, connection->id);
    else if (!connection->dialled && connection->in_flight > 0)
        queue_cancel(&threads->to_workers, connection->id);
}

static void destroy(struct connection *connection, const char *why)
{
    cancel_work(connection);
    if (connection->known_to_keeper && !connection->closing)
        tell_keeper_closed(connection->all, connection->id, why);
    LIST_REMOVE(connection, in_bucket);
    if (connection->io != NULL)
        event_free(connection->io);
    if (connection->timer != NULL)
        event_free(connection->timer);
    link_free(connection->link);
    free(connection);
    ERR_clear_error();
}

/* A pin may become known while the link is open, through a roster that the peer itself brings. */
static bool check_pin(struct connection *connection)
{
    struct keyring *ring = node_keyring(connection->all->threads->node);
    if (connection->pinned || !connection->opened)
        return connection->pinned;
    keyring_lock(ring);
    enum role role = keyring_role(ring, &connection->link->peer);
    keyring_unlock(ring);
    connection->pinned = role != ROLE_UNKNOWN;
    if (connection->pinned && role != ROLE_CLIENT)
        connection->link->frame_max = FRAME_MAX;
    connection->carries_secrets = role == ROLE_NODE || role == ROLE_ADMIN;
    if (connection->carries_secrets)
        link_keep_no_buffers(connection->link);
    return connection->pinned;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;
    (void)fd;
    (void)what;
    if (connection->closing || !check_pin(connection))
        destroy(connection, "no answer in time");
}

/* While a link that carries secrets is served, its buffers and OpenSSL's are in secret memory. */
static void serve_from_its_heap(const struct connection *connection)
{
    bool secret = connection != NULL && connection->carries_secrets;
    (void)heap_enter(secret ? connection->all->threads->vault.transit : ORDINARY_HEAP);
    (void)heap_lend_to_openssl(secret);
}

static void on_io(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;
    (void)fd;
    serve_from_its_heap(connection);
    if ((what & EV_READ) != 0 || connection->link->state != LINK_OPEN)
        link_pump(connection->link);
    else
        link_flush(connection->link);
    advance(connection);
    serve_from_its_heap(NULL);
}

static struct connection *connection_new(struct connections *all, link_id id)
{
    struct connection *connection = calloc(1, sizeof(*connection));
    if (connection == NULL)
        return NULL;
    connection->all = all;
    connection->id = id;
    LIST_INSERT_HEAD(&all->buckets[id % CONNECTION_BUCKETS], connection, in_bucket);
    connection->io = event_new(all->base, -1, 0, on_io, connection);
    connection->timer = evtimer_new(all->base, on_timer, connection);
    if (connection->io != NULL && connection->timer != NULL &&
        evtimer_add(connection->timer, &grace) == 0)
        return connection;
    destroy(connection, "out of memory");
    return NULL;
}

static void dispatch(struct connection *connection, struct span bytes)
{
    struct threads *threads = connection->all->threads;
    struct message message;
    struct error ignored;
    bool is_use = !connection->dialled && message_parse(bytes, &message, &ignored) &&
                  message.type == MESSAGE_USE && message.kind == KIND_REQUEST;
    struct task *task = task_new(TASK_MESSAGE, connection->id);
    task->peer = connection->link->peer;
    memcpy(task->text, connection->remote, sizeof(task->text));
    put_span(&task->bytes, bytes);
    connection->in_flight++;
    connection->known_to_keeper |= !is_use;
    queue_push(is_use ? &threads->to_workers : &threads->to_keeper, task);
}

/* A node never stops reading replies because of its own unsent requests: both ends could stall. */
static bool is_throttled(const struct connection *connection)
{
    return connection->link->state == LINK_OPEN && !connection->closing &&
           (connection->in_flight >= IN_FLIGHT_MAX ||
            (!connection->dialled && connection->link->out.len >= UNSENT_MAX));
}

static void take_messages(struct connection *connection)
{
    struct span bytes;
    while (!is_throttled(connection) && link_next(connection->link, &bytes)) {
        if (!check_pin(connection) && ++connection->unpinned_messages > UNPINNED_MESSAGES_MAX) {
            link_break(connection->link, "an unknown peer sent too many messages");
            return;
        }
        if (!connection->closing)
            dispatch(connection, bytes);
    }
}

static void note_opening(struct connection *connection)
{
    if (connection->opened || id_is_zero(&connection->link->peer))
        return;
    connection->opened = true;
    (void)check_pin(connection);
    if (!connection->dialled)
        return;
    struct task *task = task_new(TASK_OPENED, connection->id);
    task->peer = connection->link->peer;
    queue_push(&connection->all->threads->to_keeper, task);
}

static void watch(struct connection *connection)
{
    short wanted = link_events(connection->link);
    short events = (short)(EV_PERSIST | ((wanted & POLLOUT) != 0 ? EV_WRITE : 0) |
                           ((wanted & POLLIN) != 0 && !is_throttled(connection) ? EV_READ : 0));
    int fd = connection->link->socket.fd;
    if (event_get_fd(connection->io) == fd && event_get_events(connection->io) == events)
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
    /* Closing outright with replies unread would reset the link and lose what was last sent. */
    if (connection->closing && !connection->half_closed && link->out.len == 0)
        connection->half_closed = shutdown(link->socket.fd, SHUT_WR) == 0;
    if (link->state != LINK_BROKEN)
        watch(connection);
    if (link->state != LINK_BROKEN)
        return;
    /* A peer that merely leaves, like a port check or a combiner's spare link, is no event. */
    if (!connection->dialled && !link->socket.ended && !connection->closing)
        log_line(LOG_LEVEL_REFUSAL, "dropped the link from %s: %s", connection->remote,
                 link->failure);
    destroy(connection, link->failure);
}

static void attach(struct connection *connection, struct link *link)
{
    connection->link = link;
    if (link == NULL)
        destroy(connection, "out of memory");
    else
        advance(connection);
}

void connections_accept(struct connections *all, int fd, const union endpoint *remote)
{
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
        tell_keeper_closed(all, task->link, "out of memory");
        return false;
    }
    connection->dialled = connection->known_to_keeper = true;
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

static void perform(struct connection *connection, struct task *task)
{
    if (task->kind == TASK_RESOLVED) {
        finish_dialling(connection, task);
    } else if (task->kind == TASK_CLOSE) {
        start_closing(connection);
    } else if (connection->link != NULL) {
        connection->in_flight -= task->kind == TASK_HANDLED;
        if (task->bytes.len > 0 && !connection->closing)
            link_send(connection->link, &task->bytes);
        advance(connection);
    }
}

void connections_perform(struct connections *all, struct task *task)
{
    if (task->kind == TASK_DIAL && start_dialling(all, task))
        return;
    struct connection *connection = task->kind != TASK_DIAL ? find(all, task->link) : NULL;
    serve_from_its_heap(connection);
    if (connection != NULL)
        perform(connection, task);
    serve_from_its_heap(NULL);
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
}
