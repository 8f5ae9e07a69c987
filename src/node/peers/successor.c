#include "node/peers/successor.h"

#include "crypto/random.h"
#include "node/peers/dial.h"
#include "node/peers/link_proof.h"
#include "node/peers/mesh.h"

#define SUCCESSOR_DIAL_GAP 1000

static unsigned owner_of(const struct node *node, link_id link)
{
    FOR_EACH_NODE (i, node_peers(node)) {
        if (node->mesh.peer[i].successor.link == link)
            return i;
    }
    return 0;
}

void successor_dial(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->successor_state != DIAL_NONE ||
        !node_is_due(node, peer->successor_dialled_at + SUCCESSOR_DIAL_GAP))
        return;
    peer->successor = dial_peer(node, index);
    peer->successor_state = DIAL_PENDING;
    peer->successor_dialled_at = node->now;
}

void successor_close(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->successor.link != 0)
        node->network.close(node->network.context, peer->successor.link);
    peer->successor = (struct dialled_link){0};
    peer->successor_state = DIAL_NONE;
}

bool successor_is_ready(struct node *node, unsigned index)
{
    return node->mesh.peer[index].successor.welcomed &&
           proof_is_settled(successor_end(node, index));
}

bool successor_opened(struct node *node, link_id link, const struct link_peer *other)
{
    unsigned index = owner_of(node, link);
    struct peer *peer = &node->mesh.peer[index];
    if (index == 0)
        return false;
    if (!id_equal(&other->pin, &node->ring.roster.node[index].pin) ||
        !random_bytes(&peer->successor.cookie, sizeof(peer->successor.cookie))) {
        successor_close(node, index);
        return true;
    }
    peer->successor_state = DIAL_OPEN;
    peer->successor.opened_at = node->now;
    peer->successor.proof = (struct link_proof){.exporter = other->exporter};
    dial_greet(node, index, &peer->successor);
    proof_send(successor_end(node, index));
    return true;
}

static bool take_reply(struct node *node, unsigned index, struct message *reply, struct error *err)
{
    if (reply->type == MESSAGE_HELLO) {
        node->mesh.peer[index].successor.welcomed |= get_bool(&reply->body);
        return message_done(reply, err);
    }
    struct link_key_message message;
    get_link_key_message(&reply->body, &message);
    if (reply->type != MESSAGE_LINK_KEY || !message_done(reply, err))
        return false;
    (void)proof_take(successor_end(node, index), &message);
    node_wake_now(node);
    return true;
}

/* A failure is no outage. If the peer is at fault, the present link will show that too. */
bool successor_receive(struct node *node, link_id link, struct span bytes)
{
    unsigned index = owner_of(node, link);
    struct message reply;
    struct error err;
    if (index == 0)
        return false;
    if (!message_parse(bytes, &reply, &err) || !message_is_granted(&reply, &err) ||
        !take_reply(node, index, &reply, &err))
        successor_close(node, index);
    return true;
}

void successor_tick(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->successor_state == DIAL_NONE)
        return;
    bool is_open = peer->successor_state == DIAL_OPEN;
    if (node_is_due(node, is_open ? peer->successor.opened_at + COOKIE_LIFE
                                  : peer->successor_dialled_at + DIAL_TIMEOUT)) {
        successor_close(node, index);
    } else if (is_open) {
        proof_judge(successor_end(node, index));
        proof_send(successor_end(node, index));
    }
}
