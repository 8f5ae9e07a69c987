#include "combiner/link_pool.h"

#include "crypto/random.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IDLE_LINKS_MAX 64

static pthread_mutex_t pools_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, link_pool) pools;

void channel_close(struct channel *channel)
{
    link_free(channel->link);
    *channel = (struct channel){0};
}

bool channel_is_idle(const struct channel *channel)
{
    return channel->link != NULL && channel->link->state == LINK_OPEN && channel->awaited_tag == 0;
}

static void close_all(struct link_set *set)
{
    FOR_EACH_NODE (i, ALL_NODES)
        channel_close(&set->channel[i]);
}

void link_pool_init(struct link_pool *pool)
{
    *pool = (struct link_pool){.lock = PTHREAD_MUTEX_INITIALIZER};
    (void)pthread_mutex_lock(&pools_lock);
    LIST_INSERT_HEAD(&pools, pool, in_process);
    (void)pthread_mutex_unlock(&pools_lock);
}

void link_pool_destroy(struct link_pool *pool)
{
    (void)pthread_mutex_lock(&pools_lock);
    LIST_REMOVE(pool, in_process);
    (void)pthread_mutex_unlock(&pools_lock);
    for (struct link_set *set = LIST_FIRST(&pool->sets), *next = NULL; set != NULL; set = next) {
        next = LIST_NEXT(set, in_pool);
        close_all(set);
        free(set);
    }
    (void)pthread_mutex_destroy(&pool->lock);
}

static struct link_set *claim(struct link_pool *pool)
{
    struct link_set *set = NULL;
    LIST_FOREACH (set, &pool->sets, in_pool) {
        if (!set->busy)
            break;
    }
    if (set == NULL) {
        set = calloc(1, sizeof(*set));
        if (set == NULL)
            return NULL;
        LIST_INSERT_HEAD(&pool->sets, set, in_pool);
    }
    set->busy = true;
    return set;
}

struct link_set *link_pool_take(struct link_pool *pool)
{
    (void)pthread_mutex_lock(&pool->lock);
    struct link_set *set = claim(pool);
    (void)pthread_mutex_unlock(&pool->lock);

    /* This also catches a child made by clone or _Fork, for which no handler ran. */
    pid_t process = getpid();
    if (set != NULL && set->process != process) {
        close_all(set);
        memset(set->tickets, 0, sizeof(set->tickets));
        set->process = process;
        set->used = false;
        if (!random_bytes(&set->turn, sizeof(set->turn)))
            set->turn = (uint32_t)process;
    }
    return set;
}

static unsigned count_idle_links(const struct link_pool *pool)
{
    unsigned count = 0;
    const struct link_set *set = NULL;
    LIST_FOREACH (set, &pool->sets, in_pool) {
        FOR_EACH_NODE (i, set->busy ? 0 : set->roster.nodes)
            count += set->channel[i].link != NULL;
    }
    return count;
}

void link_pool_return(struct link_pool *pool, struct link_set *set)
{
    (void)pthread_mutex_lock(&pool->lock);
    set->used = true;
    set->turn++;
    set->busy = false;
    bool surplus = count_idle_links(pool) > IDLE_LINKS_MAX;
    LIST_REMOVE(set, in_pool);
    if (!surplus)
        LIST_INSERT_HEAD(&pool->sets, set, in_pool);
    (void)pthread_mutex_unlock(&pool->lock);
    if (surplus) {
        close_all(set);
        free(set);
    }
}

/* Only async-signal-safe calls. The links are freed when their set is next taken. */
static void disown(struct link_set *set)
{
    FOR_EACH_NODE (i, ALL_NODES) {
        struct link *link = set->channel[i].link;
        if (link != NULL && link->socket.fd >= 0) {
            (void)close(link->socket.fd);
            link->socket.fd = -1;
            link->state = LINK_BROKEN;
        }
    }
    set->process = 0;
}

void link_pools_disown(void)
{
    struct link_pool *pool = NULL;
    struct link_set *set = NULL;
    LIST_FOREACH (pool, &pools, in_process) {
        LIST_FOREACH (set, &pool->sets, in_pool)
            disown(set);
    }
}
