/*
 * The order in which inbound handshakes get the network thread. One costs as much as a hundred
 * requests, and anyone can start one, so each turn of the loop takes only a few steps.
 */
#pragma once

#include "base/clock.h"
#include "link/link.h"

#include <sys/queue.h>

TAILQ_HEAD(handshake_line, handshake);

/* Part of a connection. Starts as {0}. */
struct handshake {
    TAILQ_ENTRY(handshake) in_line;
    struct handshake_line *line; /* NULL unless it waits for the node */
    void *owner;
    millis ready_at;
    bool is_hello;  /* the step that waits is the answer to a whole hello */
    bool has_begun; /* it has had a step */
    bool claims_role;
};

struct handshakes {
    struct handshake_line of_roles;
    struct handshake_line begun;
    struct handshake_line fresh;
};

void handshakes_init(struct handshakes *all);
/* For when the link's socket is ready. */
void handshakes_add(struct handshakes *all, struct handshake *handshake, const struct link *link);
void handshakes_remove(struct handshake *handshake);
/* Removes the one that gets this step of the turn, counting from 0. NULL ends the turn. */
struct handshake *handshakes_take(struct handshakes *all, unsigned step);
bool handshakes_are_waiting(const struct handshakes *all);
