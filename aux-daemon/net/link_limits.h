/*
 * How many inbound links each peer may have. Past a limit the node closes the link of that peer
 * which has been quiet longest: a real one dials again, and junk cannot keep real peers out.
 */
#ifndef HERMES_AUX_DAEMON_NET_LINK_LIMITS_H
#define HERMES_AUX_DAEMON_NET_LINK_LIMITS_H

#include "base/table.h"

#include <sys/queue.h>

#define LINKS_MAX 8192
#define LINKS_PER_CLIENT_MAX 2048
#define LINKS_PER_ROLE_MAX 64 /* for a node, cron or the admin */
#define STRANGER_LINKS_MAX 1024

struct party;

/* Part of a connection. Starts as {0}. */
struct seat {
    TAILQ_ENTRY(seat) in_party;
    struct party *party;
    void *owner;
};

struct seating {
    size_t most; /* fewer than LINKS_MAX if descriptors are scarce */
    size_t taken;
    struct table parties;
};

/* It leaves enough descriptors for the mesh and the store. */
void seating_init(struct seating *seating);
/* Seats a link, or moves it. Strangers are one party, with a zero pin. */
MUST_USE bool seating_place(struct seating *seating, struct seat *seat, const struct id *pin,
                            size_t party_most);
void seating_leave(struct seating *seating, struct seat *seat);
void seat_note_activity(struct seat *seat);
/* After placing `newcomer`: the owner of another seat that has to go, or NULL. */
void *seating_surplus(const struct seating *seating, const struct seat *newcomer);
void seating_destroy(struct seating *seating);

#endif
