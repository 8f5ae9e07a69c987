#include "link/socket.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/bio.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef IP_LOCAL_PORT_RANGE
#define IP_LOCAL_PORT_RANGE 51
#endif
/* The default of net.ipv4.ip_local_port_range. */
#define USUAL_PORTS_FIRST 32768U
#define USUAL_PORTS_COUNT 28232U
#define PORT_TRIES 4

static BIO_METHOD *method;

static void set_option(int fd, int level, int name, int value)
{
    (void)setsockopt(fd, level, name, &value, sizeof(value));
}

void socket_tune(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 4);
}

static bool start_connecting(int fd, const union endpoint *endpoint)
{
    return connect(fd, &endpoint->any, endpoint_len(endpoint)) == 0 || errno == EINPROGRESS;
}

/* Kernels ignore a range outside their own, and those before 6.3 have no such option. */
static bool limit_source_port(int fd, uint32_t port)
{
    uint32_t range = port << 16 | port;
    return setsockopt(fd, IPPROTO_IP, IP_LOCAL_PORT_RANGE, &range, sizeof(range)) == 0;
}

/* Binding gives an odd port, but on kernels from 6.7 a node's sandbox forbids it. */
static bool connect_from_odd_port(int fd, const union endpoint *endpoint)
{
    union endpoint any_port;
    memset(&any_port, 0, sizeof(any_port));
    any_port.any.sa_family = endpoint->any.sa_family;
    if (bind(fd, &any_port.any, endpoint_len(&any_port)) == 0)
        return start_connecting(fd, endpoint);
    uint16_t draws[PORT_TRIES] = {0};
    (void)!getrandom(draws, sizeof(draws), GRND_NONBLOCK);
    for (size_t i = 0; i < PORT_TRIES; i++) {
        if (!limit_source_port(fd, (USUAL_PORTS_FIRST + draws[i] % USUAL_PORTS_COUNT) | 1U))
            break;
        if (start_connecting(fd, endpoint))
            return true;
        if (errno != EADDRNOTAVAIL)
            return false;
    }
    (void)limit_source_port(fd, 0);
    return start_connecting(fd, endpoint);
}

int socket_connect(const union endpoint *endpoint, bool from_odd_port)
{
    int fd = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    socket_tune(fd);
    /* The kernel may give this link a node's port. Without this, that node could not bind it. */
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (from_odd_port ? connect_from_odd_port(fd, endpoint) : start_connecting(fd, endpoint))
        return fd;
    int cause = errno;
    (void)close(fd);
    errno = cause;
    return -1;
}

int socket_connect_status(int fd)
{
    struct pollfd probe = {.fd = fd, .events = POLLOUT};
    if (poll(&probe, 1, 0) <= 0)
        return EINPROGRESS;
    int status = 0;
    socklen_t len = sizeof(status);
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &status, &len) == 0 ? status : errno;
}

bool socket_has_input(int fd)
{
    struct pollfd probe = {.fd = fd, .events = POLLIN};
    return poll(&probe, 1, 0) > 0;
}

struct socket_mark socket_mark(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (struct socket_mark){status.st_dev, status.st_ino}
                                   : (struct socket_mark){0};
}

bool socket_has_mark(int fd, const struct socket_mark *mark)
{
    struct socket_mark now = socket_mark(fd);
    return now.inode != 0 && now.inode == mark->inode && now.device == mark->device;
}

/* Records why recv or send moved nothing. Returns true if trying again later can help. */
static bool must_wait(struct socket *socket, ssize_t result)
{
    socket->blocked = result < 0 && (errno == EAGAIN || errno == EINTR);
    if (!socket->blocked) {
        socket->ended = true;
        socket->cause = result < 0 ? errno : 0;
    }
    return socket->blocked;
}

static int bio_read(BIO *bio, char *data, int len)
{
    struct socket *socket = BIO_get_data(bio);
    ssize_t got = -1;
    errno = EAGAIN;
    if (socket->reads_left > 0) {
        socket->reads_left--;
        got = recv(socket->fd, data, (size_t)len, 0);
    }
    BIO_clear_retry_flags(bio);
    if (got <= 0 && must_wait(socket, got))
        BIO_set_retry_read(bio);
    return (int)got;
}

static int bio_write(BIO *bio, const char *data, int len)
{
    struct socket *socket = BIO_get_data(bio);
    ssize_t sent = send(socket->fd, data, (size_t)len, MSG_NOSIGNAL);
    BIO_clear_retry_flags(bio);
    socket->write_blocked = sent < 0 && must_wait(socket, sent);
    if (socket->write_blocked)
        BIO_set_retry_write(bio);
    return (int)sent;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void create_method(void)
{
    BIO_METHOD *created = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "hermes socket");
    if (created != NULL && BIO_meth_set_read(created, bio_read) &&
        BIO_meth_set_write(created, bio_write) && BIO_meth_set_ctrl(created, bio_control))
        method = created;
    else
        BIO_meth_free(created);
}

BIO *socket_bio(struct socket *socket)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    BIO *bio = pthread_once(&once, create_method) == 0 && method != NULL ? BIO_new(method) : NULL;
    if (bio != NULL) {
        BIO_set_data(bio, socket);
        BIO_set_init(bio, 1);
    }
    return bio;
}
