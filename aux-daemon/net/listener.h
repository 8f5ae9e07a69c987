/* Listening on every address that a HOST:PORT stands for. */
#pragma once

#include "base/clock.h"
#include "link/endpoints.h"

#include <event2/listener.h>

/* Starts as {0}. */
struct listener {
    void (*accept)(void *context, int fd, const union endpoint *remote);
    void *context;
    struct evconnlistener *sockets[ENDPOINTS_MAX];
    /* If set, connections from odd ports, as role files make them, wait in queues of their own. */
    bool separates_roles;
    struct evconnlistener *role_sockets[ENDPOINTS_MAX];
    struct endpoints bound;
    bool holds_clients;
    bool holds_roles;
    bool is_pausing; /* after a failed accept */
};

/* Set `accept` and `context` first. `flag` is the option that a message names as the cure. */
MUST_USE bool listener_open(struct listener *listener, struct event_base *base, const char *address,
                            const char *flag, struct error *err);
/* After a failed accept on a socket that is never held. Else the loop would spin. */
void listener_pause(struct evconnlistener *socket, struct timeval pause);
/* While it is held, new connections wait in the kernel's listen queue. */
void listener_hold(struct listener *listener, bool holds_clients, bool holds_roles);
/* For a connection on which nothing has been sent since it was accepted. 0 if it is unknown. */
millis listener_time_in_queue(int fd);
void listener_close(struct listener *listener);
