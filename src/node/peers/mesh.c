#include "node/peers/mesh.h"

#include "crypto/random.h"
#include "node/peers/link_proof.h"

#define REDIAL_PAUSE 250
#define DIAL_TIMEOUT 5000
#define GREETING_PERIOD 1000
#define LINK_SHARING_PERIOD 1000
/* However busy a link is. Else a peer could put the next renewal off by inviting to runs. */
#define RENEWAL_LIFE 3000
/* A firewall may have dropped a link that has been silent for longer. */
#define REST_MAX 30000
/* The sender gives such a link up after LINK_SHARING_PERIOD, but its close may never arrive. */
#define SPENT_INBOUND_MAX 3000

millis mesh_round_trip(const struct node *node)
{
    millis slowest = 0;
    FOR_EACH_NODE (i, node_peers(node)) {
        if (!node->mesh.peer[i].known_down)
            slowest = latest(slowest, node->mesh.peer[i].round_trip);
    }
    return slowest;
}

/* A busy peer makes an answer late but nothing makes one early, so a short time counts for more. */
void mesh_note_round_trip(struct node *node, unsigned index, millis taken)
{
    millis *smoothed = &node->mesh.peer[index].round_trip;
    taken = latest(1, earliest(taken, ROUND_TRIP_MAX));
    if (*smoothed == 0)
        *smoothed = taken;
    else
        *smoothed = taken < *smoothed ? (*smoothed + taken) / 2 : (3 * *smoothed + taken) / 4;
}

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
    if (!peer->carried_secrets && peer->resting.link == 0) {
        peer->resting = peer->current;
        peer->resting.proof.renewals = 0;
        peer->current.link = 0;
    }
    hang_up(node, index);
}

static bool is_too_old_for_secrets(const struct node *node, const struct peer *peer)
{
    const struct link_proof *proof = &peer->current.proof;
    return peer->state == DIAL_OPEN &&
           (node->now - peer->used_at >= LINK_SHARING_PERIOD ||
            (proof->renewals > 0 && node->now - proof->renewed_at >= RENEWAL_LIFE));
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
        if (((peer->current.welcomed && was_used) || is_too_old_for_secrets(node, peer)) &&
            !is_being_renewed(node, peer))
            make_way_for_new_link(node, i);
        peer->redial_at = 0;
        (void)mesh_connect(node, i);
        peer->used_at = node->now;
        if (key != NULL)
            key->last_run_links[i] = peer->current.link;
    }
}

void mesh_end_run(const struct node *node, struct node_key *key, node_set peers)
{
    FOR_EACH_NODE (i, chain_has_link_keys(&node->ring.chain) ? peers & node_peers(node) : 0)
        key->last_run_links[i] = node->mesh.peer[i].current.link;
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

/* The peer takes run messages only once it has our verdict. */
static bool may_carry(struct node *node, unsigned index, enum cargo cargo)
{
    struct proof_end end = dialled_end(node, index);
    if (!node->mesh.peer[index].current.welcomed)
        return false;
    return !chain_has_link_keys(&node->ring.chain) ||
           (end.proof->sent.state.verdict == LINK_ACCEPTED &&
            (cargo == CARGO_RENEWED ? proof_allows_secrets(end) : proof_stands(end)));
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
    if ((peer->outbox.len == 0 || starts_renewal) && is_too_old_for_secrets(node, peer))
        make_way_for_new_link(node, index);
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
    node->signals.lost |= node_bit(index);
    node_wake_now(node);
}

void mesh_forget(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    hang_up(node, index);
    close_resting_link(node, peer);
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
    proof_send(dialled_end(node, index));
    node->signals.connected |= node_bit(index);
}

void mesh_link_opened(struct node *node, link_id link, const struct link_peer *other)
{
    unsigned index = mesh_dialled_node(node, link);
    struct peer *peer = &node->mesh.peer[index];
    if (index == 0 || peer->state != DIAL_PENDING)
        return;
    peer->current.opened_at = node->now;
    /* TCP and TLS take one round trip each. */
    if (peer->round_trip == 0)
        mesh_note_round_trip(node, index, (node->now - peer->dialled_at) / 2);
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

/*
 * With a link's keys and a recording, an intruder could subtract the deltas from the new share and
 * get the old one. So the link must not wait for the next reshare.
 */
static void replace_if_spent(struct node *node, unsigned index)
{
    struct peer *peer = &node->mesh.peer[index];
    if (!peer->carried_secrets || is_being_renewed(node, peer) ||
        !node_is_due(node, peer->used_at + LINK_SHARING_PERIOD))
        return;
    hang_up(node, index);
    if (peer->resting.link == 0 || node->now - peer->resting.sent_at > REST_MAX) {
        close_resting_link(node, peer);
        (void)mesh_connect(node, index);
        return;
    }
    peer->current = peer->resting;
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
    if (peer->outbox.len > 0 && node_is_due(node, peer->outbox_since + RUN_SILENCE_MAX)) {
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
    FOR_EACH_NODE (i, ALL_NODES) {
        buffer_free(&mesh->peer[i].outbox);
        for (size_t n = 0; n < INBOUND_LINKS_MAX; n++)
            buffer_free(&mesh->peer[i].inbound[n].held);
    }
    buffer_free(&mesh->released);
}
