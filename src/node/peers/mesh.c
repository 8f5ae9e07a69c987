#include "node/peers/mesh.h"

#include "crypto/random.h"

#define REDIAL_PAUSE 250
#define DIAL_TIMEOUT 5000
#define GREETING_PERIOD 1000
#define LINK_SHARING_PERIOD 1000
/* A firewall may have dropped a link that has been silent for longer. */
#define REST_MAX 30000
/* The sender gives such a link up after LINK_SHARING_PERIOD, but its close may never arrive. */
#define SPENT_INBOUND_MAX 3000

static void close_link(struct node *node, link_id link)
{
    if (link != 0)
        node->network.close(node->network.context, link);
}

static void hang_up(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    close_link(node, peer->current.link);
    peer->current.link = 0;
    peer->state = DIAL_NONE;
    peer->current.welcomed = peer->carried_secrets = false;
}

static void close_resting_link(struct node *node, struct peer *peer)
{
    close_link(node, peer->resting.link);
    peer->resting.link = 0;
}

/* A link that has carried no secret is kept, to go on with the polls afterwards. */
static void make_way_for_new_link(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (!peer->carried_secrets && peer->resting.link == 0) {
        peer->resting = peer->current;
        peer->current.link = 0;
    }
    hang_up(node, index);
}

static bool is_too_old_for_secrets(const struct node *node, const struct peer *peer)
{
    return peer->state == DIAL_OPEN && node->now - peer->used_at >= LINK_SHARING_PERIOD;
}

bool mesh_connect(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->state == DIAL_NONE && node->now >= peer->redial_at &&
        set_has(node_peers(node), index)) {
        peer->current.link =
            node->network.dial(node->network.context, node->ring.roster.node[index].address);
        peer->state = DIAL_PENDING;
        peer->dialled_at = peer->used_at = node->now;
    }
    return peer->state != DIAL_NONE;
}

bool mesh_is_open(const struct node *node, unsigned index)
{
    return node->mesh.peer[index].state == DIAL_OPEN;
}

bool mesh_has_link(const struct node *node, unsigned index)
{
    return node->mesh.peer[index].state != DIAL_NONE;
}

bool mesh_has_fresh_cookie(const struct node *node, unsigned index)
{
    return mesh_is_open(node, index) &&
           node->now - node->mesh.peer[index].current.opened_at < COOKIE_LIFE;
}

void mesh_challenge(struct node *node, unsigned index)
{
    if (mesh_is_open(node, index) && !mesh_has_fresh_cookie(node, index))
        make_way_for_new_link(node, index);
    (void)mesh_connect(node, index);
}

void mesh_renew(struct node *node, struct node_key *key, node_set peers)
{
    FOR_EACH_NODE (i, peers & node_peers(node)) {
        struct peer *peer = &node->mesh.peer[i];
        /* A link that is not welcomed yet has carried no secret. */
        bool was_used =
            key != NULL ? key->last_run_links[i] == peer->current.link : peer->carried_secrets;
        if ((peer->current.welcomed && was_used) || is_too_old_for_secrets(node, peer))
            make_way_for_new_link(node, i);
        peer->redial_at = 0;
        (void)mesh_connect(node, i);
        peer->used_at = node->now;
        if (key != NULL)
            key->last_run_links[i] = peer->current.link;
    }
}

bool mesh_redial(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->state != DIAL_OPEN)
        return false;
    close_resting_link(node, peer);
    /* A link with secrets stays: a run may need it, and it is replaced within a second anyway. */
    if (!peer->carried_secrets) {
        hang_up(node, index);
        (void)mesh_connect(node, index);
    }
    return true;
}

static void carry_secret(struct node *node, struct peer *peer, struct span message)
{
    node->network.send(node->network.context, peer->current.link, message);
    peer->carried_secrets = true;
}

static void flush_outbox(struct node *node, struct peer *peer)
{
    struct reader in = reader_of(buffer_span(&peer->outbox));
    while (!peer->outbox.failed && reader_has_more(&in))
        carry_secret(node, peer, get_blob(&in));
    buffer_free(&peer->outbox);
}

