#include "node/peers/dial.h"

struct dialled_link dial_peer(struct node *node, unsigned index)
{
    const char *address = node->ring.roster.node[index].address;
    return (struct dialled_link){.link = node->network.dial(node->network.context, address),
                                 .serial = ++node->mesh.dials};
}

void dial_greet(struct node *node, unsigned index, struct dialled_link *link)
{
    const struct peer *peer = &node->mesh.peer[index];
    struct buffer hello = {0};
    put_request_header(&hello, MESSAGE_HELLO, 0);
    put_id(&hello, &link->cookie);
    for (size_t i = 0; i < INBOUND_LINKS_MAX; i++) {
        if (peer->inbound[i].link != 0)
            put_id(&hello, &peer->inbound[i].cookie);
    }
    node_send(node, link->link, &hello);
    link->sent_at = node->now;
}
