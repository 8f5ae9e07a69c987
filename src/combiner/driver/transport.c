#include "combiner/driver/transport.h"

#include <string.h>
#include <unistd.h>

/* It bounds the work of one tick, and a node's queue. At 50 ms it allows 2,500 operations a second.
 */
#define WINDOW 128

#define PID_BITS 22

/* A descendant may get the id of a process that has ended, but not with the same count. */
static atomic_uint forks;

static void start_look_up(void *context, unsigned node)
{
    struct transport *transport = context;
    const char *address = transport->links.roster.node[node].address;
    lookup_free(transport->name[node].lookup);
    transport->name[node].lookup = lookup_start(address);
    memcpy(transport->name[node].address, address, ADDRESS_SIZE);
}

static void dial(void *context, unsigned node, const struct identity *identity,
                 const struct endpoints *endpoints)
{
    struct transport *transport = context;
    connection_dial(&transport->connection[node], &transport->set, identity, endpoints);
}

static bool attach(void *context, unsigned node, const struct identity *identity,
                   struct attachment *attachment)
{
    return connection_attach(&((struct transport *)context)->connection[node], identity,
                             attachment);
}

/* The requests of one tick share a write. */
static void queue(void *context, unsigned node, const struct identity *sender,
                  struct buffer *message)
{
    struct transport *transport = context;
    struct connection *connection = &transport->connection[node];
    if (sender == NULL || message->failed ||
        id_compare_var(&sender->pin, &connection->dialler) == 0)
        link_queue(connection->link, message);
    else
        side_links_send(&transport->side_links, &transport->set, &transport->links, node, sender,
                        message);
}

static void hang_up(void *context, unsigned node)
{
    struct transport *transport = context;
    connection_close(&transport->connection[node]);
    side_links_close(&transport->side_links, node_bit(node));
}

void transport_init(struct transport *transport, struct node_health *health,
                    const struct combiner_options *options)
{
    transport->set.poller = POLLER_CLOSED;
    transport->links.health = health;
    transport->links.network =
        (struct combiner_network){transport, start_look_up, dial, attach, queue, hang_up, NULL};
    transport->links.options = *options;
    transport->links.window = WINDOW;
}

/* The poller goes first: a child of fork shares it, and must remove nothing from it. */
void transport_reset(struct transport *transport)
{
    poller_close(&transport->set.poller);
    core_reset(&transport->links, (unsigned)getpid() ^ (forks << PID_BITS));
    FOR_EACH_NODE (i, ALL_NODES) {
        lookup_free(transport->name[i].lookup);
        transport->name[i].lookup = NULL;
    }
}

void transport_disown(struct transport *transport)
{
    forks++;
    poller_close(&transport->set.poller);
    FOR_EACH_NODE (i, ALL_NODES)
        connection_disown(&transport->connection[i]);
    side_links_disown(&transport->side_links);
}

/* The core may close the link at any message. */
static void pump(struct transport *transport, unsigned node, millis now)
{
    struct connection *connection = &transport->connection[node];
    struct link *link = connection->link;
    struct span message;
    connection_pump(connection);
    if (link->state != LINK_CONNECTING)
        core_connected(&transport->links, node);
    if (!id_is_zero(&link->peer))
        core_opened(&transport->links, node, &link->peer, link->speaks_v2, now);
    while (connection->link != NULL && link_next(link, &message))
        core_receive(&transport->links, node, message, now);
}

void transport_take(struct transport *transport, const struct poller_events *events, millis now)
{
    for (const uint64_t *id = events->id; id < events->id + events->count; id++) {
        unsigned node = 0;
        FOR_EACH_NODE (i, transport->links.roster.nodes)
            node = transport->connection[i].id == *id ? i : node;
        if (*id == 0)
            poller_silence(&transport->set.poller);
        else if (node != 0)
            pump(transport, node, now);
        else
            side_links_pump(&transport->side_links, &transport->links, *id, now);
    }
}

static bool finish_look_ups(struct transport *transport, millis now)
{
    node_set before = transport->links.looking_up;
    FOR_EACH_NODE (i, before) {
        struct endpoints found = {0};
        struct lookup **lookup = &transport->name[i].lookup;
        if (*lookup != NULL && !lookup_step(*lookup, &found))
            continue;
        lookup_free(*lookup);
        *lookup = NULL;
        core_resolved(&transport->links, i, transport->name[i].address, &found, now);
    }
    return transport->links.looking_up != before;
}

/* A link that is not open may never have an event or a request that would show it to be taken. */
static bool report_broken(struct transport *transport, millis now)
{
    bool any = false;
    FOR_EACH_NODE (i, transport->links.roster.nodes) {
        struct error why;
        if (!link_set_can_send(&transport->links, i))
            connection_check(&transport->connection[i]);
        if (!connection_is_broken(&transport->connection[i], &why))
            continue;
        const struct link *link = transport->connection[i].link;
        (link != NULL && link->socket.ended ? core_shed : core_closed)(&transport->links, i, &why,
                                                                       now);
        any = true;
    }
    return any;
}

void transport_settle(struct transport *transport, millis now)
{
    (void)report_broken(transport, now);
    for (bool has_news = true; has_news;) {
        core_tick(&transport->links, now);
        FOR_EACH_NODE (i, transport->links.roster.nodes)
            connection_flush(&transport->connection[i]);
        has_news = side_links_flush(&transport->side_links, &transport->links, now);
        has_news |= report_broken(transport, now);
        has_news |= finish_look_ups(transport, now);
    }
}

millis transport_wake_at(const struct transport *transport)
{
    const struct link_set *links = &transport->links;
    return earliest(core_wake_at(links),
                    links->looking_up != 0 ? links->now + LOOKUP_STEP_PERIOD : NEVER);
}