void mesh_send_secret(struct node *node, unsigned index, struct span message)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->outbox.len == 0 && is_too_old_for_secrets(node, peer))
        make_way_for_new_link(node, index);
    if (peer->current.welcomed) {
        carry_secret(node, peer, message);
    } else if (mesh_connect(node, index)) {
        if (peer->outbox.len == 0)
            peer->outbox_since = node->now;
        put_blob(&peer->outbox, message);
    }
}

unsigned mesh_dialled_node(const struct node *node, link_id link)
{
    FOR_EACH_NODE (i, ALL_NODES) {
        if (node->mesh.peer[i].current.link == link)
            return i;
    }
    return 0;
}

void mesh_send(struct node *node, unsigned index, struct buffer *message)
{
    struct peer *peer = &node->mesh.peer[index];
    if (mesh_is_open(node, index)) {
        node_send(node, peer->current.link, message);
        peer->current.sent_at = node->now;
    }
    buffer_free(message);
}

void mesh_hint(struct node *node)
{
    FOR_EACH_NODE (i, node_peers(node))
        node->mesh.peer[i].hint_due = true;
}

void mesh_fail(struct node *node, unsigned index, const char *why)
{
    struct peer *peer = &node->mesh.peer[index];
    if (!peer->known_down)
        node_log(node, LOG_LEVEL_WARNING, "node %s at %s is unreachable: %s",
                 node_name(node, index), node->ring.roster.node[index].address, why);
    peer->known_down = true;
    peer->redial_at = node->now + REDIAL_PAUSE;
    buffer_free(&peer->outbox);
    hang_up(node, index);
    close_resting_link(node, peer);
    node->signals.lost |= node_bit(index);
    node_wake_now(node);
}

void mesh_forget(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    hang_up(node, index);
    close_resting_link(node, peer);
    /* Its newest inbound link may be the one that brought the roster, and has no slot yet. */
    for (size_t i = 0; i < INBOUND_LINKS_MAX; i++)
        close_link(node, peer->inbound[i].link);
    buffer_free(&peer->outbox);
    *peer = (struct peer){0};
    node->signals.replaced |= node_bit(index);
    node->suspects.until[index] = 0;
}

void mesh_greet(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    struct buffer hello = {0};
    put_request_header(&hello, MESSAGE_HELLO, 0);
    put_id(&hello, &peer->current.cookie);
    for (size_t i = 0; i < INBOUND_LINKS_MAX; i++) {
        if (peer->inbound[i].link != 0)
            put_id(&hello, &peer->inbound[i].cookie);
    }
    mesh_send(node, index, &hello);
    peer->greeted_at = node->now;
    peer->owes_echoes = false;
}

static void take_into_use(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (!random_bytes(&peer->current.cookie, sizeof(peer->current.cookie))) {
        mesh_fail(node, index, "no random numbers");
        return;
    }
    peer->state = DIAL_OPEN;
    mesh_greet(node, index);
    node->signals.connected |= node_bit(index);
}

void mesh_link_opened(struct node *node, link_id link, const struct link_peer *other)
{
    unsigned index = mesh_dialled_node(node, link);
    struct peer *peer = &node->mesh.peer[index];
    if (index == 0 || peer->state != DIAL_PENDING)
        return;
    peer->current.opened_at = node->now;

    /* Either side's roster may be too old to know the other. */
    node_offer_config(node, link, chain_version(&node->ring.chain));

    if (id_equal(&other->pin, &node->ring.roster.node[index].pin))
        take_into_use(node, index);
    else
        peer->state = DIAL_WRONG_KEY;
}

bool mesh_take_welcome(struct node *node, unsigned index, struct message *reply, struct error *err)
{
    struct peer *peer = &node->mesh.peer[index];
    peer->current.welcomed |= get_bool(&reply->body);
    if (peer->known_down)
        node_log(node, LOG_LEVEL_EVENT, "node %s is reachable", node_name(node, index));
    peer->known_down = false;
    if (peer->current.welcomed)
        flush_outbox(node, peer);
    return message_done(reply, err);
}

