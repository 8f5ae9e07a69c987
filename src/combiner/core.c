#include "combiner/core.h"

#include "combiner/gather.h"
#include "combiner/policy_sync.h"
#include "crypto/random.h"

#include <stdlib.h>

#define RETRY_PAUSE 25
/* The hedge grows to this many answer times, since asking more nodes makes busy ones busier. */
#define HEDGE_ANSWER_TIMES 4
/*
 * A firewall may silently drop an idle link, or all traffic to one of a node's addresses. A link
 * that may be such a case is dialled again after this part of the time-out.
 */
#define SILENCE_PATIENCE_DIVISOR 5

static const struct gather_ops *const gather_ops[] = {
    [FAMILY_RSA] = &rsa_gather,
    [FAMILY_EC] = &ecdsa_gather,
};
_Static_assert(COUNT_OF(gather_ops) == FAMILY_COUNT, "every key family needs a row");

static const struct gather_ops *gather_of(const struct combiner_key *key)
{
    return gather_ops[key->public_key.family];
}

bool core_key_init(struct combiner_key *key, const struct key_entry *entry, unsigned rights,
                   struct error *err)
{
    key->entry = entry;
    key->rights = rights;
    key->threshold = entry->threshold;
    return public_key_decode(&key->public_key, entry->public_key, err) &&
           (gather_of(key)->load_key == NULL || gather_of(key)->load_key(key, err));
}

void core_key_free(struct combiner_key *key)
{
    ec_verifier_free(&key->verifier);
    public_key_free(&key->public_key);
}

struct key_session core_session(struct combiner_key *key, struct link_set *links)
{
    struct key_session session = {.key = key, .links = links};
    if (!random_bytes(&session.turn, sizeof(session.turn)))
        session.turn = 0;
    return session;
}

static void hang_up(struct link_set *links, node_set nodes)
{
    struct key_operation *op = NULL;
    link_set_close(links, nodes);
    TAILQ_FOREACH (op, &links->operations, in_flight) {
        op->asked &= ~nodes;
        op->old_links &= ~nodes;
    }
}

static void follow_roster(struct link_set *links)
{
    struct key_operation *op = NULL;
    node_set changed = node_health_copy_roster(links->health, &links->roster, &links->roster_hash);
    hang_up(links, changed);
    TAILQ_FOREACH (op, &links->operations, in_flight) {
        op->failed &= ~changed;
        op->over_rate &= ~changed;
        op->replied &= ~changed;
    }
}

static void give_up(struct key_operation *op, unsigned node, const struct error *why)
{
    op->why[node] = *why;
    op->failed |= node_bit(node);
    op->saw_failure |= !set_has(op->health.avoided, node);
    op->over_rate &= ~node_bit(node);
    if (why->code == ERROR_RATE)
        op->over_rate |= node_bit(node) & ~op->borrowing;
}

/* A refusal for the rate is not the node's fault if the other nodes refuse too. */
static void blame(struct link_set *links, unsigned node, enum error_code code)
{
    if (code != ERROR_RATE)
        node_health_note_failure(links->health, node,
                                 code == ERROR_UNREACHABLE || code == ERROR_WRONG_PEER, links->now);
}

void core_resolved(struct link_set *links, unsigned node, const struct endpoints *found,
                   millis duration, millis now)
{
    struct endpoints endpoints = *found;
    links->now = now;
    node_health_note_look_up(links->health, node, links->roster.node[node].address, &endpoints,
                             duration, now);
    link_set_dial_at(links, node, &endpoints);
}

void core_connected(struct link_set *links, unsigned node)
{
    if (links->link[node].state == SHARED_LINK_CONNECTING)
        links->link[node].state = SHARED_LINK_HANDSHAKING;
}

void core_opened(struct link_set *links, unsigned node, const struct id *pin, bool speaks_v2)
{
    links->link[node].speaks_v2 = speaks_v2;
    links->link[node].state = SHARED_LINK_OPEN;
    links->link[node].is_pinned = id_equal(pin, &links->roster.node[node].pin);
}

/* An old link that proves dead says nothing about the node, so that node is dialled once more. */
void core_closed(struct link_set *links, unsigned node, const struct error *why, millis now)
{
    struct key_operation *op = NULL;
    bool was_new = false;
    links->now = now;
    TAILQ_FOREACH (op, &links->operations, in_flight) {
        if (!set_has(op->old_links | op->failed, node)) {
            give_up(op, node, why);
            was_new = true;
        }
    }
    if (was_new)
        blame(links, node, why->code);
    hang_up(links, node_bit(node));
}

