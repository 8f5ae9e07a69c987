/* A non-blocking TCP socket under OpenSSL that never raises SIGPIPE. */
#pragma once

#include "link/endpoints.h"

#include <openssl/types.h>
#include <sys/types.h>

/* Tells a socket from whatever a host, having closed it, has opened under the same number. */
struct socket_mark {
    dev_t device;
    ino_t inode;
};

struct socket {
    int fd;
    /* recv calls that OpenSSL may still make. It bounds the work that one peer gets per turn. */
    unsigned reads_left;
    bool blocked;       /* the last call stopped only because it has to wait */
    bool write_blocked; /* ... for room to write */
    bool ended;         /* the peer closed, or `cause` happened */
    int cause;
};

/*
 * Starts connecting. Returns the descriptor, or -1 with errno set. Linux prefers an even source
 * port, and with `from_odd_port` an odd one, for which a node has a listen queue of its own.
 */
int socket_connect(const union endpoint *endpoint, bool from_odd_port);
/* 0 once connected, EINPROGRESS, or why it failed. */
int socket_connect_status(int fd);
/* No delay, and keep-alive probes, which hold NAT entries open and find dead peers. */
void socket_tune(int fd);
/* Whether a read would bring data or the end of the stream. */
bool socket_has_input(int fd);
struct socket_mark socket_mark(int fd);
/* Whether the descriptor is still the socket that was marked. It is async-signal-safe. */
bool socket_has_mark(int fd, const struct socket_mark *mark);
/* The BIO does not own the socket. */
BIO *socket_bio(struct socket *socket);