/*
 * With a link's keys and a recording, an intruder could subtract the deltas from the new share and
 * get the old one. So the link must not wait for the next reshare.
 */
static void replace_if_spent(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (!peer->carried_secrets || !node_is_due(node, peer->used_at + LINK_SHARING_PERIOD))
        return;
    hang_up(node, index);
    if (peer->resting.link == 0 || node->now - peer->resting.sent_at > REST_MAX) {
        close_resting_link(node, peer);
        (void)mesh_connect(node, index);
        return;
    }
    peer->current = peer->resting;
    peer->resting.link = 0;
    if (!peer->current.welcomed) {
        take_into_use(node, index);
        return;
    }
    peer->state = DIAL_OPEN;
    peer->owes_echoes = true;
    node->signals.resumed |= node_bit(index);
}

void mesh_link_closed(struct node *node, link_id link, const char *why)
{
    FOR_EACH_NODE (index, ALL_NODES) {
        struct peer *peer = &node->mesh.peer[index];
        if (peer->resting.link == link)
            peer->resting.link = 0;
        /* The receiver closes a spent link too, and that is no outage. */
        if (peer->current.link == link)
            replace_if_spent(node, index);
        if (peer->current.link == link)
            mesh_fail(node, index, why);
        for (size_t i = 0; i < INBOUND_LINKS_MAX; i++) {
            if (peer->inbound[i].link == link)
                peer->inbound[i] = (struct inbound_link){0};
        }
    }
}

/* Whoever had the address before a restart must prove it again. */
static void void_proofs_after_restart(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    const struct id *boot = &node->peers.boot[index];
    if (id_compare_var(&peer->boot, boot) == 0)
        return;
    for (size_t i = 0; i < INBOUND_LINKS_MAX && !id_is_zero(&peer->boot); i++) {
        if (peer->inbound[i].proven_until < peer->current.opened_at + PROOF_LIFE)
            peer->inbound[i].proven_until = 0;
    }
    peer->boot = *boot;
}

/* A run may await a message that is only late. The link's proof bounds that wait. */
static void close_spent_inbound_links(struct node *node, unsigned index)
{
    for (size_t i = 0; i < INBOUND_LINKS_MAX; i++) {
        struct inbound_link *slot = &node->mesh.peer[index].inbound[i];
        millis idle_at =
            set_has(node->mesh.awaited, index) ? NEVER : slot->secret_heard_at + SPENT_INBOUND_MAX;
        if (slot->secret_heard_at != 0 &&
            node_is_due(node, earliest(idle_at, slot->proven_until))) {
            close_link(node, slot->link);
            *slot = (struct inbound_link){0};
        }
    }
}

static void maintain_link(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->state == DIAL_NONE)
        return;
    if (peer->state != DIAL_OPEN) {
        if (node_is_due(node, peer->dialled_at + DIAL_TIMEOUT))
            mesh_fail(node, index, "no answer in time");
        return;
    }
    if (peer->outbox.len > 0 && node_is_due(node, peer->outbox_since + RUN_SILENCE_MAX)) {
        mesh_fail(node, index, "it does not echo cookies, so it cannot reach this node's address");
        return;
    }
    if (!peer->current.welcomed && node_is_due(node, peer->greeted_at + GREETING_PERIOD))
        mesh_greet(node, index);
    if (peer->hint_due || peer->lost_signers != 0) {
        struct buffer hint = {0};
        if (peer->owes_echoes)
            mesh_greet(node, index);
        put_request_header(&hint, MESSAGE_HINT, 0);
        if (peer->lost_signers != 0)
            put_u16(&hint, peer->lost_signers);
        mesh_send(node, index, &hint);
        peer->lost_signers = 0;
        peer->hint_due = false;
    }
}

void mesh_tick(struct node *node)
{
    FOR_EACH_NODE (i, node_peers(node)) {
        void_proofs_after_restart(node, i);
        close_spent_inbound_links(node, i);
        replace_if_spent(node, i);
        maintain_link(node, i);
    }
}

void mesh_free(struct mesh *mesh)
{
    FOR_EACH_NODE (i, ALL_NODES)
        buffer_free(&mesh->peer[i].outbox);
}
