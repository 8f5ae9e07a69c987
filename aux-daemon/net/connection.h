/* The network thread's links: it moves their bytes, and hands their messages to other threads. */
#pragma once

#include "aux-daemon/net/admission.h"
#include "aux-daemon/net/attached.h"
#include "aux-daemon/net/dispatch.h"
#include "aux-daemon/net/handshakes.h"
#include "aux-daemon/net/link_limits.h"
#include "aux-daemon/threads/pool.h"
#include "link/link.h"

#include <event2/event.h>

#define CONNECTION_BUCKETS 1024

struct connection;

/* Set the first two fields and leave the rest zero. */
struct connections {
    struct event_base *base;
    SSL_CTX *tls;
    struct threads *threads;
    struct dispatch dispatch;
    struct link_limits link_limits;
    struct attached_totals attached_totals;
    struct event *review;
    struct admission admission;
    struct handshakes handshakes;
    millis crowded_at; /* when handshakes last were a crowd */
    LIST_HEAD(, connection) buckets[CONNECTION_BUCKETS];
};

MUST_USE bool connections_init(struct connections *all, struct threads *threads);
/* After each turn of the event loop. True if work is left, so that the next must not block. */
MUST_USE bool connections_end_turn(struct connections *all);
/* For a listener, whose context is the `struct connections`. */
void connections_accept(void *context, int fd, const union endpoint *remote);
/* Carries out a task from another thread, and takes it over. `next`, or NULL, must follow. */
void connections_perform(struct connections *all, struct task *task, const struct task *next);
void connections_destroy(struct connections *all);
