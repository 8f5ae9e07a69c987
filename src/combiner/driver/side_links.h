/*
 * A node of version 0.1.0 knows a client only by the key that dialled the link. Its requests for
 * all other key files therefore travel on links of their own, beside the one that the core knows.
 */
#pragma once

#include "combiner/driver/connection.h"
#include "combiner/link_events.h"

/* In the whole process. A lane may exceed it by one link for each node, so that none starves. */
#define SIDE_LINKS_MAX 64

/* Starts as {0}. The one that was used last comes first. */
LIST_HEAD(side_links, side_link);

/* Frees the request. If there is no room for another link, it is refused as busy in due course. */
void side_links_send(struct side_links *all, struct watch_set *set, struct link_set *links,
                     unsigned node, const struct identity *sender, struct buffer *request);
/* If one of them has this id in the poller, gives the core what it has received. */
void side_links_pump(struct side_links *all, struct link_set *links, uint64_t id, millis now);
/* Sends what is queued, and closes the broken ones. True if that gave the core an event. */
bool side_links_flush(struct side_links *all, struct link_set *links, millis now);
/* For when the core has closed its own links to these nodes, and so expects no more replies. */
void side_links_close(struct side_links *all, node_set nodes);
/* As connection_disown. */
void side_links_disown(struct side_links *all);
