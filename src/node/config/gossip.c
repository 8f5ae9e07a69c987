#include "node/config/gossip.h"

#include "node/config/merge.h"
#include "node/peers/mesh.h"
#include "protocol/policy_message.h"

#include <stdlib.h>

#define POLL_PERIOD 2000
/* Hints that come closer together than this share a round. */
#define ROUND_GAP 2
#define ROUND_PATIENCE 1000
#define ANSWER_TIMEOUT 10000
#define STARTUP_PATIENCE 2000

static void ask(struct node *node, unsigned index)
{
    struct peer_poll *peer = &node->gossip.peer[index];
    struct buffer request = {0};
    put_request_header(&request, MESSAGE_POLL, ++peer->tag);
    put_cursor(&request, peer->is_config_only
                             ? &peer->config_cursor
                             : &(struct cursor){node->peers.boot[index], peer->position});
    mesh_send(node, index, &request);
    peer->awaited = true;
    peer->asked_in_round = node->peers.round;
    peer->asked_at = node->now;
}

static void drop_reports(struct node *node, unsigned peer)
{
    node->peers.fresh &= ~node_bit(peer);
    node->peers.boot[peer] = (struct id){0};
    node->gossip.peer[peer].position = 0;
    for (size_t i = 0; i < node->ring.items.count; i++) {
        struct config_item *item = node->ring.items.rows[i];
        item->shared_with &= ~node_bit(peer);
        if (item->key != NULL) {
            free(item->key->reports[peer]);
            item->key->reports[peer] = NULL;
        }
    }
}

/* Asking anew changes the tag, so that a page on its way does not move the cursor on again. */
static void poll_everything_again(struct node *node)
{
    node->gossip.ever_answered = 0;
    FOR_EACH_NODE (i, node_peers(node)) {
        node->gossip.peer[i].position = node->gossip.peer[i].config_cursor.position = 0;
        if (mesh_is_open(node, i) || node->gossip.peer[i].awaited)
            ask(node, i);
    }
}

/* Reports go on from the last page that came on a proven link. */
static void follow_proofs(struct node *node)
{
    FOR_EACH_NODE (i, node_peers(node)) {
        if (node->gossip.peer[i].is_config_only && mesh_is_proven(node, i)) {
            node->gossip.peer[i].is_config_only = false;
            node->signals.connected |= node_bit(i);
        } else if (mesh_is_refused(node, i)) {
            node->peers.waiting &= ~node_bit(i);
            node->peers.fresh &= ~node_bit(i);
            node->peers.reachable &= ~node_bit(i);
        }
    }
}

void gossip_follow_links(struct node *node)
{
    struct node_signals *signals = &node->signals;
    if (signals->policy_changed)
        poll_everything_again(node);
    signals->policy_changed = false;
    follow_proofs(node);
    node_set gone = signals->lost | signals->replaced;
    node->peers.waiting &= ~gone;
    node->peers.fresh &= ~gone;
    node->peers.reachable &= ~gone;
    node->gossip.silent &= ~signals->replaced;
    FOR_EACH_NODE (i, signals->replaced)
        drop_reports(node, i);
    FOR_EACH_NODE (i, gone | signals->connected | signals->resumed) {
        if (set_has(gone, i))
            node->gossip.peer[i].awaited = false;
        else if (set_has(signals->connected, i) || node->gossip.peer[i].awaited)
            ask(node, i);
    }
    signals->broken |= gone;
    signals->lost = signals->replaced = signals->connected = signals->resumed = 0;
}

static bool take_item(struct node *node, unsigned peer, struct reader *in, struct error *err)
{
    struct span entry = get_blob(in);
    struct span epochs = get_blob(in);
    struct policy_head head;
    if (policy_notice_decode(entry, &head)) {
        merge_take_notice(node, peer, &head);
        return true;
    }
    struct config_item *item = merge_entry(node, entry, err);
    /* The peer may have another policy, or not have dropped what the newest one has ended. */
    if (item == NULL && err->code == ERROR_DENIED)
        return true;
    if (item == NULL && err->code == ERROR_VERSION) {
        node_log(node, LOG_LEVEL_REFUSAL, "node %s: %s", node_name(node, peer), err->text);
        return true;
    }
    if (item == NULL || !mesh_is_open(node, peer) || node->gossip.peer[peer].is_config_only)
        return item != NULL;
    item->shared_with &= ~node_bit(peer);
    item->shared_with |= span_equal_var(item->entry->encoded, entry) ? node_bit(peer) : 0;
    if (item->key == NULL)
        return true;
    free(item->key->reports[peer]);
    item->key->reports[peer] = peer_epochs_decode(epochs, err);
    keyring_needs_update(&node->ring, item->key, true);
    return item->key->reports[peer] != NULL;
}

static void note_answer(struct node *node, unsigned peer)
{
    node->peers.waiting &= ~node_bit(peer);
    node->peers.fresh |= node_bit(peer);
    node->peers.reachable |= node_bit(peer);
    node->gossip.ever_answered |= merge_is_behind(node, peer) ? 0 : node_bit(peer);
    node->gossip.peer[peer].answered_at = node->now;
}

