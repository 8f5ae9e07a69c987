#include "node/presign/stock.h"

#include "base/secret/heap.h"
#include "crypto/ecdsa/sign.h"
#include "crypto/random.h"
#include "node/presign/reserve.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

/* Each operation in flight may hold one, and many workers may share a key file. */
#define UNUSED_TICKETS_MAX 2048
#define UNUSED_TICKET_EXPIRY 10
#define BATCH_LIFE 600000
/* With all nodes up, clients take three times as long to use up a reserve as with one down. */
#define RESERVE_LIVES 5
/* These three are for each leader. A ticket that is never used keeps its batch alive. */
#define OPENED_PER_KEY_MAX 64
#define BATCHES_MAX 16384
#define BYTES_MAX ((size_t)32 << 20)
_Static_assert(BATCHES_MAX < 1 << HOLDING_RANKS, "every holding has a rank");

void *stock_new(struct keyring *ring, struct node_key *key)
{
    struct stock *stock = calloc(1, sizeof(*stock));
    if (stock == NULL)
        return NULL;
    TAILQ_INIT(&stock->batches);
    TAILQ_INIT(&stock->ready);
    TAILQ_INIT(&stock->spent);
    stock->index = &ring->stocks;
    stock->key = key;
    return stock;
}

static size_t row_len(const struct batch *batch)
{
    return TICKET_TAG_LEN + presignature_len(batch->curve);
}

static size_t batch_bytes(const struct batch *batch)
{
    return sizeof(*batch) + batch->size * row_len(batch);
}

static uint8_t *batch_tag(struct batch *batch, size_t position)
{
    return batch->rows + position * row_len(batch);
}

uint8_t *batch_ciphertext(struct batch *batch, size_t position)
{
    return batch_tag(batch, position) + TICKET_TAG_LEN;
}

static void batch_free(struct batch *batch)
{
    if (batch->secret != NULL)
        wipe(batch->secret, sizeof(*batch->secret));
    heap_release(batch->secret);
    wipe(batch, batch_bytes(batch));
    free(batch);
}

struct batch *batch_new(const struct batch *header, struct span tags, struct span presignatures)
{
    size_t len = presignature_len(header->curve);
    struct batch *batch = malloc(batch_bytes(header));
    if (batch == NULL)
        return NULL;
    *batch = *header;
    batch->unused = batch->size;
    batch->secret = heap_take(sizeof(*batch->secret));
    if (batch->secret == NULL || !random_from_kernel(batch->secret->key, IDLE_KEY_LEN)) {
        batch_free(batch);
        return NULL;
    }
    memset(batch->secret->used, 0, sizeof(batch->secret->used));
    for (size_t n = 0; n < batch->size; n++) {
        memcpy(batch_tag(batch, n), tags.data + n * TICKET_TAG_LEN, TICKET_TAG_LEN);
        idle_row_cipher(batch->secret->key, n, (struct span){presignatures.data + n * len, len},
                        batch_ciphertext(batch, n));
    }
    return batch;
}

static struct holding *holding_of(const struct batch *batch)
{
    return batch->stock->of_leader[batch->leader];
}

static unsigned rank_of(unsigned count)
{
    unsigned rank = 0;
    while ((count >>= 1) > 0)
        rank++;
    return rank;
}

static void set_count(struct leader_batches *led, struct holding *holding, unsigned count)
{
    if (holding->count > 0)
        TAILQ_REMOVE(&led->by_rank[rank_of(holding->count)], holding, in_rank);
    if (count > 0)
        TAILQ_INSERT_TAIL(&led->by_rank[rank_of(count)], holding, in_rank);
    holding->count = count;
}

static void count_as_gone(const struct batch *batch, unsigned presignatures)
{
    struct holding *holding = holding_of(batch);
    holding->unused -= presignatures;
    if (epoch_compare(&batch->epoch, &holding->highest) == 0)
        holding->unused_in_highest -= presignatures;
}

static void leave_used_list(struct batch *batch)
{
    if (batch->unused == 0) {
        TAILQ_REMOVE(&batch->stock->spent, batch, in_used);
    } else if (batch->unused < batch->size) {
        TAILQ_REMOVE(&holding_of(batch)->opened, batch, in_used);
        holding_of(batch)->opened_count--;
    }
}

