#include "dealer/cluster/rpc.h"

#include <poll.h>

/* How long a handshake may take while the node has another address to try. */
#define ADDRESS_PATIENCE 1500
/* A node closes an idle link after 60 s, or after 20 s if it has carried a share. */
#define KEEP_ALIVE_PERIOD 5000
#define KEEP_ALIVE_TAG 1
/* So that a node cannot make a command wait for as long as it likes. */
#define ROUND_TRIP_MAX 1500

void calls_hang_up(struct calls *calls, unsigned node)
{
    link_free(calls->node[node].link);
    calls->node[node].link = NULL;
    calls->node[node].is_opening = false;
    calls->node[node].outstanding = 0;
    calls->node[node].keep_alives = 0;
    calls->node[node].round_trip = 0;
}

void calls_dial(struct calls *calls, unsigned node, const char *address)
{
    struct callee *callee = &calls->node[node];
    struct endpoints endpoints;
    calls_hang_up(calls, node);
    if (!endpoints_resolve(address, &endpoints, &callee->why))
        return;
    callee->addresses_left = endpoints.count;
    callee->link = link_dial(calls->tls, &endpoints);
    if (callee->link == NULL) {
        (void)FAIL_MEMORY(&callee->why);
        return;
    }
    callee->link->frame_max = FRAME_MAX;
    callee->is_opening = true;
    callee->outstanding = 1;
}

node_set calls_linked(const struct calls *calls)
{
    node_set linked = 0;
    FOR_EACH_NODE (i, ALL_NODES)
        linked |= calls->node[i].link != NULL ? node_bit(i) : 0;
    return linked;
}

millis calls_patience(const struct calls *calls, millis near, unsigned round_trips)
{
    millis slowest = 0;
    FOR_EACH_NODE (i, ALL_NODES)
        slowest = latest(slowest, calls->node[i].round_trip);
    return near + round_trips * earliest(slowest, ROUND_TRIP_MAX);
}

static void send_request(struct callee *callee, enum message_type type, uint32_t tag,
                         const struct buffer *body)
{
    struct buffer message = {.failed = body->failed};
    put_request_header(&message, type, tag);
    put_span(&message, buffer_span(body));
    link_send(callee->link, &message);
    callee->sent_at = clock_monotonic();
}

void calls_send(struct calls *calls, node_set nodes, enum message_type type,
                const struct buffer *body)
{
    FOR_EACH_NODE (i, nodes & calls_linked(calls)) {
        send_request(&calls->node[i], type, 0, body);
        calls->node[i].outstanding++;
    }
}

/* Any role may offer a roster, to any peer. Returns when the next offer is due. */
static millis keep_alive(struct calls *calls, node_set nodes)
{
    millis next = NEVER;
    FOR_EACH_NODE (i, nodes) {
        struct callee *callee = &calls->node[i];
        if (clock_monotonic() - callee->sent_at >= KEEP_ALIVE_PERIOD) {
            struct buffer body = {0};
            /* The roster may be invalid under a policy that the node has taken meanwhile. */
            put_blob(&body, callee->link->speaks_v2 ? NO_BYTES : (*calls->roster_entry)->encoded);
            send_request(callee, MESSAGE_ROSTER, KEEP_ALIVE_TAG, &body);
            buffer_free(&body);
            callee->keep_alives++;
        }
        next = earliest(next, callee->sent_at + KEEP_ALIVE_PERIOD);
    }
    return next;
}

void calls_expect_another(struct calls *calls, unsigned node)
{
    calls->node[node].outstanding++;
}

static node_set awaited_nodes(const struct calls *calls)
{
    node_set awaited = 0;
    FOR_EACH_NODE (i, ALL_NODES)
        awaited |= calls->node[i].outstanding > 0 ? node_bit(i) : 0;
    return awaited;
}

static bool has_another_address(const struct callee *callee)
{
    const struct link *link = callee->link;
    return (link->state == LINK_CONNECTING || link->state == LINK_HANDSHAKING) &&
           link->next_endpoint < callee->addresses_left;
}

