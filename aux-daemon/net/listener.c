#include "aux-daemon/net/listener.h"

#include "aux-daemon/log.h"

#include <errno.h>
#include <event2/event.h>
#include <linux/filter.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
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

static void hold(struct evconnlistener *socket, bool is_held)
{
    if (socket != NULL)
        (void)(is_held ? evconnlistener_disable : evconnlistener_enable)(socket);
}

static void apply_holds(struct listener *listener)
{
    for (unsigned i = 0; i < listener->bound.count; i++) {
        hold(listener->sockets[i], listener->holds_clients);
        hold(listener->role_sockets[i], listener->holds_roles);
    }
}

void listener_hold(struct listener *listener, bool holds_clients, bool holds_roles)
{
    listener->holds_clients = holds_clients;
    listener->holds_roles = holds_roles;
    apply_holds(listener);
}

static void on_pause_end(evutil_socket_t fd, short what, void *context)
{
    struct listener *listener = context;
    (void)fd;
    (void)what;
    listener->is_pausing = false;
    apply_holds(listener);
}

static void on_error(struct evconnlistener *socket, void *context)
{
    static const struct timeval pause = {.tv_usec = 100000};
    struct listener *listener = context;
    log_line(LOG_LEVEL_REFUSAL, "cannot accept a link: %s", strerror(errno));
    if (!listener->is_pausing)
        listener->is_pausing = event_base_once(evconnlistener_get_base(socket), -1, EV_TIMEOUT,
                                               on_pause_end, listener, &pause) == 0;
    if (listener->is_pausing)
        hold(socket, true);
}

/* Until data is sent, the kernel counts from the end of TCP's handshake, whatever the peer sends.
 */
millis listener_time_in_queue(int fd)
{
    struct tcp_info info = {0}; /* an emulator may succeed and fill only its start */
    socklen_t len = sizeof(info);
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &len) == 0 ? info.tcpi_last_data_sent : 0;
}

static struct evconnlistener *listen_at(struct listener *listener, struct event_base *base,
                                        const union endpoint *at, unsigned flags)
{
    struct evconnlistener *socket = evconnlistener_new_bind(
        base, on_accept, listener,
        LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE | flags, SOMAXCONN,
        &at->any, (int)endpoint_len(at));
    if (socket != NULL)
        evconnlistener_set_error_cb(socket, on_error);
    return socket;
}

/* Has the kernel give a connection to the first or second socket by its source port's last bit. */
static bool sort_by_port(int fd)
{
    const uint32_t ip_header = (uint32_t)SKF_NET_OFF;
    struct sock_filter code[] = {
        BPF_STMT(BPF_LDX | BPF_IMM, sizeof(struct ip6_hdr)),
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, ip_header),
        BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 4),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 6, 1, 0),
        BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, ip_header), /* the length of an IPv4 header */
        BPF_STMT(BPF_LD | BPF_H | BPF_IND, ip_header),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 1),
        BPF_STMT(BPF_RET | BPF_A, 0),
    };
    struct sock_fprog program = {COUNT_OF(code), code};
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program)) == 0;
}

/*
 * The first socket was bound without SO_REUSEPORT, so a second node on the port still fails. On a
 * kernel that cannot sort connections, all share the first socket's queue.
 */
static struct evconnlistener *
listen_for_roles(struct listener *listener, struct evconnlistener *first, const union endpoint *at)
{
    int fd = evconnlistener_get_fd(first);
    if (evutil_make_listen_socket_reuseable_port(fd) != 0)
        return NULL;
    struct evconnlistener *second =
        listen_at(listener, evconnlistener_get_base(first), at, LEV_OPT_REUSEABLE_PORT);
    if (second == NULL || sort_by_port(fd))
        return second;
    evconnlistener_free(second);
    return NULL;
}

static int bind_one(struct listener *listener, struct event_base *base, const union endpoint *at)
{
    struct evconnlistener *socket = listen_at(listener, base, at, 0);
    if (socket == NULL)
        return errno;
    if (listener->separates_roles)
        listener->role_sockets[listener->bound.count] = listen_for_roles(listener, socket, at);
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
        if (listener->role_sockets[i] != NULL)
            evconnlistener_free(listener->role_sockets[i]);
    }
}
