#include "node/presign/schedule.h"

#include "node/presign/refill.h"

/* Call these three with the keyring locked. */

static void make_line_due(struct stock_index *index, enum stock_line line)
{
    while (!TAILQ_EMPTY(&index->lines[line]))
        stock_line_up(TAILQ_FIRST(&index->lines[line]), LINE_DUE);
}

/* Staging, adopting and erasing an epoch all count as changes of its key. */
static void follow_changes(struct keyring *ring)
{
    struct stock_index *index = &ring->stocks;
    for (struct config_item *item = TAILQ_LAST(&ring->changes, item_queue);
         item != NULL && item->changed_at > index->seen_change;
         item = TAILQ_PREV(item, item_queue, in_order)) {
        if (item->key != NULL && stock_of(item->key) != NULL)
            stock_line_up(stock_of(item->key), LINE_DUE);
        index->news++;
    }
    index->seen_change = ring->last_change;
}

static void follow_polls(struct node *node)
{
    struct stock_index *index = &node->ring.stocks;
    const struct peer_view *peers = &node->peers;
    struct stock *stock = NULL;
    index->lagging = node_peers(node) & ~peers->reachable;
    if (peers->reachable != index->seen_reachable) {
        TAILQ_FOREACH (stock, &index->in_use, in_use)
            stock_line_up(stock, LINE_DUE);
    } else if (peers->round == index->seen_round && peers->fresh == index->seen_fresh) {
        return;
    }
    make_line_due(index, LINE_HOLDERS);
    index->news++;
    index->seen_round = peers->round;
    index->seen_fresh = peers->fresh;
    index->seen_reachable = peers->reachable;
}

static void find_due(struct node *node)
{
    struct stock_index *index = &node->ring.stocks;
    keyring_lock(&node->ring);
    while (!TAILQ_EMPTY(&index->in_use) && node->now >= TAILQ_FIRST(&index->in_use)->in_use_until)
        stock_let_idle(TAILQ_FIRST(&index->in_use));
    follow_changes(&node->ring);
    follow_polls(node);
    if (node->now >= index->retry_at) {
        make_line_due(index, LINE_RETRY);
        index->retry_at = NEVER;
    }
    keyring_unlock(&node->ring);
}

/* Call it with the keyring locked. A key for which a client waits gets room before the others. */
static void wait_in(struct stock *stock, enum stock_line line)
{
    struct stock_index *index = stock->index;
    stock_line_up(stock, line);
    if (line == LINE_RETRY)
        index->retry_at = earliest(index->retry_at, stock->refill.retry_at);
    if (line == LINE_ROOM && stock->refill.waiting > 0) {
        TAILQ_REMOVE(&index->lines[line], stock, in_line);
        TAILQ_INSERT_HEAD(&index->lines[line], stock, in_line);
    }
}

/* Looks at the first stock of the line. Returns what that waits for, or LINE_COUNT for none. */
static enum stock_line serve_first(struct node *node, enum stock_line line)
{
    keyring_lock(&node->ring);
    struct stock *stock = TAILQ_FIRST(&node->ring.stocks.lines[line]);
    bool is_in_use = stock != NULL && stock->is_in_use;
    if (stock != NULL)
        stock_line_up(stock, LINE_NONE);
    keyring_unlock(&node->ring);
    if (stock == NULL)
        return LINE_COUNT;

    batches_drop_spent(node, stock->key);
    enum stock_line next = is_in_use ? refill_key(node, stock->key) : LINE_NONE;
    keyring_lock(&node->ring);
    /* A worker may have made it due again. */
    if (next != LINE_NONE && (stock->line == LINE_NONE || next != LINE_HOLDERS))
        wait_in(stock, next);
    keyring_unlock(&node->ring);
    return next;
}

/* A stock that finds no room goes to the end of the line, so that keys take turns. */
static void serve_room(struct node *node)
{
    enum stock_line next = LINE_NONE;
    while (next != LINE_ROOM && next != LINE_COUNT && refill_has_room(node, node->self, 1, 1))
        next = serve_first(node, LINE_ROOM);
}

void schedule_tick(struct node *node)
{
    batches_drop_old(node);
    refill_find_stalls(node);
    find_due(node);
    serve_room(node);
    while (serve_first(node, LINE_DUE) != LINE_COUNT)
        continue;
    (void)node_is_due(node, node->ring.stocks.retry_at);
}
