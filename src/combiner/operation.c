#include "combiner/operation.h"

#include "base/token_bucket.h"
#include "combiner/fork_gate.h"

#include <stdio.h>
#include <stdlib.h>

#define RETRY_PAUSE 25
/* Asking more nodes because all of them are busy would only make them busier. */
#define HEDGE_ANSWER_TIMES 4

/*
 * A firewall may drop an idle link, or all that goes to one of a node's addresses, in silence.
 * A link that it could be doing that to gets this part of the time-out.
 */
#define SILENCE_PATIENCE_DIVISOR 5
/*
 * After a time-out, operations do not wait long for nodes that are still silent: only a tenth of
 * the time since the last one ended. A busy worker is then never held, and a quiet one still gives
 * a distant node time to connect.
 */
#define OUTAGE_WAIT_DIVISOR 10
#define OUTAGE_WAIT_MIN 20

node_set exchange_nodes(const struct exchange *exchange)
{
    return exchange->links->roster.nodes;
}

node_set exchange_alive(const struct exchange *exchange)
{
    return exchange_nodes(exchange) & ~exchange->failed;
}

static struct channel *channel_of(const struct exchange *exchange, unsigned node)
{
    return &exchange->links->channel[node];
}

static void hang_up(struct exchange *exchange, unsigned node)
{
    channel_close(channel_of(exchange, node));
    exchange->asked &= ~node_bit(node);
    exchange->kept &= ~node_bit(node);
}

static void follow_roster(struct exchange *exchange)
{
    node_set changed = routes_copy_roster(&exchange->combiner->routes, &exchange->links->roster);
    FOR_EACH_NODE (i, changed)
        hang_up(exchange, i);
    exchange->failed &= ~changed;
    exchange->over_rate &= ~changed;
    exchange->replied &= ~changed;
}

/* `why` must have been set. */
static void give_up(struct exchange *exchange, unsigned node)
{
    enum error_code code = exchange->why[node].code;
    exchange->failed |= node_bit(node);
    exchange->asked &= ~node_bit(node);
    exchange->troubled |= !set_has(exchange->advice.avoided, node);
    exchange->over_rate &= ~node_bit(node);
    if (code == ERROR_RATE) { /* which is no fault of the node's if the others refuse too */
        exchange->over_rate |= node_bit(node) & ~exchange->borrowing;
        return;
    }
    routes_note_failure(&exchange->combiner->routes, node,
                        code == ERROR_UNREACHABLE || code == ERROR_WRONG_PEER, exchange->now);
}

/* A kept link that proves dead says nothing about the node, which is dialled once more. */
static void handle_break(struct exchange *exchange, unsigned node)
{
    if (!set_has(exchange->kept | exchange->failed, node)) {
        error_set(&exchange->why[node], ERROR_UNREACHABLE, "%s",
                  channel_of(exchange, node)->link->failure);
        give_up(exchange, node);
    }
    hang_up(exchange, node);
}

static bool is_pinned(const struct exchange *exchange, unsigned node)
{
    return id_equal(&channel_of(exchange, node)->link->peer,
                    &exchange->links->roster.node[node].pin);
}

static void begin_request(struct exchange *exchange, unsigned node, enum message_type type,
                          struct buffer *out)
{
    struct link_set *links = exchange->links;
    links->last_tag = links->last_tag % UINT32_MAX + 1;
    links->channel[node].awaited_tag = links->last_tag;
    links->channel[node].busy_since = exchange->now;
    put_request_header(out, type, links->last_tag);
}

/* This is the probe, and all that a peer with the wrong key is sent: it may have a newer roster. */
void exchange_offer_roster(struct exchange *exchange, unsigned node)
{
    struct buffer out = {0};
    begin_request(exchange, node, MESSAGE_ROSTER, &out);
    routes_put_roster(&exchange->combiner->routes, &out);
    link_send(channel_of(exchange, node)->link, &out);
    exchange->advice.to_probe &= ~node_bit(node);
}

millis exchange_deadline(const struct exchange *exchange, bool promising)
{
    millis timeout = exchange->combiner->options.timeout;
    if (promising || exchange->advice.timed_out_at == NEVER)
        return exchange->started + timeout;
    millis wait = (exchange->started - exchange->advice.timed_out_at) / OUTAGE_WAIT_DIVISOR;
    return exchange->started + earliest(latest(wait, OUTAGE_WAIT_MIN), timeout);
}

void exchange_ask(struct exchange *exchange, unsigned node, struct use_request *use)
{
    use->roster_generation = exchange->links->roster.generation;
    use->key_id = exchange->combiner->file.key.id;
    use->accused = exchange->advice.accused;
    rate_set_claim(use, set_has(exchange->borrowing, node) ? RATE_BORROW : RATE_IN_TURN);
    struct buffer out = {0};
    begin_request(exchange, node, MESSAGE_USE, &out);
    put_use_request(&out, use);
    link_send(channel_of(exchange, node)->link, &out);
    exchange->asked |= node_bit(node);
}

