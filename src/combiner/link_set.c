#include "combiner/link_set.h"

#include <stdlib.h>

void link_set_dial_at(struct link_set *links, unsigned node, const struct endpoints *endpoints)
{
    links->link[node] = (struct shared_link){.state = SHARED_LINK_CONNECTING,
                                             .dialled_at = links->now,
                                             .has_other_address = endpoints->count > 1};
    links->network.dial(links->network.context, node, endpoints);
}

void link_set_dial(struct link_set *links, unsigned node)
{
    struct endpoints endpoints;
    if (node_health_locate(links->health, node, links->now, &endpoints)) {
        link_set_dial_at(links, node, &endpoints);
        return;
    }
    links->link[node] =
        (struct shared_link){.state = SHARED_LINK_RESOLVING, .dialled_at = links->now};
    links->network.look_up(links->network.context, node);
}

void link_set_close(struct link_set *links, node_set nodes)
{
    FOR_EACH_NODE (i, nodes) {
        struct shared_link *link = &links->link[i];
        for (struct sent_request *sent = link->sent, *next = NULL; sent != NULL; sent = next) {
            next = sent->next;
            free(sent);
        }
        if (link->state != SHARED_LINK_NONE)
            links->network.close(links->network.context, i);
        *link = (struct shared_link){0};
    }
}

bool link_set_can_send(const struct link_set *links, unsigned node)
{
    const struct shared_link *link = &links->link[node];
    return link->state == SHARED_LINK_OPEN && link->probe_tag == 0 &&
           link->sent_count < links->window;
}

uint32_t link_set_next_tag(struct link_set *links)
{
    links->last_tag = links->last_tag % UINT32_MAX + 1;
    return links->last_tag;
}

static struct buffer begin_request(struct link_set *links, unsigned node, enum message_type type,
                                   struct key_operation *op)
{
    struct sent_request **last = &links->link[node].sent;
    while (*last != NULL)
        last = &(*last)->next;
    uint32_t tag = link_set_next_tag(links);
    links->link[node].sent_count++;
    *last = malloc(sizeof(**last));
    if (*last != NULL)
        **last = (struct sent_request){.tag = tag, .sent_at = links->now, .op = op};
    struct buffer out = {.failed = *last == NULL};
    put_request_header(&out, type, tag);
    return out;
}

void link_set_ask(struct link_set *links, unsigned node, struct key_operation *op,
                  const struct use_request *use)
{
    struct buffer out = begin_request(links, node, MESSAGE_USE, op);
    put_use_request(&out, use);
    links->network.send(links->network.context, node, &out);
}

void link_set_probe(struct link_set *links, unsigned node)
{
    struct shared_link *link = &links->link[node];
    struct buffer out =
        begin_request(links, node, link->speaks_v2 ? MESSAGE_POLICY : MESSAGE_ROSTER, NULL);
    link->probe_tag = links->last_tag;
    if (link->speaks_v2)
        link->asked_version = node_health_put_exchange(links->health, true, &out);
    else
        link->is_probe_empty = !node_health_put_roster(links->health, &out);
    links->network.send(links->network.context, node, &out);
}

bool link_set_match(struct link_set *links, unsigned node, uint32_t tag, struct key_operation **op)
{
    struct shared_link *link = &links->link[node];
    struct sent_request **place = &link->sent;
    while (*place != NULL && (*place)->tag != tag)
        place = &(*place)->next;
    struct sent_request *sent = *place;
    if (sent == NULL)
        return false;
    *place = sent->next;
    *op = sent->op;
    free(sent);
    link->sent_count--;
    if (tag == link->probe_tag)
        link->probe_tag = 0;
    return true;
}

void link_set_forget(struct link_set *links, const struct key_operation *op)
{
    FOR_EACH_NODE (i, links->roster.nodes) {
        for (struct sent_request *sent = links->link[i].sent; sent != NULL; sent = sent->next)
            sent->op = sent->op == op ? NULL : sent->op;
    }
}
