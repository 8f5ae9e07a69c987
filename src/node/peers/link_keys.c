/* When the links of the mesh prove and renew. Whatever needs a write waits for the tick. */
#include "node/peers/link_keys.h"

#include "node/peers/link_key_store.h"
#include "node/peers/link_proof.h"
#include "node/peers/mesh.h"

#define ASKING_PERIOD 1000

/* A question is answered at once, so that the answer is ahead of the poll's that follows it. */
static void send_unless_write_is_due(struct proof_end end)
{
    if (!link_store_is_awaited(end.node) ||
        end.proof->sent.state.answer != end.proof->theirs.state.question)
        proof_send(end);
}

static void advance_inbound(struct node *node, unsigned index, struct inbound_link *slot)
{
    struct proof_end end = inbound_end(node, index, slot);
    bool has_proved_address = node->now < slot->proven_until;
    if (has_proved_address)
        proof_take_first_key(end);
    proof_judge(end);
    proof_renew(end, has_proved_address);
    mesh_release_held(node, index, slot);
    send_unless_write_is_due(end);
}

static void advance_dialled(struct node *node, unsigned index)
{
    struct proof_end end = dialled_end(node, index);
    proof_take_first_key(end);
    proof_judge(end);
    proof_take_offer(end);
    send_unless_write_is_due(end);
    mesh_flush(node, index);
}

/* A peer that was in another era has ignored our question. Its own shows that it has caught up. */
static void ask_again_if_ignored(struct node *node, unsigned index)
{
    struct link_proof *proof = dialled_end(node, index).proof;
    if (proof->question == 1 && proof->theirs.state.era == 0)
        proof->question++;
}

bool link_keys_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    struct link_key_message message;
    get_link_key_message(&call->message.body, &message);
    if (!message_done(&call->message, err))
        return false;
    call->unanswered = true;
    struct inbound_link *slot = mesh_inbound_slot(node, call);
    if (slot == NULL)
        return true;
    struct proof_end end = inbound_end(node, call->node, slot);
    end.proof->exporter = call->exporter;
    if (!proof_take(end, &message))
        return true;
    advance_inbound(node, call->node, slot);
    if (!set_has(node->link_store.heard, call->node))
        ask_again_if_ignored(node, call->node);
    node->link_store.heard |= node_bit(call->node);
    return true;
}

bool link_keys_take_reply(struct node *node, unsigned index, struct message *reply,
                          struct error *err)
{
    struct link_key_message message;
    get_link_key_message(&reply->body, &message);
    if (!message_done(reply, err))
        return false;
    if (proof_take(dialled_end(node, index), &message))
        advance_dialled(node, index);
    return true;
}

bool link_keys_restore(struct node *node, struct span keys, struct error *err)
{
    return link_store_restore(node, keys, err);
}

/* A link that wants nothing is left alone, and proves again only when it has something to carry. */
static bool needs_attention(struct node *node, unsigned index, struct inbound_link *slot)
{
    const struct link_proof *proof = inbound_end(node, index, slot).proof;
    const struct link_pair *pair = link_pair_of(node, index);
    if (pair == NULL || proof->theirs.state.era == 0)
        return false;
    return proof->sent.state.verdict != LINK_ACCEPTED || proof->theirs.state.wants_renewal ||
           proof->sent.state.question != proof->question || slot->has_hinted ||
           slot->held.len > 0 ||
           id_compare_var(&proof->theirs.state.confirmed, &pair->own[1].public_key) == 0;
}

static void ask_until_done(struct node *node, unsigned index)
{
    struct proof_end end = dialled_end(node, index);
    bool is_done =
        node->mesh.peer[index].awaits_renewal ? proof_allows_secrets(end) : proof_stands(end);
    if (is_done || end.proof->question == 0 ||
        !node_is_due(node, end.proof->sent_at + ASKING_PERIOD))
        return;
    end.proof->question++;
    proof_send(end);
    (void)node_is_due(node, node->now + ASKING_PERIOD);
}

/* A new key is proved on the dialled link before it is offered, so that link seldom has to wait. */
static void advance_peer(struct node *node, unsigned index)
{
    if (mesh_is_open(node, index)) {
        advance_dialled(node, index);
        ask_until_done(node, index);
    }
    for (size_t i = 0; i < INBOUND_LINKS_MAX; i++) {
        struct inbound_link *slot = &node->mesh.peer[index].inbound[i];
        if (slot->link != 0 && needs_attention(node, index, slot))
            advance_inbound(node, index, slot);
    }
}

void link_keys_tick(struct node *node)
{
    link_store_tick(node);
    FOR_EACH_NODE (i, link_era(node) != 0 ? node_peers(node) : 0)
        advance_peer(node, i);
    if (link_store_is_due(node))
        node_wake_now(node);
}

void link_keys_free(struct node *node)
{
    link_store_free(&node->link_store);
}