void exchange_borrow(struct exchange *exchange, node_set nodes)
{
    exchange->over_rate &= ~nodes;
    exchange->failed &= ~nodes;
    exchange->borrowing |= nodes;
    FOR_EACH_NODE (i, nodes) {
        exchange->not_before[i] = 0;
        exchange->why[i].code = ERROR_NONE;
    }
}

static bool handle_roster(struct exchange *exchange, unsigned node, struct message *reply,
                          struct error *err)
{
    struct routes *routes = &exchange->combiner->routes;
    bool ok = message_is_granted(reply, err);
    struct span roster = get_blob(&reply->body);
    ok = ok && message_done(reply, err) && routes_offer_roster(routes, roster, err);
    /* If the roster has changed this node's pin, follow_roster gives it a fresh start. */
    if (!is_pinned(exchange, node))
        return FAIL(err, ERROR_WRONG_PEER, "its key is not the one in the roster");
    if (ok) {
        routes_note_probe_passed(routes, node);
        exchange->advice.avoided &= ~node_bit(node);
    }
    return ok;
}

static bool handle_answer(struct exchange *exchange, unsigned node, struct message *reply,
                          struct error *err)
{
    exchange->asked &= ~node_bit(node);
    if (!message_is_granted(reply, err)) {
        exchange->not_before[node] = exchange->now + RETRY_PAUSE;
        exchange->troubled = true;
        return err->code == ERROR_STARTING || err->code == ERROR_BUSY ||
               err->code == ERROR_NO_STOCK;
    }
    struct use_reply use;
    get_use_reply(&reply->body, &use);
    exchange->replied |= node_bit(node);
    exchange->quickest_answer =
        earliest(exchange->quickest_answer, exchange->now - channel_of(exchange, node)->busy_since);
    err->code = ERROR_NONE;
    return message_done(reply, err) &&
           routes_offer_roster(&exchange->combiner->routes, use.newer_roster, err) &&
           exchange->listener(exchange->context, node, &use, err);
}

/* The node says why it hangs up. As after any break, a kept link is dialled again. */
static void handle_farewell(struct link *link, struct message *refusal)
{
    struct error why;
    if (message_is_granted(refusal, &why))
        return;
    link->state = LINK_BROKEN;
    (void)snprintf(link->failure, sizeof(link->failure), "%.119s", why.text);
}

static bool handle_message(struct exchange *exchange, unsigned node, struct span bytes,
                           struct error *err)
{
    struct channel *channel = channel_of(exchange, node);
    struct message reply;
    if (!message_parse(bytes, &reply, err))
        return false;
    if (reply.kind == KIND_REFUSAL && reply.tag == 0) {
        handle_farewell(channel->link, &reply);
        return true;
    }
    if (channel->awaited_tag == 0 || reply.tag != channel->awaited_tag)
        return FAIL(err, ERROR_MALFORMED, "it sent a reply that was not asked for");
    channel->awaited_tag = 0;
    if (set_has(exchange->asked, node))
        return handle_answer(exchange, node, &reply, err);
    if (reply.type == MESSAGE_ROSTER || !is_pinned(exchange, node))
        return handle_roster(exchange, node, &reply, err);
    return true; /* it came too late for an earlier operation */
}

static void pump(struct exchange *exchange, unsigned node)
{
    struct link *link = channel_of(exchange, node)->link;
    struct span bytes;
    link_pump(link);
    while (link_next(link, &bytes)) {
        if (handle_message(exchange, node, bytes, &exchange->why[node]))
            continue;
        give_up(exchange, node);
        /* A refusal leaves the link in step. Anything else may not. */
        if (!channel_is_idle(channel_of(exchange, node)) || !is_pinned(exchange, node) ||
            exchange->why[node].code == ERROR_MALFORMED) {
            hang_up(exchange, node);
            return;
        }
    }
}

/* When a link that makes no progress is dropped and dialled again. */
static millis stall_time(const struct exchange *exchange, unsigned node)
{
    const struct channel *channel = channel_of(exchange, node);
    millis timeout = exchange->combiner->options.timeout;
    if (channel->link == NULL || channel_is_idle(channel))
        return NEVER;
    const struct link *link = channel->link;
    bool has_other_address = link->state == LINK_CONNECTING && link->endpoints.count > 1;
    if (!set_has(exchange->kept, node) && !has_other_address)
        return NEVER;
    return channel->busy_since +
           (link->state == LINK_HANDSHAKING ? timeout : timeout / SILENCE_PATIENCE_DIVISOR);
}

static bool sweep(struct exchange *exchange)
{
    bool swept = false;
    FOR_EACH_NODE (i, exchange_nodes(exchange)) {
        struct link *link = channel_of(exchange, i)->link;
        if (link != NULL && link->state == LINK_BROKEN) {
            handle_break(exchange, i);
            swept = true;
        }
    }
    return swept;
}

