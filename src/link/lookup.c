#include "link/lookup.h"

#include "link/socket.h"

/* What replaces ares_set_socket_functions in c-ares 1.34 is missing from Debian 12's version. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* One UDP and one TCP socket for each name server. */
#define SOCKETS_MAX 16
/* The wait doubles with each try, so a silent name server is given about seven seconds. */
#define FIRST_WAIT 1000
#define TRIES 3
/* Bounds the work of one step, whatever a name server sends. */
#define TURNS_PER_STEP 16

struct open_socket {
    int fd;
    short events;
    struct socket_mark mark;
};

struct lookup {
    struct host_port name;
    ares_channel channel;
    unsigned socket_count;
    struct open_socket sockets[SOCKETS_MAX];
    bool over;
    struct endpoints found;
};

static struct open_socket *find_socket(struct lookup *lookup, int fd)
{
    for (unsigned i = 0; i < lookup->socket_count; i++) {
        if (lookup->sockets[i].fd == fd)
            return &lookup->sockets[i];
    }
    return NULL;
}

/* Sets errno if it is false. */
static bool still_owns(struct lookup *lookup, int fd)
{
    const struct open_socket *entry = find_socket(lookup, fd);
    if (entry != NULL && socket_has_mark(fd, &entry->mark))
        return true;
    errno = EBADF;
    return false;
}

static int on_socket(int family, int type, int protocol, void *context)
{
    struct lookup *lookup = context;
    if (lookup->over || lookup->socket_count == SOCKETS_MAX) {
        errno = EMFILE;
        return -1;
    }
    int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol);
    if (fd >= 0)
        lookup->sockets[lookup->socket_count++] = (struct open_socket){fd, POLLIN, socket_mark(fd)};
    return fd;
}

static int on_close(int fd, void *context)
{
    struct lookup *lookup = context;
    int status = still_owns(lookup, fd) ? close(fd) : 0;
    struct open_socket *entry = find_socket(lookup, fd);
    if (entry != NULL)
        *entry = lookup->sockets[--lookup->socket_count];
    return status;
}

static int on_connect(int fd, const struct sockaddr *to, ares_socklen_t len, void *context)
{
    return still_owns(context, fd) ? connect(fd, to, len) : -1;
}

static ares_ssize_t on_receive(int fd, void *data, size_t size, int flags, struct sockaddr *from,
                               ares_socklen_t *from_len, void *context)
{
    return still_owns(context, fd) ? recvfrom(fd, data, size, flags, from, from_len) : -1;
}

static ares_ssize_t on_send(int fd, const struct iovec *parts, int count, void *context)
{
    if (!still_owns(context, fd))
        return -1;
    const struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count};
    ssize_t sent = sendmsg(fd, &message, MSG_NOSIGNAL);
    /*
     * This refusal is of the query before, which c-ares would leave waiting. Sending again draws
     * another, which it gets by reading and then holds against every query to that server.
     */
    return sent < 0 && errno == ECONNREFUSED ? sendmsg(fd, &message, MSG_NOSIGNAL) : sent;
}

static void on_interest(void *context, int fd, int readable, int writable)
{
    struct open_socket *entry = find_socket(context, fd);
    if (entry != NULL)
        entry->events = (short)((readable ? POLLIN : 0) | (writable ? POLLOUT : 0));
}

/* Adds the first address of a family, from `node` on. Returns where to look for the next. */
static const struct ares_addrinfo_node *add_next(struct endpoints *list, int family,
                                                 const struct ares_addrinfo_node *node)
{
    while (node != NULL && node->ai_family != family)
        node = node->ai_next;
    if (node == NULL)
        return NULL;
    endpoints_add(list, node->ai_addr, node->ai_addrlen);
    return node->ai_next;
}

