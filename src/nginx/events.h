/* Descriptors and timers in nginx's event loop that belong to no connection. */
#pragma once

#include "nginx/headers.h"

#include <stdbool.h>

/* Prepares an event for posting or for a timer. It may outlive the configuration. */
void events_prepare(ngx_event_t *event, ngx_event_handler_pt handler, void *data);

/* As in `struct event_host`. The descriptors do not count against worker_connections. */
bool events_watch(int fd, void (*on_ready)(void *argument), void *argument);
void events_unwatch(int fd);

/* The provider may call events_unwatch while the process exits, when the loop is gone. */
void events_forget_all(void);