static millis deadline_of(const struct callee *callee, millis patience)
{
    return callee->heard_at + (has_another_address(callee) ? ADDRESS_PATIENCE : patience);
}

/* Dials the next address. The silent one is tried again last, since it may only be slow. */
static void skip_silent_address(SSL_CTX *tls, struct callee *callee)
{
    struct link *silent = callee->link;
    if (!has_another_address(callee) || clock_monotonic() - callee->heard_at < ADDRESS_PATIENCE)
        return;
    struct endpoints endpoints = silent->endpoints;
    for (unsigned n = 0; n < silent->next_endpoint; n++)
        endpoints_rotate(&endpoints);
    struct link *link = link_dial(tls, &endpoints);
    if (link == NULL) {
        link_break(silent, "out of memory");
        return;
    }
    link->frame_max = silent->frame_max;
    link->out = silent->out;
    silent->out = (struct buffer){0};
    callee->addresses_left -= silent->next_endpoint;
    callee->link = link;
    callee->heard_at = clock_monotonic();
    link_free(silent);
}

static void wait_for_any(const struct calls *calls, node_set nodes, millis patience, millis until)
{
    struct pollfd fds[MAX_NODES];
    nfds_t count = 0;
    FOR_EACH_NODE (i, nodes) {
        const struct link *link = calls->node[i].link;
        fds[count++] = (struct pollfd){.fd = link->socket.fd, .events = link_events(link)};
        until = earliest(until,
                         link->state == LINK_BROKEN ? 0 : deadline_of(&calls->node[i], patience));
    }
    (void)poll(fds, count, (int)latest(until - clock_monotonic(), 0));
}

/* Returns false if the node refused something. */
static bool take_replies(struct calls *calls, unsigned node, reply_handler *handler, void *context)
{
    struct callee *callee = &calls->node[node];
    struct span bytes;
    bool granted = true;
    link_pump(callee->link);
    if (callee->is_opening && callee->link->state == LINK_OPEN) {
        callee->is_opening = false;
        callee->outstanding--;
        callee->opened_at = callee->heard_at = clock_monotonic();
        calls->greet(calls->greet_context, node);
    }
    while (callee->outstanding > 0 && link_next(callee->link, &bytes)) {
        struct message reply;
        struct error err;
        bool parsed = message_parse(bytes, &reply, &err);
        if (callee->round_trip == 0)
            callee->round_trip = latest(1, clock_monotonic() - callee->opened_at);
        if (parsed && reply.tag == KEEP_ALIVE_TAG && callee->keep_alives > 0) {
            callee->keep_alives--;
            continue;
        }
        callee->outstanding--;
        if (!parsed || !message_is_granted(&reply, &err) ||
            !(handler != NULL ? handler(context, node, &reply, &err)
                              : message_done(&reply, &err))) {
            callee->why = err;
            granted = false;
        }
        callee->heard_at = clock_monotonic();
    }
    return granted;
}

static bool is_lost(struct callee *callee, millis patience)
{
    if (callee->outstanding == 0)
        return false;
    if (callee->link->state == LINK_BROKEN)
        error_set(&callee->why, ERROR_UNREACHABLE, "%s", callee->link->failure);
    else if (clock_monotonic() - callee->heard_at >= patience)
        error_set(&callee->why, ERROR_TIMEOUT, "no answer in time");
    else
        return false;
    return true;
}

node_set calls_collect(struct calls *calls, reply_handler *handler, void *context, millis patience)
{
    node_set granted = awaited_nodes(calls);
    FOR_EACH_NODE (i, granted)
        calls->node[i].heard_at = clock_monotonic();
    for (node_set awaited = granted; awaited != 0; awaited = awaited_nodes(calls)) {
        wait_for_any(calls, awaited, patience, keep_alive(calls, calls_linked(calls) & ~awaited));
        FOR_EACH_NODE (i, awaited) {
            if (!take_replies(calls, i, handler, context))
                granted &= ~node_bit(i);
            skip_silent_address(calls->tls, &calls->node[i]);
            if (is_lost(&calls->node[i], patience)) {
                calls_hang_up(calls, i);
                granted &= ~node_bit(i);
            }
        }
    }
    return granted;
}