/* The families take turns, so that one with no route from here cannot fill the list. */
static void on_result(void *context, int status, int timeouts, struct ares_addrinfo *result)
{
    (void)timeouts;
    struct lookup *lookup = context;
    lookup->over = true;
    if (result == NULL)
        return;
    const struct ares_addrinfo_node *v4 = status == ARES_SUCCESS ? result->nodes : NULL;
    const struct ares_addrinfo_node *v6 = v4;
    while (v4 != NULL || v6 != NULL) {
        v4 = add_next(&lookup->found, AF_INET, v4);
        v6 = add_next(&lookup->found, AF_INET6, v6);
    }
    ares_freeaddrinfo(result);
}

static void begin(struct lookup *lookup)
{
    static const struct ares_socket_functions functions = {on_socket, on_close, on_connect,
                                                           on_receive, on_send};
    struct ares_options options = {.timeout = FIRST_WAIT,
                                   .tries = TRIES,
                                   .sock_state_cb = on_interest,
                                   .sock_state_cb_data = lookup};
    const int given = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB;
    lookup->over = ares_init_options(&lookup->channel, &options, given) != ARES_SUCCESS;
    if (lookup->over) {
        lookup->channel = NULL;
        return;
    }
    ares_set_socket_functions(lookup->channel, &functions, lookup);
    char port[8];
    (void)snprintf(port, sizeof(port), "%hu", (unsigned short)lookup->name.port);
    const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NUMERICSERV | ARES_AI_NOSORT,
                                              .ai_family = AF_UNSPEC,
                                              .ai_socktype = SOCK_STREAM};
    ares_getaddrinfo(lookup->channel, lookup->name.host, port, &hints, on_result, lookup);
}

/* It only closes descriptors, so a process that shares the sockets notices nothing. */
static void end(struct lookup *lookup)
{
    lookup->over = true;
    if (lookup->channel != NULL)
        ares_destroy(lookup->channel);
    lookup->channel = NULL;
    lookup->socket_count = 0;
}

struct lookup *lookup_start(const char *address)
{
    struct error ignored;
    struct lookup *lookup = calloc(1, sizeof(*lookup));
    if (lookup == NULL || !address_parse(address, &lookup->name, &ignored)) {
        free(lookup);
        return NULL;
    }
    lookup->over = endpoints_parse(address, &lookup->found);
    if (!lookup->over)
        begin(lookup);
    return lookup;
}

static bool owns_all_sockets(struct lookup *lookup)
{
    for (unsigned i = 0; i < lookup->socket_count; i++) {
        if (!still_owns(lookup, lookup->sockets[i].fd))
            return false;
    }
    return true;
}

/* Lets c-ares read or write one socket. False if none is ready. */
static bool serve_ready_socket(struct lookup *lookup)
{
    struct pollfd probes[SOCKETS_MAX];
    const unsigned count = lookup->socket_count;
    for (unsigned i = 0; i < count; i++)
        probes[i] = (struct pollfd){lookup->sockets[i].fd, lookup->sockets[i].events, 0};
    if (poll(probes, count, 0) <= 0)
        return false;
    for (const struct pollfd *probe = probes; probe < probes + count; probe++) {
        if (probe->revents != 0) {
            ares_process_fd(lookup->channel,
                            probe->revents & ~POLLOUT ? probe->fd : ARES_SOCKET_BAD,
                            probe->revents & POLLOUT ? probe->fd : ARES_SOCKET_BAD);
            break;
        }
    }
    return true;
}

bool lookup_step(struct lookup *lookup, struct endpoints *found)
{
    /* The answer is lost with the socket, and c-ares might get the same number a second time. */
    if (!lookup->over && !owns_all_sockets(lookup)) {
        end(lookup);
        begin(lookup);
    }
    /* Answers come before timeouts, since they may have waited long for this step. */
    for (unsigned turn = 0; turn < TURNS_PER_STEP && !lookup->over; turn++) {
        if (!serve_ready_socket(lookup))
            break;
    }
    if (!lookup->over)
        ares_process_fd(lookup->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    if (!lookup->over)
        return false;
    end(lookup);
    *found = lookup->found;
    return true;
}

void lookup_free(struct lookup *lookup)
{
    if (lookup == NULL)
        return;
    end(lookup);
    free(lookup);
}
