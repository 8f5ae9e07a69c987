#include "node/peers/mesh.h"

#include "crypto/random.h"
#include "node/peers/dial.h"
#include "node/peers/link_proof.h"
#include "node/peers/successor.h"

#define REDIAL_PAUSE 250
#define GREETING_PERIOD 1000
#define LINK_SHARING_PERIOD 1000
/* Plus two round trips, so that the successor has time to get ready. */
#define DISTANT_SHARING_PERIOD 3000
/* However busy a link is. Else a peer could put the next renewal off by inviting to runs. */
#define RENEWAL_LIFE 3000
/* A firewall may have dropped a link that has been silent for longer. */
#define REST_MAX 30000
/* After a link's last secret. The sender gives it up first, but its close may never arrive. */
#define SPENT_OUTBOUND_MAX 2500
#define SPENT_INBOUND_MAX 3000

static void close_link(struct node *node, link_id link)
{
    if (link != 0)
        node->network.close(node->network.context, link);
}

void mesh_clear_slot(struct inbound_link *slot)
{
    buffer_free(&slot->held);
    *slot = (struct inbound_link){0};
}

static void clear_outbox(struct peer *peer)
{
    buffer_free(&peer->outbox);
    peer->awaits_renewal = false;
}

/* Renewing can take longer than a link is shared, so a secret would never get its turn. */
static bool is_being_renewed(const struct node *node, const struct peer *peer)
{
    return peer->awaits_renewal && chain_has_link_keys(&node->ring.chain);
}

static void hang_up(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    close_link(node, peer->current.link);
    peer->current.link = 0;
    peer->state = DIAL_NONE;
    peer->current.welcomed = peer->carried_secrets = false;
    peer->current.proof = (struct link_proof){0};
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
    if (!peer->carried_secrets && peer->resting.link == 0 && !peer_is_distant(peer)) {
        peer->resting = peer->current;
        peer->resting.proof.renewals = 0;
        peer->current.link = 0;
    }
    hang_up(node, index);
}

static millis sharing_ends_at(const struct peer *peer)
{
    if (!peer_is_distant(peer))
        return peer->used_at + LINK_SHARING_PERIOD;
    return earliest(peer->used_at + DISTANT_SHARING_PERIOD + 2 * peer->round_trip,
                    peer->carried_secrets ? peer->secret_sent_at + SPENT_OUTBOUND_MAX : NEVER);
}

static millis too_old_at(const struct peer *peer)
{
    const struct link_proof *proof = &peer->current.proof;
    return earliest(sharing_ends_at(peer),
                    proof->renewals > 0 ? proof->renewed_at + RENEWAL_LIFE : NEVER);
}

static bool is_too_old_for_secrets(const struct node *node, const struct peer *peer)
{
    return peer->state == DIAL_OPEN && node->now >= too_old_at(peer);
}

/* However far it has got, it is ahead of a link that is dialled now. */
static void take_successor(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    peer->current = peer->successor;
    peer->state = peer->successor_state;
    peer->dialled_at = peer->successor_dialled_at;
    peer->used_at = node->now;
    peer->successor = (struct dialled_link){0};
    peer->successor_state = DIAL_NONE;
    node->signals.resumed |= peer->state == DIAL_OPEN ? node_bit(index) : 0;
}

bool mesh_connect(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->state == DIAL_NONE && peer->successor_state != DIAL_NONE)
        take_successor(node, index);
    if (peer->state == DIAL_NONE && node->now >= peer->redial_at &&
        set_has(node_peers(node), index)) {
        peer->current = dial_peer(node, index);
        peer->state = DIAL_PENDING;
        peer->dialled_at = peer->used_at = node->now;
    }
    return peer->state != DIAL_NONE;
}

bool mesh_is_open(const struct node *node, unsigned index)
{
    return node->mesh.peer[index].state == DIAL_OPEN;
}

bool mesh_is_proven(struct node *node, unsigned index)
{
    return mesh_is_open(node, index) && proof_stands(dialled_end(node, index));
}

bool mesh_is_refused(struct node *node, unsigned index)
{
    return mesh_is_open(node, index) && proof_is_refused(dialled_end(node, index));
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
    bool is_stale = mesh_is_open(node, index) && !mesh_has_fresh_cookie(node, index);
    if (is_stale && peer_is_distant(&node->mesh.peer[index]))
        successor_dial(node, index);
    else if (is_stale)
        make_way_for_new_link(node, index);
    (void)mesh_connect(node, index);
}

void mesh_renew(struct node *node, struct node_key *key, node_set peers)
{
    FOR_EACH_NODE (i, peers & node_peers(node)) {
        struct peer *peer = &node->mesh.peer[i];
        bool was_used =
            key != NULL ? peer->current.serial <= key->last_run_dials[i] : peer->carried_secrets;
        /* Its traffic keys would span two epochs. */
        if (key != NULL && peer->successor.serial <= key->last_run_dials[i])
            successor_close(node, i);
        /* A link that is not welcomed yet has carried no secret. */
        if (((peer->current.welcomed && was_used) || is_too_old_for_secrets(node, peer)) &&
            !is_being_renewed(node, peer))
            make_way_for_new_link(node, i);
        peer->redial_at = 0;
        (void)mesh_connect(node, i);
        peer->used_at = node->now;
        if (key != NULL)
            key->last_run_dials[i] = node->mesh.dials;
    }
}

