#include "aux-daemon/net/listener.h"

#include "aux-daemon/log.h"

#include <errno.h>
#include <event2/event.h>
#include <string.h>

static void on_accept(struct evconnlistener *socket, evutil_socket_t fd, struct sockaddr *address,
                      int len, void *context)
{
    struct listener *listener = context;
    union endpoint remote;
    (void)socket;
    memset(&remote, 0, sizeof(remote));
    memcpy(&remote, address, (size_t)len < sizeof(remote) ? (size_t)len : sizeof(remote));
    listener->accept(listener->context, fd, &remote);
}

static void on_resume(evutil_socket_t fd, short what, void *socket)
{
    (void)fd;
    (void)what;
    (void)evconnlistener_enable(socket);
}

void listener_pause(struct evconnlistener *socket, struct timeval pause)
{
    if (event_base_once(evconnlistener_get_base(socket), -1, EV_TIMEOUT, on_resume, socket,
                        &pause) == 0)
        (void)evconnlistener_disable(socket);
}

static void on_error(struct evconnlistener *socket, void *context)
{
    (void)context;
    log_line(LOG_LEVEL_REFUSAL, "cannot accept a link: %s", strerror(errno));
    listener_pause(socket, (struct timeval){.tv_usec = 100000});
}

static int bind_one(struct listener *listener, struct event_base *base, const union endpoint *at)
{
    struct evconnlistener *socket =
        evconnlistener_new_bind(base, on_accept, listener,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                SOMAXCONN, &at->any, (int)endpoint_len(at));
    if (socket == NULL)
        return errno;
    evconnlistener_set_error_cb(socket, on_error);
    listener->sockets[listener->bound.count] = socket;
    listener->bound.at[listener->bound.count++] = *at;
    return 0;
}

bool listener_open(struct listener *listener, struct event_base *base, const char *address,
                   const char *flag, struct error *err)
{
    struct endpoints endpoints;
    if (!endpoints_resolve(address, &endpoints, err)) {
        error_append(err, "; name a local address with %s", flag);
        return false;
    }

    /* A name may also have addresses that are not this host's, or of a family that it lacks. */
    int status = 0;
    for (unsigned i = 0; i < endpoints.count && status != EADDRINUSE; i++)
        status = bind_one(listener, base, &endpoints.at[i]);
    if (status == EADDRINUSE)
        return FAIL(err, ERROR_BUSY,
                    "cannot listen on %s: the port is already in use; stop the program that has "
                    "it, or choose another with %s",
                    address, flag);
    return listener->bound.count > 0 ||
           FAIL(err, ERROR_ARGUMENT, "cannot listen on %s: %s; name a local address with %s",
                address, strerror(status), flag);
}

void listener_close(struct listener *listener)
{
    for (unsigned i = 0; i < listener->bound.count; i++) {
        if (listener->sockets[i] != NULL)
            evconnlistener_free(listener->sockets[i]);
    }
}
