#include "combiner/link_pool.h"

#include <stdlib.h>
#include <unistd.h>

#define IDLE_LINKS_MAX 64

static pthread_mutex_t pools_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, link_pool) pools;

static void queue_look_up(void *context, unsigned node)
{
    ((struct combiner_call *)context)->to_look_up |= node_bit(node);
}

static void dial_link(void *context, unsigned node, const struct endpoints *endpoints)
{
    struct combiner_call *call = context;
    call->link[node] = link_dial(call->pool->tls, endpoints);
    call->dialled |= node_bit(node);
}

static void send_on_link(void *context, unsigned node, struct buffer *message)
{
    link_send(((struct combiner_call *)context)->link[node], message);
}

static void close_link(void *context, unsigned node)
{
    struct combiner_call *call = context;
    link_free(call->link[node]);
    call->link[node] = NULL;
    call->dialled &= ~node_bit(node);
    call->to_look_up &= ~node_bit(node);
}

static void discard(struct combiner_call *call)
{
    link_set_close(&call->links, ALL_NODES);
    free(call);
}

void link_pool_init(struct link_pool *pool)
{
    pool->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    LIST_INIT(&pool->calls);
    (void)pthread_mutex_lock(&pools_lock);
    LIST_INSERT_HEAD(&pools, pool, in_process);
    (void)pthread_mutex_unlock(&pools_lock);
}

void link_pool_destroy(struct link_pool *pool)
{
    (void)pthread_mutex_lock(&pools_lock);
    LIST_REMOVE(pool, in_process);
    (void)pthread_mutex_unlock(&pools_lock);
    for (struct combiner_call *at = LIST_FIRST(&pool->calls), *next = NULL; at != NULL; at = next) {
        next = LIST_NEXT(at, in_pool);
        discard(at);
    }
    (void)pthread_mutex_destroy(&pool->lock);
}

static struct combiner_call *claim(struct link_pool *pool)
{
    struct combiner_call *call = LIST_FIRST(&pool->calls);
    while (call != NULL && call->busy)
        call = LIST_NEXT(call, in_pool);
    if (call == NULL) {
        call = calloc(1, sizeof(*call));
        if (call == NULL)
            return NULL;
        call->pool = pool;
        call->links.health = &pool->health;
        call->links.network =
            (struct combiner_network){call, queue_look_up, dial_link, send_on_link, close_link};
        call->links.options = pool->options;
        call->links.window = 1; /* so a node that owes an earlier call a reply is passed over */
        LIST_INSERT_HEAD(&pool->calls, call, in_pool);
    }
    call->busy = true;
    return call;
}

struct combiner_call *link_pool_take(struct link_pool *pool)
{
    (void)pthread_mutex_lock(&pool->lock);
    struct combiner_call *call = claim(pool);
    (void)pthread_mutex_unlock(&pool->lock);

    /* This also catches a child made by clone or _Fork, for which no handler ran. */
    pid_t process = getpid();
    if (call != NULL && call->process != process) {
        link_set_close(&call->links, ALL_NODES);
        call->session = core_session(&pool->key, &call->links);
        call->process = process;
    }
    return call;
}

void link_pool_return(struct combiner_call *call)
{
    struct link_pool *pool = call->pool;
    const struct combiner_call *each = NULL;
    unsigned idle_links = 0;
    (void)pthread_mutex_lock(&pool->lock);
    call->busy = false;
    LIST_FOREACH (each, &pool->calls, in_pool)
        idle_links += each->busy ? 0 : set_size(each->dialled);
    LIST_REMOVE(call, in_pool);
    if (idle_links <= IDLE_LINKS_MAX)
        LIST_INSERT_HEAD(&pool->calls, call, in_pool);
    (void)pthread_mutex_unlock(&pool->lock);
    if (idle_links > IDLE_LINKS_MAX)
        discard(call);
}

/* It makes only async-signal-safe calls, so the links are freed when they are next taken. */
static void disown(struct combiner_call *call)
{
    FOR_EACH_NODE (i, call->dialled) {
        struct link *link = call->link[i];
        if (link != NULL && link->socket.fd >= 0) {
            (void)close(link->socket.fd);
            link->socket.fd = -1;
            link->state = LINK_BROKEN;
        }
    }
    call->process = 0;
}

void link_pools_disown(void)
{
    struct link_pool *pool = NULL;
    struct combiner_call *call = NULL;
    LIST_FOREACH (pool, &pools, in_process) {
        LIST_FOREACH (call, &pool->calls, in_pool)
            disown(call);
    }
}