static void count_use(struct batch *batch)
{
    if (batch->unused == 1) {
        leave_used_list(batch);
        TAILQ_INSERT_TAIL(&batch->stock->spent, batch, in_used);
    } else if (batch->unused == batch->size) {
        TAILQ_INSERT_TAIL(&holding_of(batch)->opened, batch, in_used);
        holding_of(batch)->opened_count++;
    }
    batch->unused--;
    count_as_gone(batch, 1);
}

static void remove_batch(struct batch *batch)
{
    struct stock *stock = batch->stock;
    struct holding *holding = holding_of(batch);
    struct leader_batches *led = &stock->index->of_leader[batch->leader];
    table_remove(&stock->by_id, &batch->id);
    TAILQ_REMOVE(&stock->batches, batch, in_stock);
    TAILQ_REMOVE(&led->by_age, batch, of_leader);
    TAILQ_REMOVE(&holding->batches, batch, in_holding);
    if (batch->unissued > 0)
        TAILQ_REMOVE(&stock->ready, batch, in_ready);
    leave_used_list(batch);
    count_as_gone(batch, batch->unused);
    set_count(led, holding, holding->count - 1);
    if (holding->count == 0) {
        free(holding);
        stock->of_leader[batch->leader] = NULL;
    }
    led->count--;
    led->bytes -= batch_bytes(batch);
    batch_free(batch);
}

void stock_free(void *state)
{
    struct stock *stock = state;
    FOR_EACH_BATCH (batch, stock)
        remove_batch(batch);
    table_free(&stock->by_id);
    stock_let_idle(stock);
    stock_line_up(stock, LINE_NONE);
    stock->index->news++;
    free(stock);
}

unsigned stock_count_tickets(const struct node_key *key)
{
    unsigned tickets = 0;
    FOR_EACH_READY_BATCH (batch, stock_of(key))
        tickets += batch->unissued;
    return tickets;
}

void stock_line_up(struct stock *stock, enum stock_line line)
{
    if (stock->line == line)
        return;
    if (stock->line != LINE_NONE)
        TAILQ_REMOVE(&stock->index->lines[stock->line], stock, in_line);
    if (line != LINE_NONE)
        TAILQ_INSERT_TAIL(&stock->index->lines[line], stock, in_line);
    stock->line = line;
}

static void leave_use(struct stock *stock)
{
    if (!stock->is_in_use)
        return;
    TAILQ_REMOVE(&stock->index->in_use, stock, in_use);
    stock->index->in_use_count--;
    stock->is_in_use = false;
}

bool stock_keep_up(struct stock *stock, millis now)
{
    bool was_idle = !stock->is_in_use;
    leave_use(stock);
    TAILQ_INSERT_TAIL(&stock->index->in_use, stock, in_use);
    stock->index->in_use_count++;
    stock->is_in_use = true;
    stock->in_use_until = now + DEMAND_PERIOD;
    if (was_idle)
        stock_line_up(stock, LINE_DUE);
    return was_idle;
}

void stock_let_idle(struct stock *stock)
{
    leave_use(stock);
    stock->wanted_until = 0;
}

struct ticket stock_issue(struct node_key *key, node_set avoid)
{
    struct stock *stock = stock_of(key);
    struct batch *best = NULL;
    FOR_EACH_READY_BATCH (batch, stock) {
        node_set partners = batch->signers & ~node_bit(batch->leader);
        if ((partners & avoid) != 0 || !key_may_use(key, &batch->epoch) ||
            (best != NULL && epoch_compare(&batch->epoch, &best->epoch) <= 0))
            continue;
        best = batch;
        if (key->held != NULL && epoch_compare(&best->epoch, &key->held->record->epoch) == 0)
            break;
    }
    if (best == NULL)
        return (struct ticket){0};

    struct ticket ticket = {best->signers, best->id, .position = best->size - best->unissued--};
    memcpy(ticket.tag, batch_tag(best, ticket.position), TICKET_TAG_LEN);
    if (best->unissued == 0)
        TAILQ_REMOVE(&stock->ready, best, in_ready);
    stock->recently_issued++;
    stock->issued_in_epoch += stock->issued_in_epoch < BATCH_MAX;
    stock->slack -= stock->slack > 0;
    return ticket;
}

