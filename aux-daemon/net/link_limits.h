/*
 * How many inbound links each peer may have. Past a limit the node closes the link of that peer
 * which has been quiet longest: a real one dials again, and junk cannot keep real peers out.
 */
#pragma once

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
void link_slot_note_activity(struct link_slot *slot);
/* After placing `newcomer`: the owner of another link that has to close, or NULL. */
void *link_limits_surplus(const struct link_limits *limits, const struct link_slot *newcomer);
void link_limits_destroy(struct link_limits *limits);
