#include "combiner/link_set.h"

#include "combiner/operation.h"
#include <stdlib.h>

/* A firewall may silently drop an idle link, or all traffic to one of a node's addresses. */
#define SILENCE_PATIENCE_DIVISOR 5

void link_set_look_up(struct link_set *links, unsigned node)
{
    if (set_has(links->looking_up, node) ||
        !node_health_claim_look_up(links->health, node, links->now))
        return;
    links->looking_up |= node_bit(node);
    links->network.look_up(links->network.context, node);
}

void link_set_dial(struct link_set *links, unsigned node, const struct identity *identity)
{
    struct shared_link *link = &links->link[node];
    struct endpoints endpoints;
    bool is_named = node_health_locate(links->health, node, &endpoints);
    *link = (struct shared_link){.state = SHARED_LINK_CONNECTING,
                                 .dialled_at = links->now,
                                 .addresses = endpoints.count,
                                 .is_named = is_named,
                                 .may_look_up = is_named && endpoints.count > 0};
    TAILQ_INIT(&link->sent);
    if (endpoints.count == 0)
        link_set_look_up(links, node);
    if (endpoints.count == 0 && set_has(links->looking_up, node))
        link->state = SHARED_LINK_RESOLVING;
    else
        links->network.dial(links->network.context, node, identity, &endpoints);
}

void link_set_close(struct link_set *links, node_set nodes)
{
    FOR_EACH_NODE (i, nodes) {
        struct shared_link *link = &links->link[i];
        for (struct sent_request *sent = TAILQ_FIRST(&link->sent), *next = NULL; sent != NULL;
             sent = next) {
            next = TAILQ_NEXT(sent, on_link);
            free(sent);
        }
        commitments_free(&link->commitments);
        if (link->state > SHARED_LINK_RESOLVING)
            links->network.close(links->network.context, i);
        *link = (struct shared_link){0};
        links->has_changed = true;
    }
}

millis link_set_silent_since(const struct link_set *links, unsigned node)
{
    const struct shared_link *link = &links->link[node];
    const struct sent_request *oldest = TAILQ_FIRST(&link->sent);
    return oldest != NULL ? latest(oldest->sent_at, link->heard_at) : NEVER;
}

millis link_set_silence_max(const struct link_set *links)
{
    return latest(links->options.timeout / SILENCE_PATIENCE_DIVISOR, links->hedge);
}

static bool is_overdue(const struct link_set *links, unsigned node)
{
    const struct sent_request *oldest = TAILQ_FIRST(&links->link[node].sent);
    return oldest != NULL && oldest->op == NULL &&
           links->now - link_set_silent_since(links, node) >=
               earliest(links->hedge + (oldest->may_be_held ? TICKET_WAIT : 0),
                        links->options.timeout / 2);
}

bool link_set_can_send(const struct link_set *links, unsigned node)
{
    const struct shared_link *link = &links->link[node];
    return link->state == SHARED_LINK_OPEN && link->sent_count < links->window &&
           !is_overdue(links, node);
}

bool link_set_expects_news(struct link_set *links, millis now)
{
    links->now = now;
    FOR_EACH_NODE (i, links->roster.nodes) {
        const struct shared_link *link = &links->link[i];
        if (link->state != SHARED_LINK_NONE &&
            (link->probe_tag != 0 || !link_set_can_send(links, i)))
            return true;
    }
    return links->looking_up != 0;
}

uint32_t link_set_next_tag(struct link_set *links)
{
    links->last_tag = links->last_tag % UINT32_MAX + 1;
    return links->last_tag;
}

/* NULL if memory runs out, and then `out` has failed. */
static struct sent_request *begin_request(struct link_set *links, unsigned node,
                                          enum message_type type, struct buffer *out)
{
    struct shared_link *link = &links->link[node];
    struct sent_request *sent = malloc(sizeof(*sent));
    *out = (struct buffer){.failed = sent == NULL};
    put_request_header(out, type, link_set_next_tag(links));
    if (sent == NULL)
        return NULL;
    *sent = (struct sent_request){.tag = links->last_tag, .sent_at = links->now};
    TAILQ_INSERT_TAIL(&link->sent, sent, on_link);
    link->sent_count++;
    return sent;
}

struct sent_request *link_set_ask(struct link_set *links, unsigned node,
                                  const struct identity *identity, const struct use_request *use)
{
    const struct combiner_network *network = &links->network;
    bool speaks_v2 = links->link[node].speaks_v2;
    struct attachment attachment;
    struct buffer out;
    struct sent_request *sent =
        begin_request(links, node, speaks_v2 ? MESSAGE_USE_AS : MESSAGE_USE, &out);
    if (speaks_v2 && network->attach(network->context, node, identity, &attachment))
        put_attachment(&out, &attachment);
    else
        out.failed |= speaks_v2;
    put_use_request(&out, use);
    network->send(network->context, node, speaks_v2 ? NULL : identity, &out);
    if (sent == NULL)
        return NULL;
    sent->may_be_held = use->wants_ticket && use->ticket.signers == 0;
    sent->family = operation_family(use->request.operation);
    sent->key_id = use->key_id;
    sent->pin = identity->pin;
    return sent;
}

void link_set_probe(struct link_set *links, unsigned node)
{
    struct shared_link *link = &links->link[node];
    struct buffer out;
    if (link->probe_tag != 0)
        return;
    (void)begin_request(links, node, link->speaks_v2 ? MESSAGE_POLICY : MESSAGE_ROSTER, &out);
    link->probe_tag = links->last_tag;
    if (link->speaks_v2)
        link->asked_version = node_health_put_exchange(links->health, true, &out);
    else
        link->is_probe_empty = !node_health_put_roster(links->health, &out);
    links->network.send(links->network.context, node, NULL, &out);
}

static struct sent_request *find_sent(const struct shared_link *link, uint32_t tag)
{
    struct sent_request *sent = TAILQ_FIRST(&link->sent);
    while (sent != NULL && sent->tag != tag)
        sent = TAILQ_NEXT(sent, on_link);
    return sent;
}

static void pass_on_ticket(struct sent_request *late, unsigned node)
{
    struct sent_request *heir = NULL;
    for (struct sent_request *each = late; each != NULL; each = TAILQ_NEXT(each, on_link)) {
        if (each->op != NULL && each->may_be_held && id_compare_var(&each->pin, &late->pin) == 0 &&
            id_compare_var(&each->key_id, &late->key_id) == 0)
            heir = each;
    }
    if (heir == NULL)
        return;
    late->op = heir->op;
    late->op->asked_at[node] = late->sent_at; /* or the node would seem to be nearer than it is */
    heir->op = NULL;
}

bool link_set_match(struct link_set *links, unsigned node, uint32_t tag, bool is_granted,
                    struct sent_request *matched)
{
    struct shared_link *link = &links->link[node];
    struct sent_request *sent = find_sent(link, tag);
    if (sent == NULL)
        return false;
    if (is_granted && sent->op == NULL && sent->may_be_held)
        pass_on_ticket(sent, node);
    links->has_changed |= tag == link->probe_tag || !link_set_can_send(links, node);
    TAILQ_REMOVE(&link->sent, sent, on_link);
    *matched = *sent;
    free(sent);
    link->sent_count--;
    link->heard_at = links->now;
    link->has_served |= tag != link->probe_tag;
    if (tag == link->probe_tag)
        link->probe_tag = 0;
    return true;
}
