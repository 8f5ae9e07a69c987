#include "node/config/merge.h"
#include "node/epochs/lifecycle.h"

#include <stdlib.h>

#define POLL_PERIOD 2000
/* Hints that come closer together than this share a round. */
#define ROUND_GAP 2
#define ROUND_PATIENCE 1000
#define ANSWER_TIMEOUT 10000
#define STARTUP_PATIENCE 2000

static void put_peer_epochs(struct buffer *out, const struct node *node, const struct node_key *key)
{
    const struct epoch *adopted = key->adopted != NULL ? &key->adopted->epoch : NULL;
    const struct held_share *held_share =
        adopted != NULL ? key_held_share(key, &adopted->id) : NULL;
    put_peer_epochs_header(out, adopted, held_share != NULL ? held_share->date : 0,
                           staging_is_full(node, key));
    put_held_epochs(out, key);
}

static const struct config_item *first_change_after(const struct keyring *ring, uint64_t position)
{
    const struct config_item *first = NULL;
    for (const struct config_item *item = TAILQ_LAST(&ring->changes, item_queue);
         item != NULL && item->changed_at > position; item = TAILQ_PREV(item, item_queue, in_order))
        first = item;
    return first;
}

bool poll_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    struct page_header header = {.can_write = !node->write_failed,
                                 .date = node->now + node->date_offset,
                                 .suspects = suspects_now(node),
                                 .protection = node->protection,
                                 .keeps_history = true};
    get_cursor(&call->message.body, &header.cursor);
    if (!message_done(&call->message, err))
        return false;
    if (!id_equal(&header.cursor.boot, &node->boot))
        header.cursor = (struct cursor){.boot = node->boot};

    struct buffer items = {0};
    const struct config_item *item = first_change_after(&node->ring, header.cursor.position);
    for (; item != NULL && items.len < POLL_PAGE_SIZE; item = TAILQ_NEXT(item, in_order)) {
        struct buffer peer_epochs = {0};
        if (item->key != NULL)
            put_peer_epochs(&peer_epochs, node, item->key);
        put_blob(&items, item->entry->encoded);
        put_nested(&items, &peer_epochs);
        header.cursor.position = item->changed_at;
    }
    header.more = item != NULL;
    put_page_header(&call->reply, &header);
    put_span(&call->reply, buffer_span(&items));
    call->reply.failed |= items.failed;
    buffer_free(&items);
    return true;
}

void poll_soon(struct node *node)
{
    node->polling.wanted = true;
    node_wake_now(node);
}

static void ask(struct node *node, unsigned index)
{
    struct peer_poll *peer = &node->polling.peer[index];
    struct buffer request = {0};
    put_request_header(&request, MESSAGE_POLL, ++peer->tag);
    put_cursor(&request, &peer->cursor);
    mesh_send(node, index, &request);
    peer->awaited = true;
    peer->asked_in_round = node->polling.round;
    peer->asked_at = node->now;
}

void poll_peer_connected(struct node *node, unsigned peer)
{
    ask(node, peer);
}

void poll_peer_lost(struct node *node, unsigned peer)
{
    struct polling *polling = &node->polling;
    polling->peer[peer].awaited = false;
    polling->waiting &= ~node_bit(peer);
    polling->fresh &= ~node_bit(peer);
    polling->reachable &= ~node_bit(peer);
}

static void drop_reports(struct node *node, unsigned peer)
{
    node->polling.fresh &= ~node_bit(peer);
    for (size_t i = 0; i < node->ring.items.count; i++) {
        struct config_item *item = node->ring.items.rows[i];
        item->shared_with &= ~node_bit(peer);
        if (item->key != NULL) {
            free(item->key->reports[peer]);
            item->key->reports[peer] = NULL;
        }
    }
}

void poll_forget(struct node *node, unsigned peer)
{
    poll_peer_lost(node, peer);
    drop_reports(node, peer);
    node->polling.peer[peer].cursor = (struct cursor){0};
    node->polling.silent &= ~node_bit(peer);
}

static bool take_item(struct node *node, unsigned peer, struct reader *in, struct error *err)
{
    struct span entry = get_blob(in);
    struct span peer_epochs = get_blob(in);
    struct config_item *item = merge_entry(node, entry, err);
    if (item == NULL && err->code == ERROR_VERSION) {
        node_log(node, LOG_LEVEL_REFUSAL, "node %s: %s", node_name(node, peer), err->text);
        return true;
    }
    if (item == NULL || !mesh_is_open(node, peer))
        return item != NULL;
    item->shared_with &= ~node_bit(peer);
    item->shared_with |= span_equal(item->entry->encoded, entry) ? node_bit(peer) : 0;
    if (item->key == NULL)
        return true;
    free(item->key->reports[peer]);
    item->key->reports[peer] = peer_epochs_decode(peer_epochs, err);
    item->key->needs_update = true;
    return item->key->reports[peer] != NULL;
}