void mesh_end_run(const struct node *node, struct node_key *key, node_set peers)
{
    FOR_EACH_NODE (i, peers & node_peers(node))
        key->last_run_dials[i] = node->mesh.dials;
}

bool mesh_redial(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->state != DIAL_OPEN)
        return false;
    close_resting_link(node, peer);
    /* A link with secrets stays: a run may need it, and it is replaced within seconds anyway. */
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
    peer->secret_sent_at = node->now;
}

static bool may_carry(struct node *node, unsigned index, enum cargo cargo)
{
    struct proof_end end = dialled_end(node, index);
    return node->mesh.peer[index].current.welcomed && proof_is_settled(end) &&
           (cargo == CARGO_PLAIN || proof_allows_secrets(end));
}

static bool cannot_renew(struct node *node, unsigned index)
{
    struct proof_end end = dialled_end(node, index);
    return is_being_renewed(node, &node->mesh.peer[index]) && !proof_allows_secrets(end) &&
           (node->write_failed || end.proof->theirs.state.cannot_write || proof_is_refused(end));
}

static void put_waiting(struct buffer *outbox, enum cargo cargo, struct span message)
{
    put_u8(outbox, cargo);
    put_blob(outbox, message);
}

void mesh_flush(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->outbox.len == 0 && !peer->outbox.failed)
        return;
    bool gives_up = cannot_renew(node, index);
    bool is_refused = mesh_is_refused(node, index);
    if (!gives_up && !is_refused && !may_carry(node, index, CARGO_PLAIN))
        return;
    bool was_being_renewed = is_being_renewed(node, peer);
    bool was_new = !peer->carried_secrets && peer->current.opened_at >= peer->dialled_at;
    struct buffer waiting = peer->outbox;
    struct reader in = reader_of(buffer_span(&waiting));
    peer->outbox = (struct buffer){0};
    peer->awaits_renewal = false;
    while (!waiting.failed && !is_refused && reader_has_more(&in)) {
        enum cargo cargo = (enum cargo)get_u8(&in);
        struct span message = get_blob(&in);
        if (may_carry(node, index, cargo)) {
            carry_secret(node, peer, message);
        } else if (cargo == CARGO_PLAIN || !gives_up) {
            put_waiting(&peer->outbox, cargo, message);
            peer->awaits_renewal |= cargo == CARGO_RENEWED;
        }
    }
    buffer_free(&waiting);
    if (gives_up) {
        node->mesh.unsent |= node_bit(index);
        node_wake_now(node);
    } else if ((was_being_renewed && !peer->awaits_renewal) || (was_new && peer->carried_secrets)) {
        /* To a distant peer, setting a link up can take all the time for which it is shared. */
        peer->used_at = node->now;
    }
}