static bool take_roster(struct link_set *links, unsigned node, struct message *reply,
                        struct error *err)
{
    struct shared_link *link = &links->link[node];
    if (!message_is_granted(reply, err))
        return link->is_probe_empty;
    struct span roster = get_blob(&reply->body);
    return message_done(reply, err) &&
           node_health_offer_roster(links->health, roster, &link->may_have_roster, err);
}

static bool take_probe_reply(struct link_set *links, unsigned node, struct message *reply,
                             struct error *err)
{
    struct key_operation *op = NULL;
    bool ok = links->link[node].speaks_v2 ? policy_sync_take(links, node, reply, err)
                                          : take_roster(links, node, reply, err);
    /* If that roster changes this node's pin, follow_roster forgets the failure. */
    if (!links->link[node].is_pinned)
        return FAIL(err, ERROR_WRONG_PEER, "its key is not the one in the roster");
    if (!ok)
        return false;
    node_health_note_probe_passed(links->health, node);
    TAILQ_FOREACH (op, &links->operations, in_flight) {
        op->health.avoided &= ~node_bit(node);
        op->health.to_probe &= ~node_bit(node);
    }
    return true;
}

static bool take_answer(struct key_operation *op, unsigned node, struct message *reply,
                        struct error *err)
{
    op->asked &= ~node_bit(node);
    if (!message_is_granted(reply, err)) {
        op->why[node] = *err;
        op->not_before[node] = op->links->now + RETRY_PAUSE;
        op->saw_failure = true;
        return err->code == ERROR_STARTING || err->code == ERROR_BUSY ||
               err->code == ERROR_NO_STOCK;
    }
    struct use_reply use;
    get_use_reply(&reply->body, &use);
    op->replied |= node_bit(node);
    op->quickest_answer = earliest(op->quickest_answer, op->links->now - op->asked_at[node]);
    op->why[node].code = ERROR_NONE;
    return message_done(reply, err) &&
           node_health_offer_roster(op->links->health, use.newer_roster,
                                    &op->links->link[node].may_have_roster, err) &&
           gather_of(op->session->key)->take_reply(op, node, &use, err);
}

/* Fails the node for one operation, or for all if `only` is NULL. */
static void fail_node(struct link_set *links, unsigned node, const struct key_operation *only,
                      const struct error *why)
{
    struct key_operation *op = NULL;
    TAILQ_FOREACH (op, &links->operations, in_flight) {
        if (only == NULL || op == only)
            give_up(op, node, why);
    }
    blame(links, node, why->code);
}

static void take_reply(struct link_set *links, unsigned node, struct message *reply)
{
    const struct shared_link *link = &links->link[node];
    struct key_operation *op = NULL;
    struct error why;
    bool is_probe = reply->tag == link->probe_tag;
    bool ok = link_set_match(links, node, reply->tag, &op) ||
              FAIL(&why, ERROR_MALFORMED, "it sent a reply that was not asked for");
    if (op != NULL)
        ok = take_answer(op, node, reply, &why);
    else if (ok && is_probe)
        ok = take_probe_reply(links, node, reply, &why);
    if (ok)
        return;
    fail_node(links, node, op, &why);
    /*
     * The link is still usable after a refusal, but perhaps not after anything else. A peer with
     * the wrong key may be supplying the policies that make it the right one.
     */
    if (why.code == ERROR_MALFORMED || (!link->is_pinned && link->policy_tag == 0))
        hang_up(links, node_bit(node));
}

void core_receive(struct link_set *links, unsigned node, struct span message, millis now)
{
    struct shared_link *link = &links->link[node];
    struct message reply;
    struct error why;
    links->now = now;
    if (!message_parse(message, &reply, &why)) {
        fail_node(links, node, NULL, &why);
        hang_up(links, node_bit(node));
    } else if (reply.kind == KIND_REFUSAL && reply.tag == 0 && !message_is_granted(&reply, &why)) {
        /* A refusal without a tag is the node's reason for hanging up. */
        struct error closing;
        error_set(&closing, ERROR_UNREACHABLE, "%.119s", why.text);
        core_closed(links, node, &closing, now);
    } else if (link->policy_tag != 0 && reply.tag == link->policy_tag) {
        link->policy_tag = 0;
        (void)policy_sync_take(links, node, &reply, &why);
    } else {
        take_reply(links, node, &reply);
    }
}

