/* The network thread's HTTP server. Its /metrics fails if the protocol thread is stuck. */
#pragma once

#include "aux-daemon/net/connection.h"
#include "aux-daemon/net/listener.h"

/* It has no authentication, so this bounds what it can take from the node. The oldest link goes. */
#define METRICS_LINKS_MAX 16

/* Starts as {0}. */
struct metrics {
    struct connections *connections;
    struct evhttp *http;
    struct listener listener;
    struct bufferevent *links[METRICS_LINKS_MAX];
    size_t accepted;
    struct evhttp_request *waiting[METRICS_LINKS_MAX];
    size_t waiting_count;
};

MUST_USE bool metrics_open(struct metrics *metrics, struct connections *connections,
                           const char *address, struct error *err);
/* For the protocol thread: fills in a TASK_SCRAPE. */
void metrics_write(struct task *task, struct node *node);
/* Takes that task over when it comes back. */
void metrics_answer(struct metrics *metrics, struct task *task);
void metrics_close(struct metrics *metrics);
