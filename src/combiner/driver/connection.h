/* A link to a node in a lane's poller. It never touches a descriptor that the host has taken. */
#pragma once

#include "base/table.h"
#include "combiner/driver/poller.h"
#include "link/link.h"
#include "protocol/attachment.h"

/* What the connections of one lane share. */
struct watch_set {
    struct poller poller;
    uint64_t last_id;
    /* It grows whenever the host has had control with no call out, and so could close anything. */
    uint64_t period;
};

struct connection {
    struct watch_set *set;
    uint64_t id;       /* in the poller */
    struct link *link; /* NULL if there is none, or memory ran out */
    struct id dialler;
    struct table attachments;
    int watched_fd;
    short watched_events;
    struct socket_mark mark;
    uint64_t checked_in; /* the period in which the mark was last compared */
};

void connection_dial(struct connection *connection, struct watch_set *set,
                     const struct identity *identity, const struct endpoints *endpoints);
/* Leaves it as {0}. */
void connection_close(struct connection *connection);
/* For a child of fork: closes its copy of the socket. It is async-signal-safe. */
void connection_disown(struct connection *connection);

/* Breaks the link if the host has taken its descriptor. */
void connection_check(struct connection *connection);
/* link_pump and link_flush. */
void connection_pump(struct connection *connection);
void connection_flush(struct connection *connection);
/* If so, it gives the reason. */
bool connection_is_broken(const struct connection *connection, struct error *why);

/* The proof is made once for each key file, and ends with the link. */
MUST_USE bool connection_attach(struct connection *connection, const struct identity *identity,
                                struct attachment *attachment);
