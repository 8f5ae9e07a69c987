/*
 * The combiner as a state machine. It has no clock, socket or resolver: its driver tells it the
 * time and what happened to the links, and it acts through the link set's combiner_network.
 */
#pragma once

#include "combiner/operation.h"

/* The key starts as {0}, and the entry must outlast it. Free the key even after a failure. */
MUST_USE bool core_key_init(struct combiner_key *key, const struct key_entry *entry,
                            unsigned rights, struct error *err);
void core_key_free(struct combiner_key *key);
struct key_session core_session(struct combiner_key *key, struct link_set *links);

/* Sends what it can at once. The request's bytes must last until `is_over` is set. */
struct key_operation *core_begin(struct key_session *session, const struct request *request,
                                 bool asks_all, millis now, struct error *err);
/* Cancels the operation if it is not over. */
void core_free_operation(struct key_operation *op);

/* `found` is empty if the look-up failed. It took `duration`. */
void core_resolved(struct link_set *links, unsigned node, const struct endpoints *found,
                   millis duration, millis now);
/* The peer has accepted the connection, and then proved this key. Both may be repeated. */
void core_connected(struct link_set *links, unsigned node);
void core_opened(struct link_set *links, unsigned node, const struct id *pin, bool speaks_v2);
void core_receive(struct link_set *links, unsigned node, struct span message, millis now);
void core_closed(struct link_set *links, unsigned node, const struct error *why, millis now);

/* Advances the operations. Call it after a batch of events, and when core_wake_at comes. */
void core_tick(struct link_set *links, millis now);
millis core_wake_at(const struct link_set *links);
