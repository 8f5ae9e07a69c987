/* What a driver tells the core about its links, and what that does to the operations in flight. */
#pragma once

#include "combiner/operation.h"

/* `found` is empty if the look-up of `address` failed. */
void core_resolved(struct link_set *links, unsigned node, const char *address,
                   const struct endpoints *found, millis now);
/* The peer has accepted the connection, and then proved this key. Both may be repeated. */
void core_connected(struct link_set *links, unsigned node);
void core_opened(struct link_set *links, unsigned node, const struct id *pin, bool speaks_v2,
                 millis now);
void core_receive(struct link_set *links, unsigned node, struct span message, millis now);
void core_closed(struct link_set *links, unsigned node, const struct error *why, millis now);
/* Instead, if the node accepted the connection and then closed or reset it, as a full one may. */
void core_shed(struct link_set *links, unsigned node, const struct error *why, millis now);
/* One request will get no reply, although the link goes on. It counts as refused for this reason.
 */
void core_lost(struct link_set *links, unsigned node, uint32_t tag, const struct error *why,
               millis now);

/* For core.c: follows the roster, and acts on links that make no progress. */
void links_review(struct link_set *links);
millis links_review_at(const struct link_set *links);