const struct curve *stock_redeem(struct node_key *key, const struct ticket *ticket,
                                 struct buffer *presignature)
{
    struct batch *batch = table_find(&stock_of(key)->by_id, &ticket->batch);
    size_t position = ticket->position;
    uint8_t bit = (uint8_t)(1U << (position % 8));
    if (batch == NULL || position >= batch->size ||
        (batch->secret->used[position / 8] & bit) != 0 || !key_may_use(key, &batch->epoch) ||
        CRYPTO_memcmp(ticket->tag, batch_tag(batch, position), TICKET_TAG_LEN) != 0)
        return NULL;

    size_t len = presignature_len(batch->curve);
    uint8_t *stored = batch_ciphertext(batch, position);
    uint8_t *clear = buffer_extend(presignature, len);
    if (clear == NULL)
        return NULL;
    batch->secret->used[position / 8] |= bit;
    idle_row_cipher(batch->secret->key, position, (struct span){stored, len}, clear);
    wipe(stored, len);
    count_use(batch);
    if (batch->unused == 0) {
        wipe(batch->secret->key, IDLE_KEY_LEN);
        if (stock_of(key)->line == LINE_NONE)
            stock_line_up(stock_of(key), LINE_DUE);
    }
    return batch->curve;
}

bool unused_tickets_allow_more(struct unused_tickets *unused, millis now)
{
    millis forgiven = latest(now - unused->counted_at, 0) / UNUSED_TICKET_EXPIRY;
    unused->counted_at += forgiven * UNUSED_TICKET_EXPIRY;
    unused->tickets -= (unsigned)earliest(forgiven, unused->tickets);
    return unused->tickets < UNUSED_TICKETS_MAX;
}

static void remove_spent(struct stock *stock)
{
    for (struct batch *batch = TAILQ_FIRST(&stock->spent), *next = NULL; batch != NULL;
         batch = next) {
        next = TAILQ_NEXT(batch, in_used);
        remove_batch(batch);
    }
}

/* A signer cannot see which tickets are out, so any batch that has been used counts as opened. */
static void limit_opened(struct stock *stock, unsigned leader)
{
    while (stock->of_leader[leader] != NULL &&
           stock->of_leader[leader]->opened_count > OPENED_PER_KEY_MAX)
        remove_batch(TAILQ_FIRST(&stock->of_leader[leader]->opened));
}

/* Of the key with the most, to within a factor of two. The leader must have a batch. */
static struct batch *oldest_of_fullest(const struct leader_batches *led)
{
    unsigned rank = HOLDING_RANKS - 1;
    while (TAILQ_EMPTY(&led->by_rank[rank]))
        rank--;
    return TAILQ_FIRST(&TAILQ_FIRST(&led->by_rank[rank])->batches);
}

static void make_room(struct node *node, const struct batch *newcomer)
{
    struct leader_batches *led = &node->ring.stocks.of_leader[newcomer->leader];
    size_t fair = node->limits.stock_bytes / set_size(node->ring.roster.nodes) / BATCH_SECRET_BYTES;
    size_t most = fair < BATCHES_MAX ? fair : BATCHES_MAX;
    while (led->count > 0 &&
           (led->count >= most || led->bytes + batch_bytes(newcomer) > BYTES_MAX)) {
        struct batch *oldest = oldest_of_fullest(led);
        /* With a refill, keys would push each other out in turn. */
        if (oldest->unissued > 0)
            stock_let_idle(oldest->stock);
        remove_batch(oldest);
    }
}

static bool join_holding(struct batch *batch)
{
    struct holding *holding = holding_of(batch);
    if (holding == NULL) {
        holding = calloc(1, sizeof(*holding));
        if (holding == NULL)
            return false;
        TAILQ_INIT(&holding->batches);
        TAILQ_INIT(&holding->opened);
        batch->stock->of_leader[batch->leader] = holding;
    }
    if (holding->count == 0 || epoch_compare(&batch->epoch, &holding->highest) > 0) {
        holding->highest = batch->epoch;
        holding->unused_in_highest = 0;
    }
    if (epoch_compare(&batch->epoch, &holding->highest) == 0)
        holding->unused_in_highest += batch->size;
    holding->unused += batch->size;
    TAILQ_INSERT_TAIL(&holding->batches, batch, in_holding);
    set_count(&batch->stock->index->of_leader[batch->leader], holding, holding->count + 1);
    return true;
}

