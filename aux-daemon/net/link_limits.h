/*
 * How many inbound links each peer may have, and which one gives way past a limit. Some places are
 * kept for handshakes, so that a link displaces a known peer's only once it is known itself.
 */
#pragma once

#include "base/clock.h"
#include "base/table.h"

#include <sys/queue.h>

#define LINKS_MAX 8192
#define LINKS_PER_CLIENT_MAX 2048
#define LINKS_PER_ROLE_MAX 64 /* for a node, cron or the admin */
#define STRANGER_LINKS_MAX 1024

struct party;

/* Part of a connection. Starts as {0}. */
struct link_slot {
    TAILQ_ENTRY(link_slot) in_party;
    struct party *party;
    void *owner;
    millis placed_at; /* when it first counted for a known peer */
    millis quiet_since;
    bool is_busy;     /* it waits for the node: for a reply, or for a step of its handshake */
    bool has_served;  /* it has brought a request that may be the last of an operation */
    bool claims_role; /* in its hello, which proves nothing */
};

struct link_limits {
    size_t most; /* fewer than LINKS_MAX if descriptors are scarce */
    size_t taken;
    struct table parties;
};

/* It leaves enough descriptors for the mesh and the store. */
void link_limits_init(struct link_limits *limits);
/* Counts a link for a party, or moves it there. Strangers are one party, with a zero pin. */
MUST_USE bool link_limits_add(struct link_limits *limits, struct link_slot *slot,
                              const struct id *pin, size_t party_most);
void link_limits_remove(struct link_limits *limits, struct link_slot *slot);
void link_slot_note_activity(struct link_slot *slot, millis now);

size_t link_limits_strangers(const struct link_limits *limits);
/* Whether there are too many links in all, or of strangers, to accept another. */
bool link_limits_are_exceeded(const struct link_limits *limits);
/* Whether one from the queue of role files may be accepted all the same. */
bool link_limits_have_room_for_roles(const struct link_limits *limits);
/* Whether known peers have places that are kept for handshakes. */
bool link_limits_are_crowded(const struct link_limits *limits);

/* Each of these gives the owner of a link that has to close, or NULL. */

/* Another link of a known peer that has too many. */
void *link_limits_own_surplus(const struct link_slot *newcomer);
/* While they are crowded: one that no operation seems to need. */
void *link_limits_idle_surplus(const struct link_limits *limits, millis now);
/* While they are crowded: one that may be in use, but has had its turn. */
void *link_limits_busy_surplus(const struct link_limits *limits, millis now);
/* While they are exceeded: a stranger that keeps the node waiting. */
void *link_limits_stalled_stranger(const struct link_limits *limits, bool is_urgent, millis now);
void link_limits_destroy(struct link_limits *limits);
