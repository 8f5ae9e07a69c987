/*
 * The combiner as a state machine. It has no clock, socket or resolver: its driver tells it the
 * time and what happened to the links (link_events.h), and it acts through the link set's
 * combiner_network.
 */
#pragma once

#include "combiner/link_events.h"

/* The key starts as {0} but for its grant. Free it even after a failure. */
MUST_USE bool core_key_init(struct combiner_key *key, const struct key_entry *entry,
                            struct error *err);
void core_key_free(struct combiner_key *key);

/*
 * Makes the link set as new, in this process or in a child of fork. Its operations fail without an
 * `ended` action, and their keys, which may be gone, are not touched.
 */
void core_reset(struct link_set *links, unsigned process);

/* Needs no link set, and copies the request. The operation may be over at once. */
struct key_operation *core_prepare(struct combiner_key *key, const struct request *request,
                                   struct error *err);
/* For one that is not over. The next core_tick starts it, if there is room. */
void core_submit(struct link_set *links, struct key_operation *op, millis now);
/* For one that was submitted and is not over. */
void core_cancel(struct key_operation *op);
/* For one that is over, or was never submitted. It needs no link set either. */
void core_free_operation(struct key_operation *op);

/* Advances the operations. Call it after a batch of events, and when core_wake_at comes. */
void core_tick(struct link_set *links, millis now);
millis core_wake_at(const struct link_set *links);
