/* The network thread's links: it moves their bytes, and hands their messages to other threads. */
#ifndef HERMES_AUX_DAEMON_CONNECTION_H
#define HERMES_AUX_DAEMON_CONNECTION_H

#include "hermes/aux-daemon/threads.h"
#include "hermes/link/link.h"

#include <event2/event.h>

#define CONNECTION_BUCKETS 1024

struct connection;

/* Set the first three fields and leave the rest zero. */
struct connections {
    struct event_base *base;
    SSL_CTX *tls;
    struct threads *threads;
    LIST_HEAD(, connection) buckets[CONNECTION_BUCKETS];
};

void connections_accept(struct connections *all, int fd, const union endpoint *remote);
/* Carries out a task from another thread, and takes it over. */
void connections_perform(struct connections *all, struct task *task);
void connections_destroy(struct connections *all);

#endif
