/*
 * The core's links, on real sockets. Each call takes a link set of its own from its key's pool, so
 * no link needs a lock. Call these from inside the fork gate.
 */
#pragma once

#include "combiner/core.h"
#include "link/link.h"

/* A link set with its sockets. It goes back to the pool between calls. */
struct combiner_call {
    struct link_pool *pool;
    struct link_set links;
    struct key_session session;
    struct link *link[NODE_SLOTS]; /* NULL for a dialled node only if memory ran out */
    node_set dialled;
    node_set to_look_up;
    struct key_operation *op;
    struct poll_set poll_set;
    bool has_polled;
    pid_t process;
    bool busy;
    LIST_ENTRY(combiner_call) in_pool;
};

/* All threads that use one key file share this. */
struct link_pool {
    struct combiner_key key;
    struct node_health health;
    struct combiner_options options;
    SSL_CTX *tls;
    pthread_mutex_t lock;
    LIST_HEAD(, combiner_call) calls;
    LIST_ENTRY(link_pool) in_process;
};

/* These two see only to the last three fields. */
void link_pool_init(struct link_pool *pool);
void link_pool_destroy(struct link_pool *pool);
/* NULL when memory runs out. */
struct combiner_call *link_pool_take(struct link_pool *pool);
void link_pool_return(struct combiner_call *call);
/* For a child of fork: closes its copy of every pool's sockets. */
void link_pools_disown(void);
