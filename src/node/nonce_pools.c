#include "node/nonce_pools.h"

#include <stdlib.h>
#include <string.h>

/* It exists only while it has a nonce. */
struct link_pool {
    struct id link;
    struct nonce_queue nonces; /* oldest first */
    unsigned count;
};

struct pooled_nonce {
    TAILQ_ENTRY(pooled_nonce) of_link;
    TAILQ_ENTRY(pooled_nonce) of_node;
    LIST_ENTRY(pooled_nonce) of_key;
    struct link_pool *pool;
    const struct key_nonces *key;
    struct frost_commitment commitment;
    struct idle_secret secret;
};

static struct id id_of_link(uint64_t link)
{
    struct id id = {0};
    memcpy(id.bytes, &link, sizeof(link));
    return id;
}

static struct link_pool *find_pool(const struct nonce_pools *pools, uint64_t link)
{
    const struct id id = id_of_link(link);
    return table_find(&pools->by_link, &id);
}

static void remove_nonce(struct nonce_pools *pools, struct pooled_nonce *nonce)
{
    struct link_pool *pool = nonce->pool;
    TAILQ_REMOVE(&pool->nonces, nonce, of_link);
    TAILQ_REMOVE(&pools->all, nonce, of_node);
    LIST_REMOVE(nonce, of_key);
    buffer_free(&nonce->secret.ciphertext);
    free(nonce);
    pools->count--;
    if (--pool->count > 0)
        return;
    table_remove(&pools->by_link, &pool->link);
    free(pool);
}

void nonce_pools_init(struct nonce_pools *pools)
{
    *pools = (struct nonce_pools){0};
    TAILQ_INIT(&pools->all);
}

bool nonces_add(struct key_nonces *key, uint64_t link, const struct frost_commitment *commitment,
                struct idle_secret *secret)
{
    struct nonce_pools *pools = key->pools;
    const struct id id = id_of_link(link);
    struct pooled_nonce *nonce = malloc(sizeof(*nonce));
    struct link_pool *pool =
        nonce != NULL ? table_find_or_add(&pools->by_link, &id, sizeof(*pool)) : NULL;
    if (pool == NULL) {
        free(nonce);
        buffer_free(&secret->ciphertext);
        return false;
    }
    *nonce = (struct pooled_nonce){
        .pool = pool, .key = key, .commitment = *commitment, .secret = *secret};
    *secret = (struct idle_secret){0};
    if (pool->count++ == 0)
        TAILQ_INIT(&pool->nonces);
    pools->count++;
    TAILQ_INSERT_TAIL(&pool->nonces, nonce, of_link);
    TAILQ_INSERT_TAIL(&pools->all, nonce, of_node);
    LIST_INSERT_HEAD(&key->list, nonce, of_key);
    if (pool->count > NONCES_PER_LINK_MAX)
        remove_nonce(pools, TAILQ_FIRST(&pool->nonces));
    else if (pools->count > NONCES_MAX)
        remove_nonce(pools, TAILQ_FIRST(&pools->all));
    return true;
}

/* A combiner uses its newest commitments first. */
bool nonces_take(struct key_nonces *key, uint64_t link, const struct frost_commitment *commitment,
                 struct buffer *secret)
{
    struct link_pool *pool = find_pool(key->pools, link);
    struct pooled_nonce *nonce = pool != NULL ? TAILQ_LAST(&pool->nonces, nonce_queue) : NULL;
    while (nonce != NULL && (nonce->key != key || memcmp(nonce->commitment.hiding,
                                                         commitment->hiding, ED25519_LEN) != 0))
        nonce = TAILQ_PREV(nonce, nonce_queue, of_link);
    if (nonce == NULL)
        return false;
    bool is_same = memcmp(nonce->commitment.binding, commitment->binding, ED25519_LEN) == 0;
    if (is_same)
        put_idle_secret(secret, &nonce->secret);
    remove_nonce(key->pools, nonce);
    return is_same;
}

void nonces_void(struct key_nonces *key)
{
    key->voidings++;
    for (struct pooled_nonce *each = LIST_FIRST(&key->list), *next = NULL; each != NULL;
         each = next) {
        next = LIST_NEXT(each, of_key);
        remove_nonce(key->pools, each);
    }
}

void nonces_forget_link(struct nonce_pools *pools, uint64_t link)
{
    const struct link_pool *pool = find_pool(pools, link);
    for (struct pooled_nonce *each = pool != NULL ? TAILQ_FIRST(&pool->nonces) : NULL, *next = NULL;
         each != NULL; each = next) {
        next = TAILQ_NEXT(each, of_link);
        remove_nonce(pools, each);
    }
}
