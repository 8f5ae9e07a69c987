#include "node/presign/batch_lifetime.h"

#include "base/secret/heap.h"
#include "node/host.h"

#define BATCH_LIFE 600000
/* For each leader. Tickets that are never used keep a batch alive, so these bound the memory. */
#define BATCHES_PER_KEY_MAX 32
#define BYTES_MAX ((size_t)1 << 20)

/* One leader's batches here. */
struct census {
    unsigned of_key;
    size_t bytes;
    struct batch *oldest_of_key;
    struct batch *oldest;
    struct node_key *key_of_oldest;
};

static void count(struct census *census, struct node_key *key, bool is_subject, unsigned leader)
{
    struct batch *batch = NULL;
    TAILQ_FOREACH (batch, &key->stock.batches, in_stock) {
        if (batch->leader != leader)
            continue;
        census->bytes += batch->presignatures.len;
        if (is_subject && census->of_key++ == 0)
            census->oldest_of_key = batch;
        if (census->oldest == NULL || batch->made_at < census->oldest->made_at) {
            census->oldest = batch;
            census->key_of_oldest = key;
        }
    }
}

/* Refilling it would push out the next key's, and so on in a circle. Its next use renews demand. */
static void make_room(struct node_key *key, struct batch *batch)
{
    if (batch->unissued > 0)
        key->stock.wanted_until = key->refill.peers_want_until = 0;
    stock_remove(&key->stock, batch);
}

/* All leaders' stocks together take at most a quarter of the secret heap, before its rounding. */
static size_t bytes_allowed(const struct node *node)
{
    size_t fair = heap_size() / 4 / set_size(node->ring.roster.nodes);
    return fair < BYTES_MAX ? fair : BYTES_MAX;
}

static bool evict_one(struct node *node, struct node_key *key, const struct batch *newcomer)
{
    struct census census = {0};
    struct node_key *each = NULL;
    for (size_t at = 0; (each = keyring_next_key(&node->ring, &at)) != NULL;)
        count(&census, each, each == key, newcomer->leader);
    if (census.of_key >= BATCHES_PER_KEY_MAX)
        stock_remove(&key->stock, census.oldest_of_key);
    else if (census.oldest != NULL &&
             census.bytes + newcomer->presignatures.len > bytes_allowed(node))
        make_room(census.key_of_oldest, census.oldest);
    else
        return false;
    return true;
}

void batch_store(struct node *node, struct node_key *key, struct batch *batch)
{
    keyring_lock(&node->ring);
    while (evict_one(node, key, batch))
        continue;
    TAILQ_INSERT_TAIL(&key->stock.batches, batch, in_stock);
    keyring_unlock(&node->ring);
}

/* Returns the signers of the batches that died because `witness` has lost one of `lost`. */
static node_set remove_dead(struct node *node, struct node_key *key, unsigned witness,
                            node_set lost)
{
    node_set bereft = 0;
    if (TAILQ_EMPTY(&key->stock.batches))
        return 0;
    keyring_lock(&node->ring);
    for (struct batch *batch = TAILQ_FIRST(&key->stock.batches), *next = NULL; batch != NULL;
         batch = next) {
        next = TAILQ_NEXT(batch, in_stock);
        bool is_broken = set_has(batch->signers, witness) && (batch->signers & lost) != 0;
        bereft |= is_broken ? batch->signers : 0;
        if (is_broken || batch->unused == 0 || !key_may_use(key, &batch->epoch) ||
            node->now >= batch->made_at + BATCH_LIFE)
            stock_remove(&key->stock, batch);
    }
    keyring_unlock(&node->ring);
    return bereft;
}

void batches_signer_lost(struct node *node, unsigned signer)
{
    node_set bereft = 0;
    struct node_key *key = NULL;
    for (size_t at = 0; (key = keyring_next_key(&node->ring, &at)) != NULL;)
        bereft |= remove_dead(node, key, node->self, node_bit(signer));
    FOR_EACH_NODE (i, bereft & node_peers(node))
        node->mesh.peer[i].lost_signers |= node_bit(signer);
}

void batches_peer_lost_signers(struct node *node, unsigned peer, node_set lost)
{
    struct node_key *key = NULL;
    for (size_t at = 0; (key = keyring_next_key(&node->ring, &at)) != NULL;)
        (void)remove_dead(node, key, peer, lost);
}

void batches_expire(struct node *node, struct node_key *key)
{
    (void)remove_dead(node, key, 0, 0);
}
