#include "combiner/link_events.h"

#include "combiner/gather.h"
#include "combiner/policy_sync.h"

#define RETRY_PAUSE 25
#define RETRY_DOUBLINGS_MAX 4
/* An operation that meets no busy node gives one place back. */
#define HELD_BACK_PER_REFUSAL 16
#define DOUBLINGS_MAX 2
/* With the pauses between them, these take about half of the default time-out. */
#define SHEDS_MAX 10

/* NOLINTBEGIN(bugprone-macro-parentheses): `op` is being declared */
#define FOR_EACH_OPERATION(op, links)                                                              \
    for (struct key_operation *op = TAILQ_FIRST(&(links)->in_flight); op != NULL;                  \
         op = TAILQ_NEXT(op, in_line))
/* NOLINTEND(bugprone-macro-parentheses) */

static void hang_up(struct link_set *links, node_set nodes)
{
    link_set_close(links, nodes);
    FOR_EACH_OPERATION (op, links) {
        op->asked &= ~nodes;
        op->old_links &= ~nodes;
    }
}

/* These nodes are elsewhere or others than they were, so what they did so far does not count. */
static void start_afresh(struct link_set *links, node_set nodes)
{
    hang_up(links, nodes);
    FOR_EACH_OPERATION (op, links) {
        op->failed &= ~nodes;
        op->refused &= ~nodes;
        op->revoked &= ~nodes;
        op->denied &= ~nodes;
        op->over_rate &= ~nodes;
        op->replied &= ~nodes;
        op->without_stock &= ~nodes;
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

static void blame(struct link_set *links, unsigned node, enum error_code code)
{
    bool is_elsewhere = code == ERROR_UNREACHABLE || code == ERROR_WRONG_PEER;
    node_health_note_failure(links->health, node, is_elsewhere, links->now);
    if (is_elsewhere)
        link_set_look_up(links, node);
}

static void fail_node(struct link_set *links, unsigned node, const struct error *why)
{
    FOR_EACH_OPERATION (op, links)
        give_up(op, node, why);
    blame(links, node, why->code);
    links->has_changed = true;
}

void core_resolved(struct link_set *links, unsigned node, const char *address,
                   const struct endpoints *found, millis now)
{
    const struct shared_link *link = &links->link[node];
    links->now = now;
    links->looking_up &= ~node_bit(node);
    links->has_changed = true;
    if (node_health_note_look_up(links->health, node, address, found, now) && !link->is_pinned) {
        start_afresh(links, node_bit(node));
    } else if (link->state == SHARED_LINK_RESOLVING && found->count > 0) {
        hang_up(links, node_bit(node));
    } else if (link->state == SHARED_LINK_RESOLVING) {
        struct error why;
        error_set(&why, ERROR_UNREACHABLE, "its host name does not resolve");
        FOR_EACH_OPERATION (op, links)
            give_up(op, node, &why);
        node_health_note_failure(links->health, node, false, now);
        hang_up(links, node_bit(node));
    }
}

void core_connected(struct link_set *links, unsigned node)
{
    if (links->link[node].state == SHARED_LINK_CONNECTING)
        links->link[node].state = SHARED_LINK_HANDSHAKING;
}

void core_opened(struct link_set *links, unsigned node, const struct id *pin, bool speaks_v2,
                 millis now)
{
    struct shared_link *link = &links->link[node];
    if (link->state == SHARED_LINK_OPEN)
        return;
    links->stalled_dials[node] = 0;
    link->took_to_open = earliest(now - link->dialled_at, links->options.timeout / 2);
    link->speaks_v2 = speaks_v2;
    link->state = SHARED_LINK_OPEN;
    link->is_pinned = id_equal(pin, &links->roster.node[node].pin);
    links->has_changed = true;
}

/*
 * An old link that proves dead says nothing about the node, so that node is dialled once more. So
 * is one that drops an open link: it may refuse the key file that dialled.
 */
void core_closed(struct link_set *links, unsigned node, const struct error *why, millis now)
{
    bool was_open = links->link[node].is_pinned;
    bool is_at_fault = false;
    links->now = now;
    FOR_EACH_OPERATION (op, links) {
        if (set_has(op->old_links | op->failed, node))
            continue;
        if (was_open && !set_has(op->redialled, node)) {
            op->redialled |= node_bit(node);
            continue;
        }
        give_up(op, node, why);
        is_at_fault |= !was_open || !op->key->is_refused;
    }
    if (is_at_fault)
        blame(links, node, why->code);
    hang_up(links, node_bit(node));
}

/* Up to half is taken off, by a number that differs between callers, so that they spread out. */
static millis retry_pause(unsigned earlier_tries, uint32_t turn)
{
    millis pause = (millis)RETRY_PAUSE << earliest(earlier_tries, RETRY_DOUBLINGS_MAX);
    return earlier_tries == 0 ? pause : pause - ((turn * 2654435761U) >> 16) % (pause / 2);
}

void core_shed(struct link_set *links, unsigned node, const struct error *why, millis now)
{
    unsigned before = links->sheds[node]++;
    links->now = now;
    links->dial_at[node] = before == 0 ? now : now + retry_pause(before - 1, links->turn);
    FOR_EACH_OPERATION (op, links) {
        if (set_has(op->failed, node))
            continue;
        if (++op->sheds[node] >= SHEDS_MAX) {
            give_up(op, node, why);
        } else if (before > 0) {
            op->why[node] = *why;
            op->saw_failure |= !set_has(op->health.avoided, node);
        }
    }
    if (before > 0)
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
    bool ok = links->link[node].speaks_v2 ? policy_sync_take(links, node, reply, err)
                                          : take_roster(links, node, reply, err);
    /* If that roster changes this node's pin, links_review forgets the failure. */
    if (!links->link[node].is_pinned)
        return FAIL(err, ERROR_WRONG_PEER, "its key is not the one in the roster");
    if (!ok)
        return false;
    node_health_note_probe_passed(links->health, node);
    FOR_EACH_OPERATION (op, links) {
        op->health.avoided &= ~node_bit(node);
        op->health.to_probe &= ~node_bit(node);
    }
    return true;
}

/* One node alone must not slow the process down, so a refusal counts only after another node's. */
static void note_busy(struct key_operation *op, unsigned node)
{
    struct link_set *links = op->links;
    op->busy |= node_bit(node);
    if (node != links->last_busy && links->now < links->last_busy_until) {
        links->overloaded_until = links->last_busy_until;
        links->hedge = latest(links->hedge, links->options.timeout / 2);
        links->held_back = (unsigned)earliest(links->held_back + HELD_BACK_PER_REFUSAL,
                                              links->window - 1 - links->window / 16);
    }
    links->last_busy = node;
    links->last_busy_until = links->now + links->options.timeout / 2;
}

/* The node fails for this operation alone, since it may have nothing against other key files. */
static void take_refusal(struct key_operation *op, unsigned node, const struct error *why)
{
    millis now = op->links->now;
    enum error_code code = why->code;
    op->why[node] = *why;
    op->not_before[node] = now + RETRY_PAUSE;
    op->saw_failure = true;
    if (code == ERROR_NO_STOCK && now < op->asked_at[node] + TICKET_WAIT)
        op->without_stock |= node_bit(node);
    /* It waited for a presignature in vain, so it is asked for more than it can make. */
    else if (code == ERROR_NO_STOCK && !TAILQ_EMPTY(&op->links->queued))
        note_busy(op, node);
    if (code == ERROR_STARTING || code == ERROR_BUSY || code == ERROR_NO_STOCK)
        return;
    give_up(op, node, why);
    op->refused |= node_bit(node);
    op->revoked |= code == ERROR_REVOKED ? node_bit(node) : 0;
    op->denied |= code == ERROR_DENIED ? node_bit(node) : 0;
    if (code == ERROR_REVOKED || code == ERROR_DENIED)
        op->key->is_refused = true;
}

/* Another node may take this one's place, but asking them all would add to the load. */
static void take_busy_refusal(struct key_operation *op, unsigned node, const struct error *why)
{
    op->why[node] = *why;
    op->not_before[node] = op->links->now + retry_pause(op->busy_refusals[node]++, op->turn);
    note_busy(op, node);
}

static void note_reply(struct key_operation *op, unsigned node)
{
    op->asked &= ~node_bit(node);
    op->heard |= node_bit(node);
    op->without_stock &= ~node_bit(node);
    op->wake_at = op->links->wake_at = op->links->now;
}

/* False if the link can no longer be trusted. */
static bool take_answer(struct key_operation *op, unsigned node, struct message *reply,
                        struct error *err)
{
    struct use_reply use;
    note_reply(op, node);
    if (!message_is_granted(reply, err)) {
        (err->code == ERROR_BUSY ? take_busy_refusal : take_refusal)(op, node, err);
        return true;
    }
    get_use_reply_to(&reply->body, reply->type, &use);
    op->replied |= node_bit(node);
    op->links->link[node].took_to_open = 0;
    op->quickest_answer = earliest(op->quickest_answer, op->links->now - op->asked_at[node]);
    op->why[node].code = ERROR_NONE;
    if (message_done(reply, err) &&
        node_health_offer_roster(op->links->health, use.newer_roster,
                                 &op->links->link[node].may_have_roster, err) &&
        gather_of(op->key)->take_reply(op, node, &use, err))
        return true;
    give_up(op, node, err);
    op->refused |= node_bit(node);
    return err->code != ERROR_MALFORMED;
}

void core_lost(struct link_set *links, unsigned node, uint32_t tag, const struct error *why,
               millis now)
{
    struct sent_request sent;
    links->now = now;
    if (!link_set_match(links, node, tag, false, &sent) || sent.op == NULL)
        return;
    note_reply(sent.op, node);
    take_refusal(sent.op, node, why);
}

static void take_late_reply(struct shared_link *link, const struct sent_request *sent,
                            struct message *reply)
{
    const struct gather_ops *gather = gather_of_family(sent->family);
    struct use_reply use;
    get_use_reply_to(&reply->body, reply->type, &use);
    if (gather->take_late_reply != NULL && reader_done(&reply->body))
        gather->take_late_reply(link, &sent->key_id, &use);
}

static void take_reply(struct link_set *links, unsigned node, struct message *reply)
{
    struct shared_link *link = &links->link[node];
    struct sent_request sent = {0};
    struct error why;
    bool is_probe = reply->tag == link->probe_tag;
    bool is_granted = reply->kind != KIND_REFUSAL;
    bool ok = link_set_match(links, node, reply->tag, is_granted, &sent) ||
              FAIL(&why, ERROR_MALFORMED, "it sent a reply that was not asked for");
    if (ok)
        links->sheds[node] = 0;
    if (sent.op != NULL)
        ok = take_answer(sent.op, node, reply, &why);
    else if (sent.family != 0 && is_granted)
        take_late_reply(link, &sent, reply);
    else if (ok && is_probe)
        ok = take_probe_reply(links, node, reply, &why);
    if (ok)
        return;
    fail_node(links, node, &why);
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
        fail_node(links, node, &why);
        hang_up(links, node_bit(node));
    } else if (reply.kind == KIND_REFUSAL && reply.tag == 0 && !message_is_granted(&reply, &why)) {
        /* A refusal without a tag is the node's reason for hanging up. */
        struct error closing;
        error_set(&closing, ERROR_UNREACHABLE, "%.119s", why.text);
        (why.code == ERROR_BUSY ? core_shed : core_closed)(links, node, &closing, now);
    } else if (link->policy_tag != 0 && reply.tag == link->policy_tag) {
        link->policy_tag = 0;
        links->has_changed = true;
        (void)policy_sync_take(links, node, &reply, &why);
    } else {
        take_reply(links, node, &reply);
    }
}

/* When a link that makes no progress is dropped, to be dialled again. */
static millis stall_time(const struct link_set *links, unsigned node)
{
    const struct shared_link *link = &links->link[node];
    const struct key_operation *newest = TAILQ_LAST(&links->in_flight, operation_list);
    millis since =
        link->state == SHARED_LINK_OPEN ? link_set_silent_since(links, node) : link->dialled_at;
    bool may_help =
        (link->state == SHARED_LINK_CONNECTING && (link->addresses > 1 || link->is_named)) ||
        (newest != NULL && set_has(newest->old_links, node));
    if (link->state <= SHARED_LINK_RESOLVING || since == NEVER || !may_help)
        return NEVER;
    if (link->state == SHARED_LINK_HANDSHAKING)
        return since + links->options.timeout;
    if (link->state == SHARED_LINK_OPEN)
        return since + latest(link_set_silence_max(links), link->took_to_open);
    /* Once every address has been tried, the node may simply be further away than expected. */
    millis doublings = links->stalled_dials[node] / latest(link->addresses, 1);
    return since + (link_set_silence_max(links) << earliest(doublings, DOUBLINGS_MAX));
}

/* A stored address that is slow to answer may no longer be the node's. */
static millis look_up_time(const struct link_set *links, unsigned node)
{
    const struct shared_link *link = &links->link[node];
    return link->may_look_up && link->state != SHARED_LINK_OPEN ? link->dialled_at + links->hedge
                                                                : NEVER;
}

static void drop_stalled(struct link_set *links, unsigned node)
{
    const struct shared_link *link = &links->link[node];
    const struct sent_request *oldest = TAILQ_FIRST(&link->sent);
    links->stalled_dials[node] += link->state == SHARED_LINK_CONNECTING;
    if (link->state == SHARED_LINK_CONNECTING)
        blame(links, node, ERROR_UNREACHABLE);
    else if (oldest != NULL && oldest->op != NULL)
        blame(links, node, ERROR_TIMEOUT);
    hang_up(links, node_bit(node));
}

void links_review(struct link_set *links)
{
    FOR_EACH_NODE (i, links->roster.nodes) {
        if (links->now >= look_up_time(links, i)) {
            links->link[i].may_look_up = false;
            link_set_look_up(links, i);
        }
        if (links->now >= stall_time(links, i))
            drop_stalled(links, i);
    }
    struct id before = links->roster_hash;
    node_set changed = node_health_copy_roster(links->health, &links->roster, &links->roster_hash);
    links->has_changed |= id_compare_var(&before, &links->roster_hash) != 0;
    if (changed == 0)
        return;
    start_afresh(links, changed);
    FOR_EACH_OPERATION (op, links)
        op->replaced |= changed;
}

millis links_review_at(const struct link_set *links)
{
    millis wake = NEVER;
    FOR_EACH_NODE (i, links->roster.nodes)
        wake = earliest(wake, earliest(stall_time(links, i), look_up_time(links, i)));
    return wake;
}
