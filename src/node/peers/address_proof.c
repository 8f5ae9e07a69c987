/* What arrives on links that peers have dialled. See "Proof of address" in docs/protocols.md. */
#include "node/peers/link_proof.h"
#include "node/peers/mesh.h"

#define HELD_BYTES_MAX ((size_t)1 << 20)

struct inbound_link *mesh_inbound_slot(struct node *node, const struct inbound_request *call)
{
    struct peer *peer = &node->mesh.peer[call->node];
    for (size_t i = 0; i < INBOUND_LINKS_MAX; i++) {
        if (peer->inbound[i].link == call->link)
            return &peer->inbound[i];
    }
    return NULL;
}

static bool is_better_to_evict(const struct inbound_link *a, const struct inbound_link *b)
{
    if ((a->link == 0) != (b->link == 0))
        return a->link == 0;
    return a->proven_until != b->proven_until ? a->proven_until < b->proven_until
                                              : a->since < b->since;
}

static struct inbound_link *new_slot(struct node *node, const struct inbound_request *call)
{
    struct peer *peer = &node->mesh.peer[call->node];
    struct inbound_link *slot = &peer->inbound[0];
    for (size_t i = 1; i < INBOUND_LINKS_MAX; i++) {
        if (is_better_to_evict(&peer->inbound[i], slot))
            slot = &peer->inbound[i];
    }
    if (slot->link != 0)
        node->network.close(node->network.context, slot->link);
    mesh_clear_slot(slot);
    slot->link = call->link;
    slot->since = node->now;
    return slot;
}

/* Also asks for a new proof when half of this one's life is over, so that it does not lapse. */
static bool is_proven(struct node *node, const struct inbound_request *call,
                      const struct inbound_link *slot)
{
    if (slot->proven_until - node->now <= PROOF_LIFE - COOKIE_LIFE)
        mesh_challenge(node, call->node);
    return node->now < slot->proven_until;
}

static void follow_hint(struct node *node, unsigned sender, struct inbound_link *slot)
{
    if (!proof_stands(inbound_end(node, sender, slot)))
        return;
    node->signals.hinted |= slot->lost_signers != 0 ? node_bit(sender) : 0;
    node->signals.lost_signers[sender] |= slot->lost_signers;
    if (slot->has_hinted)
        node_poll_soon(node);
    slot->lost_signers = 0;
    slot->has_hinted = false;
}

static millis proof_by_echo(const struct node *node, const struct dialled_link *link,
                            const struct id *echo)
{
    bool is_valid = id_equal(echo, &link->cookie) && node->now - link->opened_at < COOKIE_LIFE;
    return is_valid ? link->opened_at + PROOF_LIFE : 0;
}

/* Until when they prove the sender's address, or 0. */
static millis read_echoes(const struct node *node, struct inbound_request *call)
{
    const struct peer *peer = &node->mesh.peer[call->node];
    millis until = 0;
    for (size_t i = 0; i < INBOUND_LINKS_MAX && reader_has_more(&call->message.body); i++) {
        struct id echo = get_id(&call->message.body);
        if (peer->state == DIAL_OPEN)
            until = latest(until, proof_by_echo(node, &peer->current, &echo));
        if (peer->successor_state == DIAL_OPEN)
            until = latest(until, proof_by_echo(node, &peer->successor, &echo));
    }
    return until;
}

bool mesh_serve_hello(struct node *node, struct inbound_request *call, struct error *err)
{
    struct peer *peer = &node->mesh.peer[call->node];
    struct id cookie = get_id(&call->message.body);
    millis proven_until = read_echoes(node, call);
    if (!message_done(&call->message, err))
        return false;

    struct inbound_link *slot = mesh_inbound_slot(node, call);
    slot = slot != NULL ? slot : new_slot(node, call);
    bool is_new_cookie = !id_equal(&slot->cookie, &cookie);
    slot->cookie = cookie;
    if (is_new_cookie)
        peer->redial_at = 0;
    if (proven_until != 0) {
        if (slot->proven_until == 0 && node->network.favour != NULL)
            node->network.favour(node->network.context, call->link);
        slot->proven_until = latest(slot->proven_until, proven_until);
        follow_hint(node, call->node, slot);
    }
    /* Echo first: is_proven may replace the dialled link, on which a hint awaits this echo. */
    if (is_new_cookie && mesh_connect(node, call->node))
        mesh_greet(node, call->node);
    put_u8(&call->reply, is_proven(node, call, slot));
    return true;
}

/* An idle cluster renews no proofs, so a hint usually has to wait for one. */
bool mesh_serve_hint(struct node *node, struct inbound_request *call, struct error *err)
{
    node_set lost = reader_has_more(&call->message.body) ? get_u16(&call->message.body) : 0;
    struct inbound_link *slot = mesh_inbound_slot(node, call);
    if (!message_done(&call->message, err))
        return false;
    if (slot == NULL)
        return FAIL(err, ERROR_DENIED, "its link has not echoed the cookie sent to its address");
    slot->has_hinted = true;
    slot->lost_signers |= lost;
    if (is_proven(node, call, slot))
        follow_hint(node, call->node, slot);
    return true;
}

static bool hold(struct node *node, struct inbound_link *slot, struct span message,
                 struct error *err)
{
    size_t part = node->limits.run_bytes / set_size(node->ring.roster.nodes) / INBOUND_LINKS_MAX;
    size_t len = slot->held.len + message.len;
    if (len > HELD_BYTES_MAX || (len > part && node->limits.is_scarce()))
        return FAIL(err, ERROR_BUSY, "too much waits for its link to prove the renewed link key");
    put_blob(&slot->held, message);
    return true;
}

bool mesh_admit_secret(struct node *node, const struct inbound_request *call, bool *is_held,
                       struct error *err)
{
    struct inbound_link *slot = mesh_inbound_slot(node, call);
    if (slot != NULL)
        slot->secret_heard_at = node->now;
    if (slot == NULL || !is_proven(node, call, slot))
        return FAIL(err, ERROR_DENIED,
                    "its link has not echoed the cookie sent to its address in the last %d s",
                    PROOF_LIFE / 1000);
    struct proof_end end = inbound_end(node, call->node, slot);
    proof_judge(end);
    mesh_release_held(node, call->node, slot);
    *is_held = proof_has_lapsed(end);
    if (*is_held)
        return hold(node, slot, call->message.body.rest, err);
    return proof_stands(end) || FAIL(err, ERROR_DENIED, "its link has not proved its link key");
}

void mesh_release_held(struct node *node, unsigned index, struct inbound_link *slot)
{
    if (!proof_stands(inbound_end(node, index, slot)))
        return;
    if (node->now < slot->proven_until)
        follow_hint(node, index, slot);
    struct reader in = reader_of(buffer_span(&slot->held));
    while (!slot->held.failed && reader_has_more(&in)) {
        put_u8(&node->mesh.released, index);
        put_blob(&node->mesh.released, get_blob(&in));
        node_wake_now(node);
    }
    buffer_free(&slot->held);
}
