#include "node/presign/stock.h"

#include "crypto/ecdsa/sign.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

/* For this long after its last use, a key's stock is kept up. */
#define DEMAND_PERIOD 120000
#define UNUSED_TICKETS_MAX 256
#define UNUSED_TICKET_EXPIRY 10
#define BATCH_LIFE 600000
/* For each leader. Tickets that are never used keep a batch alive, so these bound the memory. */
#define BATCHES_PER_KEY_MAX 32
#define BYTES_MAX ((size_t)1 << 20)

void *stock_new(void)
{
    struct stock *stock = calloc(1, sizeof(*stock));
    if (stock != NULL)
        TAILQ_INIT(&stock->batches);
    return stock;
}

static void stock_remove(struct stock *stock, struct batch *batch)
{
    TAILQ_REMOVE(&stock->batches, batch, in_stock);
    buffer_free(&batch->tags);
    buffer_free(&batch->presignatures);
    free(batch);
}

void stock_free(void *state)
{
    struct stock *stock = state;
    FOR_EACH_BATCH (batch, stock)
        stock_remove(stock, batch);
    free(stock);
}

unsigned stock_count_tickets(const struct node_key *key)
{
    unsigned tickets = 0;
    FOR_EACH_BATCH (batch, stock_of(key))
        tickets += batch->unissued;
    return tickets;
}

void stock_note_demand(struct stock *stock, millis now)
{
    stock->wanted_until = now + DEMAND_PERIOD;
}

struct ticket stock_issue(struct node_key *key, node_set avoid)
{
    struct stock *stock = stock_of(key);
    struct batch *best = NULL;
    FOR_EACH_BATCH (batch, stock) {
        if (batch->unissued > 0 && (batch->signers & avoid) == 0 &&
            key_may_use(key, &batch->epoch) &&
            (best == NULL || epoch_compare(&batch->epoch, &best->epoch) > 0))
            best = batch;
    }
    if (best == NULL)
        return (struct ticket){0};

    struct ticket ticket = {best->signers, best->id, .position = best->size - best->unissued--};
    memcpy(ticket.tag, best->tags.data + (size_t)ticket.position * TICKET_TAG_LEN, TICKET_TAG_LEN);
    stock->recently_issued++;
    stock->slack -= stock->slack > 0;
    return ticket;
}

const struct curve *stock_redeem(struct node_key *key, const struct ticket *ticket,
                                 struct buffer *presignature)
{
    struct batch *batch = NULL;
    size_t position = ticket->position;
    TAILQ_FOREACH (batch, &stock_of(key)->batches, in_stock) {
        if (id_compare_var(&batch->id, &ticket->batch) == 0)
            break;
    }
    if (batch == NULL || position >= batch->size || batch->used[position] ||
        !key_may_use(key, &batch->epoch) ||
        CRYPTO_memcmp(ticket->tag, batch->tags.data + position * TICKET_TAG_LEN, TICKET_TAG_LEN) !=
            0)
        return NULL;

    size_t len = presignature_len(batch->curve);
    uint8_t *stored = batch->presignatures.data + position * len;
    batch->used[position] = true;
    batch->unused--;
    put_bytes(presignature, stored, len);
    wipe(stored, len);
    return batch->curve;
}

bool unused_tickets_allow_more(struct unused_tickets *unused, millis now)
{
    millis forgiven = latest(now - unused->counted_at, 0) / UNUSED_TICKET_EXPIRY;
    unused->counted_at += forgiven * UNUSED_TICKET_EXPIRY;
    unused->tickets -= (unsigned)earliest(forgiven, unused->tickets);
    return unused->tickets < UNUSED_TICKETS_MAX;
}

/* One leader's batches here. */
struct batch_totals {
    unsigned of_key;
    size_t bytes;
    struct batch *oldest_of_key;
    struct batch *oldest;
    struct node_key *key_of_oldest;
};

static void count(struct batch_totals *totals, struct node_key *key, bool is_subject,
                  unsigned leader)
{
    FOR_EACH_BATCH (batch, stock_of(key)) {
        if (batch->leader != leader)
            continue;
        totals->bytes += batch->presignatures.len;
        if (is_subject && totals->of_key++ == 0)
            totals->oldest_of_key = batch;
        if (totals->oldest == NULL || batch->made_at < totals->oldest->made_at) {
            totals->oldest = batch;
            totals->key_of_oldest = key;
        }
    }
}

/* The key gets no refill until its next use, or keys would push each other out in turn. */
static void make_room(struct node_key *key, struct batch *batch)
{
    if (batch->unissued > 0)
        stock_of(key)->wanted_until = stock_of(key)->refill.peers_want_until = 0;
    stock_remove(stock_of(key), batch);
}

static bool evict_one(struct node *node, struct node_key *key, const struct batch *newcomer)
{
    size_t fair = node->limits.stock_bytes / set_size(node->ring.roster.nodes);
    struct batch_totals totals = {0};
    FOR_EACH_KEY (each, &node->ring) {
        if (stock_of(each) != NULL)
            count(&totals, each, each == key, newcomer->leader);
    }
    if (totals.of_key >= BATCHES_PER_KEY_MAX)
        stock_remove(stock_of(key), totals.oldest_of_key);
    else if (totals.oldest != NULL &&
             totals.bytes + newcomer->presignatures.len > (fair < BYTES_MAX ? fair : BYTES_MAX))
        make_room(totals.key_of_oldest, totals.oldest);
    else
        return false;
    return true;
}

void batch_store(struct node *node, struct node_key *key, struct batch *batch)
{
    keyring_lock(&node->ring);
    while (evict_one(node, key, batch))
        continue;
    TAILQ_INSERT_TAIL(&stock_of(key)->batches, batch, in_stock);
    keyring_unlock(&node->ring);
}

/* Returns the signers of the batches that died because `witness` has lost one of `lost`. */
static node_set remove_dead(struct node *node, struct node_key *key, unsigned witness,
                            node_set lost)
{
    node_set affected = 0;
    if (stock_of(key) == NULL || TAILQ_EMPTY(&stock_of(key)->batches))
        return 0;
    keyring_lock(&node->ring);
    FOR_EACH_BATCH (batch, stock_of(key)) {
        bool is_broken = set_has(batch->signers, witness) && (batch->signers & lost) != 0;
        affected |= is_broken ? batch->signers : 0;
        if (is_broken || batch->unused == 0 || !key_may_use(key, &batch->epoch) ||
            node->now >= batch->made_at + BATCH_LIFE)
            stock_remove(stock_of(key), batch);
    }
    keyring_unlock(&node->ring);
    return affected;
}

void batches_drop_lost(struct node *node, unsigned witness, node_set lost)
{
    node_set affected = 0;
    FOR_EACH_KEY (key, &node->ring)
        affected |= remove_dead(node, key, witness, lost);
    FOR_EACH_NODE (i, witness == node->self ? affected & node_peers(node) : 0)
        node->mesh.peer[i].lost_signers |= lost;
}

void batches_expire(struct node *node, struct node_key *key)
{
    (void)remove_dead(node, key, 0, 0);
}
