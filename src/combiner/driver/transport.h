/* A link set on real sockets: it carries out the core's actions, and brings it the events. */
#pragma once

#include "combiner/core.h"
#include "combiner/driver/side_links.h"
#include "link/lookup.h"

struct transport {
    struct link_set links;
    struct watch_set set;
    struct connection connection[NODE_SLOTS];
    struct side_links side_links;
    struct {
        struct lookup *lookup;
        char address[ADDRESS_SIZE];
    } name[NODE_SLOTS];
};

/* It starts as {0}. The network's `context` is the transport, and `ended` is left to the caller. */
void transport_init(struct transport *transport, struct node_health *health,
                    const struct combiner_options *options);
/* Closes everything, and leaves the transport usable. Operations end as in core_reset. */
void transport_reset(struct transport *transport);
/* For a child of fork: closes its copies of the descriptors. It is async-signal-safe. */
void transport_disown(struct transport *transport);

/* Gives the core what the poller found. */
void transport_take(struct transport *transport, const struct poller_events *events, millis now);
/* Advances the operations, and sends what they have queued. Call it after any change. */
void transport_settle(struct transport *transport, millis now);
/* When to call those two again, if the poller finds nothing before. */
millis transport_wake_at(const struct transport *transport);
