/*
 * A link to each node, used by one operation at a time. Threads that sign at once take one set
 * each, so no link needs a lock. Call these from inside the fork gate.
 */
#ifndef HERMES_COMBINER_LINK_POOL_H
#define HERMES_COMBINER_LINK_POOL_H

#include "base/clock.h"
#include "config/roster.h"
#include "link/link.h"
#include "protocol/use_message.h"

#include <pthread.h>
#include <sys/queue.h>

/* It carries one request at a time, which may outlive the operation that sent it. */
struct channel {
    struct link *link;
    uint32_t awaited_tag; /* 0 if no reply is due */
    millis busy_since;    /* when it dialled, or sent that request */
};

struct link_set {
    struct channel channel[NODE_SLOTS];
    struct roster roster;              /* what the links were dialled by */
    struct ticket tickets[NODE_SLOTS]; /* for ECDSA, by leader */
    node_set dry;                      /* they had no ticket to give */
    uint32_t last_tag;
    uint32_t turn; /* random at first; says which nodes are asked first */
    bool used;     /* by this process */
    pid_t process;
    bool busy;
    LIST_ENTRY(link_set) in_pool;
};

struct link_pool {
    pthread_mutex_t lock;
    LIST_HEAD(, link_set) sets;
    LIST_ENTRY(link_pool) in_process;
};

void link_pool_init(struct link_pool *pool);
void link_pool_destroy(struct link_pool *pool);
/* NULL when memory runs out. */
struct link_set *link_pool_take(struct link_pool *pool);
void link_pool_return(struct link_pool *pool, struct link_set *set);
/* For a child of fork: closes its copy of every pool's sockets. */
void link_pools_disown(void);

void channel_close(struct channel *channel);
/* Open, with no reply due. */
bool channel_is_idle(const struct channel *channel);

#endif