static void drop_stalled(struct exchange *exchange)
{
    FOR_EACH_NODE (i, exchange_nodes(exchange)) {
        if (exchange->now < stall_time(exchange, i))
            continue;
        bool unreachable = channel_of(exchange, i)->link->state == LINK_CONNECTING;
        if (unreachable || set_has(exchange->asked, i))
            routes_note_failure(&exchange->combiner->routes, i, unreachable, exchange->now);
        hang_up(exchange, i);
    }
}

static millis next_timer(const struct exchange *exchange, millis until)
{
    FOR_EACH_NODE (i, exchange_alive(exchange)) {
        until = earliest(until, stall_time(exchange, i));
        if (exchange->not_before[i] > exchange->now)
            until = earliest(until, exchange->not_before[i]);
    }
    return until;
}

void exchange_wait(struct exchange *exchange, millis until)
{
    if (sweep(exchange))
        return;
    struct pollfd fds[MAX_NODES];
    unsigned nodes[MAX_NODES];
    nfds_t count = 0;
    FOR_EACH_NODE (i, exchange_nodes(exchange)) {
        const struct link *link = channel_of(exchange, i)->link;
        if (link == NULL)
            continue;
        fds[count] = (struct pollfd){.fd = link->socket.fd, .events = link_events(link)};
        nodes[count++] = i;
    }
    int timeout = (int)latest(next_timer(exchange, until) - exchange->now, 0);

    const struct combiner_options *options = &exchange->combiner->options;
    fork_gate_leave();
    int ready = options->wait != NULL ? options->wait(fds, count, timeout, exchange)
                                      : poll(fds, count, timeout);
    fork_gate_enter();

    exchange->now = clock_monotonic();
    for (nfds_t i = 0; ready > 0 && i < count; i++) {
        if (fds[i].revents != 0)
            pump(exchange, nodes[i]);
    }
    (void)sweep(exchange);
    drop_stalled(exchange);
    follow_roster(exchange);
}

static void dial(struct exchange *exchange, unsigned node)
{
    struct channel *channel = channel_of(exchange, node);
    struct endpoints endpoints;
    routes_locate(&exchange->combiner->routes, node, &endpoints);
    channel->link = link_dial(exchange->combiner->tls, &endpoints);
    channel->busy_since = exchange->now;
    if (channel->link == NULL) {
        (void)FAIL_MEMORY(&exchange->why[node]);
        give_up(exchange, node);
    }
}

void exchange_connect(struct exchange *exchange, node_set wanted)
{
    node_set to_probe = exchange->advice.to_probe;
    FOR_EACH_NODE (i, exchange_alive(exchange)) {
        const struct channel *channel = channel_of(exchange, i);
        if (channel->link == NULL && set_has(wanted | to_probe, i))
            dial(exchange, i);
        else if (channel_is_idle(channel) &&
                 (set_has(to_probe & ~wanted, i) || !is_pinned(exchange, i)))
            exchange_offer_roster(exchange, i);
    }
}

node_set exchange_ready(const struct exchange *exchange)
{
    node_set ready = 0;
    FOR_EACH_NODE (i, exchange_alive(exchange)) {
        if (channel_is_idle(channel_of(exchange, i)) && is_pinned(exchange, i) &&
            exchange->now >= exchange->not_before[i])
            ready |= node_bit(i);
    }
    return ready;
}

node_set exchange_pick(const struct exchange *exchange, node_set nodes, unsigned count)
{
    if (nodes == 0)
        return 0;
    node_set skipped = set_lowest(nodes, exchange->links->turn % set_size(nodes));
    node_set picked = set_lowest(nodes & ~skipped, count);
    return picked | set_lowest(skipped, count - set_size(picked));
}

struct exchange *exchange_begin(struct combiner *combiner, exchange_listener *listener,
                                void *context, struct error *err)
{
    struct exchange *exchange = calloc(1, sizeof(*exchange));
    struct link_set *links = exchange != NULL ? link_pool_take(&combiner->pool) : NULL;
    if (links == NULL) {
        free(exchange);
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    exchange->combiner = combiner;
    exchange->links = links;
    exchange->listener = listener;
    exchange->context = context;
    exchange->now = exchange->started = clock_monotonic();
    exchange->advice = routes_advise(&combiner->routes, exchange->now);
    exchange->quickest_answer = NEVER;
    exchange->hedge =
        latest(combiner->options.hedge, earliest(HEDGE_ANSWER_TIMES * exchange->advice.answer_time,
                                                 combiner->options.timeout / 2));
    follow_roster(exchange);
    FOR_EACH_NODE (i, exchange_nodes(exchange)) {
        if (links->channel[i].link != NULL)
            exchange->kept |= node_bit(i);
    }
    return exchange;
}

void exchange_end(struct exchange *exchange)
{
    if (exchange->quickest_answer != NEVER)
        routes_note_answer_time(&exchange->combiner->routes, exchange->quickest_answer);
    link_pool_return(&exchange->combiner->pool, exchange->links);
    free(exchange);
}