void mesh_send_secret(struct node *node, unsigned index, enum cargo cargo, struct span message)
{
    struct peer *peer = &node->mesh.peer[index];
    bool starts_renewal =
        cargo == CARGO_RENEWED && !peer->awaits_renewal && chain_has_link_keys(&node->ring.chain);
    if ((peer->outbox.len == 0 || starts_renewal) && is_too_old_for_secrets(node, peer)) {
        make_way_for_new_link(node, index);
        (void)mesh_connect(node, index);
    }
    if (may_carry(node, index, cargo)) {
        mesh_flush(node, index);
        carry_secret(node, peer, message);
    } else if (mesh_connect(node, index)) {
        if (peer->outbox.len == 0)
            peer->outbox_since = node->now;
        put_waiting(&peer->outbox, cargo, message);
        peer->awaits_renewal |= cargo == CARGO_RENEWED;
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
    node->mesh.unsent |= is_being_renewed(node, peer) ? node_bit(index) : 0;
    clear_outbox(peer);
    hang_up(node, index);
    close_resting_link(node, peer);
    successor_close(node, index);
    node->signals.lost |= node_bit(index);
    node_wake_now(node);
}

void mesh_forget(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    hang_up(node, index);
    close_resting_link(node, peer);
    successor_close(node, index);
    /* Its newest inbound link may be the one that brought the roster, and has no slot yet. */
    for (size_t i = 0; i < INBOUND_LINKS_MAX; i++) {
        close_link(node, peer->inbound[i].link);
        mesh_clear_slot(&peer->inbound[i]);
    }
    buffer_free(&node->mesh.released); /* a new roster ends every run */
    node_set_alarm(node, ALARM_LINK, index, false);
    buffer_free(&peer->outbox);
    *peer = (struct peer){0};
    node->signals.replaced |= node_bit(index);
    node->suspects.until[index] = 0;
}

void mesh_greet(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (peer->state == DIAL_OPEN)
        dial_greet(node, index, &peer->current);
    if (peer->successor_state == DIAL_OPEN)
        dial_greet(node, index, &peer->successor);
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
    proof_send(dialled_end(node, index));
    node->signals.connected |= node_bit(index);
}

void mesh_link_opened(struct node *node, link_id link, const struct link_peer *other)
{
    unsigned index = mesh_dialled_node(node, link);
    struct peer *peer = &node->mesh.peer[index];
    if (successor_opened(node, link, other) || index == 0 || peer->state != DIAL_PENDING)
        return;
    peer->current.opened_at = node->now;
    peer_note_handshake(peer, node->now - peer->dialled_at);
    peer->current.proof = (struct link_proof){.exporter = other->exporter};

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
    mesh_flush(node, index);
    return message_done(reply, err);
}

/* Secrets that are still waiting need a new link, since the resting one may be of any age. */
static void replace_spent_link(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    hang_up(node, index);
    if (peer->resting.link == 0 || node->now - peer->resting.sent_at > REST_MAX ||
        peer->successor_state != DIAL_NONE || peer->outbox.len > 0) {
        close_resting_link(node, peer);
        (void)mesh_connect(node, index);
        return;
    }
    peer->current = peer->resting;
    peer->used_at = 0; /* it is too old for secrets, however distant the peer turns out to be */
    peer->resting.link = 0;
    proof_judge(dialled_end(node, index));
    if (!peer->current.welcomed) {
        take_into_use(node, index);
        return;
    }
    peer->state = DIAL_OPEN;
    peer->owes_echoes = true;
    proof_send(dialled_end(node, index));
    node->signals.resumed |= node_bit(index);
}

/*
 * With a link's keys and a recording, an intruder could subtract the deltas from the new share and
 * get the old one. So the link must not wait for the next reshare.
 */
static bool is_spent(struct node *node, const struct peer *peer)
{
    return peer->carried_secrets &&
           node_is_due(node, is_being_renewed(node, peer) ? peer->secret_sent_at + PROOF_LIFE
                                                          : sharing_ends_at(peer));
}

/* The receiver closes a spent link too, even during a renewal, and that is no outage. */
static bool may_be_closed_as_spent(struct node *node, const struct peer *peer)
{
    return is_spent(node, peer) ||
           (peer->carried_secrets && node->now - peer->secret_sent_at >= SPENT_INBOUND_MAX);
}

void mesh_link_closed(struct node *node, link_id link, const char *why)
{
    FOR_EACH_NODE (index, ALL_NODES) {
        struct peer *peer = &node->mesh.peer[index];
        if (peer->resting.link == link)
            peer->resting.link = 0;
        if (peer->successor.link == link)
            successor_close(node, index);
        if (peer->current.link == link && may_be_closed_as_spent(node, peer))
            replace_spent_link(node, index);
        if (peer->current.link == link)
            mesh_fail(node, index, why);
        for (size_t i = 0; i < INBOUND_LINKS_MAX; i++) {
            if (peer->inbound[i].link == link)
                mesh_clear_slot(&peer->inbound[i]);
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
            mesh_clear_slot(slot);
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
    if (peer->outbox.len > 0 && node_is_due(node, peer->outbox_since + mesh_silence_max(node))) {
        mesh_fail(node, index,
                  peer->current.welcomed
                      ? "it does not prove or renew its link key"
                      : "it does not echo cookies, so it cannot reach this node's address");
        return;
    }
    mesh_flush(node, index);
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

/* It goes on while the cluster is idle, since the first batch could not wait for new proofs. */
static void keep_link_young(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    successor_tick(node, index);
    if (successor_is_ready(node, index) && !is_being_renewed(node, peer)) {
        hang_up(node, index);
        take_successor(node, index);
    }
    if (!peer_is_distant(peer) || peer->state != DIAL_OPEN || mesh_is_refused(node, index))
        return;
    /* Three round trips to set it up, and a margin. */
    millis dial_at = too_old_at(peer) - 7 * peer->round_trip / 2;
    if (node_is_due(node, dial_at))
        successor_dial(node, index);
}

void mesh_tick(struct node *node)
{
    FOR_EACH_NODE (i, node_peers(node)) {
        void_proofs_after_restart(node, i);
        close_spent_inbound_links(node, i);
        if (is_spent(node, &node->mesh.peer[i]))
            replace_spent_link(node, i);
        keep_link_young(node, i);
        maintain_link(node, i);
    }
}

void mesh_free(struct mesh *mesh)
{
    FOR_EACH_NODE (i, ALL_NODES) {
        buffer_free(&mesh->peer[i].outbox);
        for (size_t n = 0; n < INBOUND_LINKS_MAX; n++)
            buffer_free(&mesh->peer[i].inbound[n].held);
    }
    buffer_free(&mesh->released);
}