/* When a link that makes no progress is dropped, to be dialled again. */
static millis stall_time(const struct link_set *links, unsigned node)
{
    const struct shared_link *link = &links->link[node];
    const struct key_operation *op = NULL;
    if (link->state == SHARED_LINK_NONE || (link->state == SHARED_LINK_OPEN && link->sent == NULL))
        return NEVER;
    bool may_help = link->state == SHARED_LINK_CONNECTING && link->has_other_address;
    TAILQ_FOREACH (op, &links->operations, in_flight)
        may_help |= set_has(op->old_links, node);
    millis since = link->sent != NULL ? link->sent->sent_at : link->dialled_at;
    millis divisor = link->state == SHARED_LINK_HANDSHAKING ? 1 : SILENCE_PATIENCE_DIVISOR;
    return may_help ? since + links->options.timeout / divisor : NEVER;
}

static void drop_stalled(struct link_set *links)
{
    FOR_EACH_NODE (i, links->roster.nodes) {
        const struct shared_link *link = &links->link[i];
        if (links->now < stall_time(links, i))
            continue;
        bool unreachable = link->state == SHARED_LINK_CONNECTING;
        if (unreachable || (link->sent != NULL && link->sent->op != NULL))
            node_health_note_failure(links->health, i, unreachable, links->now);
        hang_up(links, node_bit(i));
    }
}

static void end_operation(struct key_operation *op)
{
    op->is_over = true;
    op->session->used = true;
    op->session->turn++;
    if (op->quickest_answer != NEVER)
        node_health_note_answer_time(op->links->health, op->quickest_answer);
    link_set_forget(op->links, op);
    TAILQ_REMOVE(&op->links->operations, op, in_flight);
}

static void advance(struct key_operation *op)
{
    const struct gather_ops *gather = gather_of(op->session->key);
    op->wake_at = gather->advance(op);
    if (op->wake_at != NEVER)
        return;
    if (gather->finish(op, &op->err))
        op->err.code = ERROR_NONE;
    end_operation(op);
}

void core_tick(struct link_set *links, millis now)
{
    links->now = now;
    drop_stalled(links);
    follow_roster(links);
    for (struct key_operation *op = TAILQ_FIRST(&links->operations), *next = NULL; op != NULL;
         op = next) {
        next = TAILQ_NEXT(op, in_flight);
        advance(op);
    }
}

millis core_wake_at(const struct link_set *links)
{
    const struct key_operation *op = NULL;
    millis wake = NEVER;
    TAILQ_FOREACH (op, &links->operations, in_flight)
        wake = earliest(wake, op->wake_at);
    FOR_EACH_NODE (i, links->roster.nodes)
        wake = earliest(wake, stall_time(links, i));
    return wake;
}

static void start_operation(struct key_operation *op)
{
    struct link_set *links = op->links;
    follow_roster(links);
    FOR_EACH_NODE (i, links->roster.nodes)
        op->old_links |= links->link[i].state != SHARED_LINK_NONE ? node_bit(i) : 0;
    if (TAILQ_EMPTY(&links->operations))
        TAILQ_INIT(&links->operations);
    TAILQ_INSERT_TAIL(&links->operations, op, in_flight);
    advance(op);
}

struct key_operation *core_begin(struct key_session *session, const struct request *request,
                                 bool asks_all, millis now, struct error *err)
{
    struct link_set *links = session->links;
    const struct gather_ops *gather = gather_of(session->key);
    struct key_operation *op = calloc(1, sizeof(*op));
    if (op == NULL || (op->state = calloc(1, gather->state_size)) == NULL) {
        free(op);
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    op->session = session;
    op->links = links;
    op->request = *request;
    op->asks_all = asks_all;
    op->started = links->now = now;
    op->health = node_health_snapshot(links->health, now);
    op->threshold = session->key->threshold;
    op->quickest_answer = NEVER;
    op->hedge = latest(links->options.hedge, earliest(HEDGE_ANSWER_TIMES * op->health.answer_time,
                                                      links->options.timeout / 2));
    if (!gather->begin(op, err)) {
        op->is_over = true;
        core_free_operation(op);
        return NULL;
    }
    if (!op->is_over)
        start_operation(op);
    return op;
}

void core_free_operation(struct key_operation *op)
{
    if (op == NULL)
        return;
    if (!op->is_over)
        end_operation(op);
    gather_of(op->session->key)->release(op);
    buffer_free(&op->result);
    free(op->state);
    free(op);
}