static void note_answer(struct polling *polling, unsigned peer)
{
    polling->waiting &= ~node_bit(peer);
    polling->fresh |= node_bit(peer);
    polling->reachable |= node_bit(peer);
    polling->ever_answered |= node_bit(peer);
}

bool poll_take_page(struct node *node, unsigned index, struct message *reply, struct error *err)
{
    struct peer_poll *peer = &node->polling.peer[index];
    struct page_header header;
    if (!peer->awaited || reply->tag != peer->tag)
        return true;
    get_page_header(&reply->body, &header);
    if (!id_equal(&header.cursor.boot, &peer->cursor.boot)) {
        if (!id_is_zero(&peer->cursor.boot))
            node_peer_broke(node, index);
        drop_reports(node, index);
        peer->cursor = (struct cursor){0};
    }
    /* A roster in the page may retire this very link. */
    while (reader_has_more(&reply->body) && mesh_is_open(node, index)) {
        if (!take_item(node, index, &reply->body, err))
            return false;
    }
    if (!mesh_is_open(node, index))
        return true;
    if (!message_done(reply, err))
        return false;
    if (header.more && header.cursor.position <= peer->cursor.position)
        return FAIL(err, ERROR_MALFORMED, "its pages do not advance");

    peer->awaited = false;
    peer->cursor = header.cursor;
    peer->can_write = header.can_write;
    node->polling.silent &= ~node_bit(index);
    if (header.more || peer->asked_in_round != node->polling.round)
        ask(node, index);
    else
        note_answer(&node->polling, index);
    return true;
}

static void start_round(struct node *node)
{
    struct polling *polling = &node->polling;
    polling->round++;
    polling->round_started_at = node->now;
    polling->round_ends_at = node->now + ROUND_PATIENCE;
    polling->has_redialled = polling->wanted = false;
    polling->fresh = 0;
    FOR_EACH_NODE (i, node_peers(node)) {
        if (mesh_connect(node, i) && !set_has(polling->silent, i))
            polling->waiting |= node_bit(i);
        if (mesh_is_open(node, i) && !polling->peer[i].awaited)
            ask(node, i);
    }
}

/* A firewall may have forgotten the link of a peer that is well, and a new link gets through. */
static void redial_overdue_peers(struct node *node)
{
    struct polling *polling = &node->polling;
    if (polling->has_redialled || node->now < polling->round_ends_at)
        return;
    polling->has_redialled = true;
    FOR_EACH_NODE (i, polling->waiting) {
        if (mesh_redial(node, i))
            polling->round_ends_at = node->now + ROUND_PATIENCE;
    }
}

static void finish_round_if_over(struct node *node)
{
    struct polling *polling = &node->polling;
    if (polling->finished_round == polling->round ||
        (polling->waiting != 0 && !node_is_due(node, polling->round_ends_at)))
        return;
    polling->silent |= polling->waiting;
    polling->waiting = 0;
    polling->reachable = polling->fresh;
    polling->finished_round = polling->round;
}

/* A node that was down may have missed a revocation, so it asks around before it serves. */
static void start_serving_when_informed(struct node *node)
{
    if (node->ring.serving || (!set_within(node_peers(node), node->polling.ever_answered) &&
                               !node_is_due(node, node->started_at + STARTUP_PATIENCE)))
        return;
    keyring_start_serving(&node->ring);
    node_log(node, LOG_LEVEL_EVENT, "ready");
}

void poll_tick(struct node *node)
{
    struct polling *polling = &node->polling;
    FOR_EACH_NODE (i, node_peers(node)) {
        if (polling->peer[i].awaited && mesh_is_open(node, i) &&
            node_is_due(node, polling->peer[i].asked_at + ANSWER_TIMEOUT))
            mesh_fail(node, i, "no answer in time");
    }
    redial_overdue_peers(node);
    finish_round_if_over(node);
    if (polling->finished_round == polling->round &&
        node_is_due(node,
                    polling->round_started_at + (polling->wanted ? ROUND_GAP : POLL_PERIOD))) {
        start_round(node);
        (void)node_is_due(node, node->now + (polling->waiting != 0 ? ROUND_PATIENCE : 1));
    }
    start_serving_when_informed(node);
}
