/*
 * Keeps the inbound links within their limits. It closes those that link_limits.h chooses, and
 * while there is none to close it leaves new connections in the listen queue.
 */
#pragma once

#include "aux-daemon/net/listener.h"
#include "base/clock.h"

struct connection;
struct connections;

/* Set `listener` before a connection is accepted. */
struct admission {
    struct listener *listener;
    struct event *timer;
    bool is_holding;
    bool holds_roles;      /* as well */
    millis newest_came_at; /* when the last connection to be accepted joined the listen queue */
    millis review_at;
    millis reviewed_at;         /* the loop has since seen all that had come by then */
    struct connection *leaving; /* it closes once its requests are answered */
};

MUST_USE bool admission_init(struct connections *all);
/* Counts a connection that was just accepted, as a stranger's. */
void admission_accept(struct connection *connection);
/* Counts the link for its holder. False if memory runs out. */
MUST_USE bool admission_place(struct connection *connection);
/* The same, but it breaks the link on failure, and closes another if the holder has too many. */
void admission_count(struct connection *connection);
/* After each turn of the loop. It may close any inbound link. */
void admission_review(struct connections *all);
void admission_destroy(struct connections *all);
