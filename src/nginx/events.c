#include "nginx/events.h"

/*
 * nginx's epoll module wants a connection for each descriptor. A watcher is reused but never freed,
 * because the batch of events that nginx is working through may still point to it.
 */
struct watcher {
    ngx_connection_t connection; /* its fd is -1 while the watcher is spare */
    ngx_event_t read;
    ngx_event_t write;
    void (*on_ready)(void *argument);
    void *argument;
    struct watcher *next;
};

static struct watcher *watchers;

/* Its level admits nothing. The configuration's log would not survive a reload without a master. */
static ngx_log_t no_log;

void events_prepare(ngx_event_t *event, ngx_event_handler_pt handler, void *data)
{
    *event = (ngx_event_t){.handler = handler, .data = data, .log = &no_log};
}

static void on_readable(ngx_event_t *event)
{
    const ngx_connection_t *connection = event->data;
    const struct watcher *watcher = connection->data;
    watcher->on_ready(watcher->argument);
}

static struct watcher *find(int fd)
{
    struct watcher *watcher = watchers;
    while (watcher != NULL && watcher->connection.fd != fd)
        watcher = watcher->next;
    return watcher;
}

static struct watcher *add_spare(void)
{
    struct watcher *watcher = calloc(1, sizeof(*watcher));
    if (watcher == NULL)
        return NULL;
    watcher->connection = (ngx_connection_t){.data = watcher,
                                             .read = &watcher->read,
                                             .write = &watcher->write,
                                             .fd = -1,
                                             .log = &no_log};
    events_prepare(&watcher->read, on_readable, &watcher->connection);
    watcher->next = watchers;
    watchers = watcher;
    return watcher;
}

bool events_watch(int fd, void (*on_ready)(void *argument), void *argument)
{
    struct watcher *watcher = find(-1);
    if (watcher == NULL && (watcher = add_spare()) == NULL)
        return false;
    watcher->on_ready = on_ready;
    watcher->argument = argument;
    watcher->connection.fd = fd;
    /* By this bit nginx knows an event that was meant for the watcher's last descriptor. */
    watcher->read.instance = !watcher->read.instance;
    if (ngx_add_event(&watcher->read, NGX_READ_EVENT, NGX_LEVEL_EVENT) == NGX_OK)
        return true;
    ngx_log_error(NGX_LOG_ALERT, ngx_cycle->log, ngx_errno, "hermes: cannot watch a descriptor");
    watcher->connection.fd = -1;
    return false;
}

void events_unwatch(int fd)
{
    struct watcher *watcher = fd >= 0 ? find(fd) : NULL;
    if (watcher == NULL)
        return;
    (void)ngx_del_event(&watcher->read, NGX_READ_EVENT, 0);
    if (watcher->read.posted) {
        ngx_delete_posted_event((&watcher->read));
    }
    watcher->connection.fd = -1;
}

void events_forget_all(void)
{
    for (struct watcher *watcher = watchers; watcher != NULL; watcher = watcher->next)
        watcher->connection.fd = -1;
}
