/*
 * The threads behind the network thread:
 *   workers    use shares for clients;
 *   protocol   runs the node's state machine, so that signing never waits for an epoch change.
 *              Users see it under the name "keeper";
 *   resolvers  look up peers' host names.
 */
#pragma once

#include "aux-daemon/threads/secret_arena.h"
#include "aux-daemon/threads/task_queue.h"

#define RESOLVERS 2

struct threads {
    struct secret_memory memory;
    _Atomic unsigned arenas_taken;
    bool is_observed; /* set it before they start, if the node's events are wanted */
    struct node *node;
    struct queue to_network;
    struct queue to_workers;
    struct queue to_protocol;
    struct queue to_resolvers;
    _Atomic link_id last_link;
    pthread_t running[WORKERS_MAX + RESOLVERS + 1];
    size_t count;
};

MUST_USE bool threads_init(struct threads *threads, unsigned workers, struct error *err);
/* What the node asks of the network, as tasks for the network thread. */
struct node_network threads_as_network(struct threads *threads);
MUST_USE bool threads_start(struct threads *threads, struct node *node, struct error *err);
/* Waits for each thread to finish what it is doing. */
void threads_destroy(struct threads *threads);

/* The threads' bodies. Each takes the `struct threads`, and runs until its queue closes. */
void worker_run(void *context);
void protocol_thread_run(void *context);