static bool insert_batch(struct node *node, struct batch *batch, struct error *err)
{
    struct stock *stock = batch->stock;
    struct leader_batches *led = &stock->index->of_leader[batch->leader];
    remove_spent(stock);
    if (table_find(&stock->by_id, &batch->id) != NULL)
        return FAIL(err, ERROR_MALFORMED, "the batch has the id of an earlier one");
    limit_opened(stock, batch->leader);
    make_room(node, batch);
    if (!table_insert(&stock->by_id, batch))
        return FAIL_MEMORY(err);
    if (!join_holding(batch)) {
        table_remove(&stock->by_id, &batch->id);
        return FAIL_MEMORY(err);
    }
    if (TAILQ_EMPTY(&stock->batches) || epoch_compare(&batch->epoch, &stock->lowest) < 0)
        stock->lowest = batch->epoch;
    TAILQ_INSERT_TAIL(&stock->batches, batch, in_stock);
    if (batch->unissued > 0)
        TAILQ_INSERT_TAIL(&stock->ready, batch, in_ready);
    TAILQ_INSERT_TAIL(&led->by_age, batch, of_leader);
    led->count++;
    led->bytes += batch_bytes(batch);
    return true;
}

bool batch_store(struct node *node, struct node_key *key, struct batch *batch, struct error *err)
{
    batch->stock = stock_of(key);
    keyring_lock(&node->ring);
    bool is_stored = insert_batch(node, batch, err);
    keyring_unlock(&node->ring);
    if (!is_stored)
        batch_free(batch);
    return is_stored;
}

/*
 * A leader must not issue tickets for a batch that a signer has dropped. A signer does not know its
 * leader's setting, and version 0.1.0 keeps no batch for longer than BATCH_LIFE.
 */
millis batch_life(const struct node *node, unsigned leader)
{
    millis seconds = leader == node->self ? node->limits.reserve_seconds : RESERVE_SECONDS_MAX;
    if (leader == node->self && !set_within(node_peers(node), node->ring.stocks.keep_much))
        return BATCH_LIFE;
    return latest(BATCH_LIFE, seconds * 1000 * RESERVE_LIVES);
}

millis batch_end(const struct node *node, const struct batch *batch)
{
    return batch->made_at + batch_life(node, batch->leader);
}

void batches_drop_spent(struct node *node, struct node_key *key)
{
    struct stock *stock = stock_of(key);
    keyring_lock(&node->ring);
    remove_spent(stock);
    if (!key_may_use(key, &stock->lowest)) {
        FOR_EACH_BATCH (batch, stock) {
            if (!key_may_use(key, &batch->epoch))
                remove_batch(batch);
        }
        stock->lowest = key->adopted->epoch;
    }
    keyring_unlock(&node->ring);
}

static void drop_and_refill(struct node *node, struct batch *batch)
{
    keyring_lock(&node->ring);
    if (batch->unissued > 0)
        stock_line_up(batch->stock, LINE_DUE);
    remove_batch(batch);
    keyring_unlock(&node->ring);
}

void batches_drop_old(struct node *node)
{
    FOR_EACH_NODE (leader, ALL_NODES) {
        for (struct batch *batch = TAILQ_FIRST(&node->ring.stocks.of_leader[leader].by_age),
                          *next = NULL;
             batch != NULL && node->now >= batch_end(node, batch); batch = next) {
            next = TAILQ_NEXT(batch, of_leader);
            drop_and_refill(node, batch);
        }
    }
}

void batches_drop_lost(struct node *node, unsigned witness, node_set lost)
{
    node_set affected = 0;
    FOR_EACH_NODE (leader, lost != 0 ? ALL_NODES : 0) {
        for (struct batch *batch = TAILQ_FIRST(&node->ring.stocks.of_leader[leader].by_age),
                          *next = NULL;
             batch != NULL; batch = next) {
            next = TAILQ_NEXT(batch, of_leader);
            if (!set_has(batch->signers, witness) || (batch->signers & lost) == 0)
                continue;
            affected |= batch->signers;
            drop_and_refill(node, batch);
        }
    }
    FOR_EACH_NODE (i, witness == node->self ? affected & node_peers(node) : 0)
        node->mesh.peer[i].lost_signers |= lost;
}
