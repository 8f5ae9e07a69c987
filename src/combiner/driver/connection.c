#include "combiner/driver/connection.h"

#include "config/key_entry.h"

#include <stdlib.h>
#include <unistd.h>

static bool has_socket(const struct connection *connection)
{
    return connection->link != NULL && connection->link->socket.fd >= 0;
}

/* The descriptor changes when dialling moves on to the next address. */
static void watch(struct connection *connection)
{
    struct link *link = connection->link;
    short events = link_events(link);
    bool is_new = link->socket.fd != connection->watched_fd;
    if (link->socket.fd < 0 || (!is_new && events == connection->watched_events))
        return;
    if (is_new)
        connection->mark = socket_mark(link->socket.fd);
    connection->watched_fd = link->socket.fd;
    connection->watched_events = events;
    if (!poller_watch(&connection->set->poller, link->socket.fd, events, connection->id, is_new))
        link_break(link, "cannot watch the socket");
}

void connection_dial(struct connection *connection, struct watch_set *set,
                     const struct identity *identity, const struct endpoints *endpoints)
{
    *connection = (struct connection){.set = set,
                                      .id = ++set->last_id,
                                      .link = link_dial_as(identity, endpoints),
                                      .dialler = identity->pin,
                                      .watched_fd = -1,
                                      .checked_in = set->period};
    if (connection->link != NULL)
        watch(connection);
}

static void check_mark(struct connection *connection)
{
    if (!has_socket(connection) || socket_has_mark(connection->link->socket.fd, &connection->mark))
        return;
    connection->link->socket.fd = -1;
    link_break(connection->link, "the program has closed the link's descriptor");
}

void connection_check(struct connection *connection)
{
    if (connection->link == NULL || connection->checked_in == connection->set->period)
        return;
    connection->checked_in = connection->set->period;
    check_mark(connection);
}

static void forget_attachments(struct connection *connection)
{
    for (size_t n = 0; n < connection->attachments.count; n++) {
        wipe(connection->attachments.rows[n], sizeof(struct attachment));
        free(connection->attachments.rows[n]);
    }
    table_free(&connection->attachments);
}

/* Closing alone would leave the socket in the poller while a child has a copy of it. */
void connection_close(struct connection *connection)
{
    check_mark(connection);
    if (has_socket(connection))
        poller_forget(&connection->set->poller, connection->link->socket.fd);
    link_free(connection->link);
    forget_attachments(connection);
    *connection = (struct connection){0};
}

void connection_disown(struct connection *connection)
{
    if (!has_socket(connection))
        return;
    if (socket_has_mark(connection->link->socket.fd, &connection->mark))
        (void)close(connection->link->socket.fd);
    connection->link->socket.fd = -1;
    connection->link->state = LINK_BROKEN;
}

void connection_pump(struct connection *connection)
{
    connection_check(connection);
    if (!has_socket(connection))
        return;
    link_pump(connection->link);
    watch(connection);
}

void connection_flush(struct connection *connection)
{
    if (connection->link == NULL || connection->link->out.len == 0 ||
        connection->link->socket.write_blocked)
        return;
    connection_check(connection);
    link_flush(connection->link);
    watch(connection);
}

bool connection_is_broken(const struct connection *connection, struct error *why)
{
    if (connection->id == 0 || (connection->link != NULL && connection->link->state != LINK_BROKEN))
        return false;
    if (connection->link == NULL)
        (void)FAIL_MEMORY(why);
    else
        error_set(why, ERROR_UNREACHABLE, "%s", connection->link->failure);
    return true;
}

bool connection_attach(struct connection *connection, const struct identity *identity,
                       struct attachment *attachment)
{
    struct id exporter;
    *attachment = (struct attachment){.pin = identity->pin};
    if (id_compare_var(&identity->pin, &connection->dialler) == 0)
        return true;
    if (connection->attachments.count > CLUSTER_CLIENTS_MAX)
        forget_attachments(connection);
    struct attachment *kept =
        table_find_or_add(&connection->attachments, &identity->pin, sizeof(*kept));
    if (kept == NULL)
        return false;
    if (!kept->has_proof && !(link_export(connection->link, &exporter) &&
                              attachment_sign(attachment, identity, &exporter)))
        return false;
    if (kept->has_proof)
        *attachment = *kept;
    else
        *kept = *attachment;
    return true;
}
