/* What the files of this folder share about one link. */
#pragma once

#include "aux-daemon/net/connection.h"

struct connection {
    LIST_ENTRY(connection) in_bucket;
    struct connections *all;
    link_id id;
    struct link *link; /* NULL while a host name is being resolved */
    char remote[ADDRESS_SIZE];
    struct event *io;
    struct event *timer;
    bool dialled;
    bool opened;
    struct link_peer peer;
    enum role role;   /* ROLE_UNKNOWN until its key matches a pin, or a valid key file attaches */
    struct id holder; /* the pin that gives the link its role, and for which it is counted */
    struct attached attached;
    bool is_shared; /* a MESSAGE_USE_AS has come */
    struct link_slot link_slot;
    struct handshake handshake;

    bool is_favoured;
    unsigned graces;
    bool closing;
    millis active_at; /* when a message last came or went */
    unsigned in_flight;
    unsigned unpinned_messages;
    unsigned unpinned_shared_uses;
};

/* Sends and logs the reason, and frees the connection. */
void connection_shed(struct connection *connection, const char *why);