/* A node that was suspended still counts its peers as reachable, so the time matters too. */
bool gossip_is_in_step(const struct node *node, unsigned peer)
{
    return set_has(node->peers.reachable & node->gossip.ever_answered, peer) &&
           node->now - node->gossip.peer[peer].answered_at < ANSWER_TIMEOUT;
}

static bool follow_config_cursor(struct node *node, unsigned index,
                                 const struct page_header *header, struct error *err)
{
    struct peer_poll *peer = &node->gossip.peer[index];
    if (header->more && id_equal(&header->cursor.boot, &peer->config_cursor.boot) &&
        header->cursor.position <= peer->config_cursor.position)
        return FAIL(err, ERROR_MALFORMED, "its pages do not advance");
    peer->awaited = false;
    peer->config_cursor = header->cursor;
    if (header->more)
        ask(node, index);
    return true;
}

bool gossip_take_page(struct node *node, unsigned index, struct message *reply, struct error *err)
{
    struct peer_poll *peer = &node->gossip.peer[index];
    struct page_header header;
    if (!peer->awaited || reply->tag != peer->tag)
        return true;
    peer_note_answer(&node->mesh.peer[index], node->now - peer->asked_at);
    get_page_header(&reply->body, &header);
    if (!peer->is_config_only && !mesh_is_proven(node, index)) {
        peer->is_config_only = true;
        peer->config_cursor = (struct cursor){0};
    }
    if (!peer->is_config_only && !id_equal(&header.cursor.boot, &node->peers.boot[index])) {
        if (!id_is_zero(&node->peers.boot[index]))
            node->signals.broken |= node_bit(index);
        drop_reports(node, index);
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
    if (peer->is_config_only)
        return follow_config_cursor(node, index, &header, err);
    if (header.more && header.cursor.position <= peer->position)
        return FAIL(err, ERROR_MALFORMED, "its pages do not advance");

    peer->awaited = false;
    peer->position = header.cursor.position;
    node->peers.boot[index] = header.cursor.boot;
    node->peers.writable &= ~node_bit(index);
    node->peers.writable |= header.can_write ? node_bit(index) : 0;
    node->gossip.silent &= ~node_bit(index);
    if (header.more || peer->asked_in_round != node->peers.round)
        ask(node, index);
    else
        note_answer(node, index);
    return true;
}

/* An answer may be lost with a link that is replaced, and the next link must be set up first. */
static millis round_ends_at(const struct node *node)
{
    return node->gossip.waiting_since + mesh_patience(node, ROUND_PATIENCE, 4);
}

static void start_round(struct node *node)
{
    node->peers.round++;
    node->peers.round_started_at = node->now;
    node->gossip.waiting_since = node->now;
    node->gossip.has_redialled = node->signals.wants_poll = false;
    node->peers.fresh = 0;
    FOR_EACH_NODE (i, node_peers(node)) {
        if (mesh_connect(node, i) && !set_has(node->gossip.silent, i))
            node->peers.waiting |= node_bit(i);
        if (mesh_is_open(node, i) && !node->gossip.peer[i].awaited)
            ask(node, i);
    }
}

/* A firewall may have forgotten the link of a peer that is well, and a new link gets through. */
static void redial_overdue_peers(struct node *node)
{
    if (node->gossip.has_redialled || node->now < round_ends_at(node))
        return;
    node->gossip.has_redialled = true;
    FOR_EACH_NODE (i, node->peers.waiting) {
        if (mesh_redial(node, i))
            node->gossip.waiting_since = node->now;
    }
}

static void finish_round_if_over(struct node *node)
{
    if (node->peers.finished_round == node->peers.round ||
        (node->peers.waiting != 0 && !node_is_due(node, round_ends_at(node))))
        return;
    node->gossip.silent |= node->peers.waiting;
    node->peers.waiting = 0;
    node->peers.reachable = node->peers.fresh;
    node->peers.finished_round = node->peers.round;
}

/* A node that was down may have missed a revocation, so it polls its peers before it serves. */
static void become_ready_when_informed(struct node *node)
{
    if (node->ring.ready ||
        (!set_within(node_peers(node), node->gossip.ever_answered) &&
         !node_is_due(node, node->started_at + mesh_patience(node, STARTUP_PATIENCE, 4))))
        return;
    keyring_set_ready(&node->ring);
    node_log(node, LOG_LEVEL_EVENT, "ready");
}

void gossip_tick(struct node *node)
{
    FOR_EACH_NODE (i, node_peers(node)) {
        if (node->gossip.peer[i].awaited && mesh_is_open(node, i) &&
            node_is_due(node, node->gossip.peer[i].asked_at + ANSWER_TIMEOUT))
            mesh_fail(node, i, "no answer in time");
    }
    gossip_follow_links(node);
    redial_overdue_peers(node);
    finish_round_if_over(node);
    if (node->peers.finished_round == node->peers.round &&
        node_is_due(node, node->peers.round_started_at +
                              (node->signals.wants_poll ? ROUND_GAP : POLL_PERIOD))) {
        start_round(node);
        (void)node_is_due(node, node->now + (node->peers.waiting != 0 ? ROUND_PATIENCE : 1));
    }
    become_ready_when_informed(node);
}
