/*
 * A link carries messages, each after a 32-bit length, over mutual TLS. It never blocks: its owner
 * waits for link_events on its descriptor, calls link_pump, and takes messages with link_next.
 */
#pragma once

#include "link/socket.h"
#include "link/tls.h"

#define FRAME_MAX ((size_t)1 << 20)
/* Enough for a roster, any client's request and any answer to one. */
#define FRAME_MAX_SMALL ((size_t)1 << 15)

enum link_state {
    LINK_CONNECTING,
    LINK_HANDSHAKING,
    LINK_OPEN,
    LINK_DRAINING, /* after link_finish */
    LINK_BROKEN,
};

struct link {
    enum link_state state;
    struct id peer;       /* the key that the peer proved; zero until the link opens */
    bool speaks_v2;       /* both ends offered hermes/2 by ALPN, as version 0.1.0 does not */
    char failure[120];    /* why it broke */
    size_t frame_max;     /* FRAME_MAX_SMALL unless the owner raises it */
    struct socket socket; /* the descriptor changes when dialling moves to the next address */
    struct endpoints endpoints;
    unsigned next_endpoint;
    bool claims_role; /* link_dial made it */
    SSL *ssl;
    struct buffer in;
    size_t taken; /* how much of `in` link_next has returned */
    struct buffer out;
    bool keeps_no_buffers;
};

/* These give NULL only when memory runs out. Any other failure gives a broken link. */
/* The first is for role files: its port and its hello ask to go ahead of clients' links. */
struct link *link_dial(SSL_CTX *tls, const struct endpoints *endpoints);
struct link *link_dial_as(const struct identity *identity, const struct endpoints *endpoints);
/* Owns the descriptor, even on failure. */
struct link *link_accept(SSL_CTX *tls, int fd);
/* Closes without a TLS alert, so it is safe on a link inherited through fork. */
void link_free(struct link *link);
/*
 * Once all is sent: tells the peer so and frees the TLS keys. The link then discards what arrives,
 * and breaks when the peer closes. Closing outright would reset it, and lose what was last sent.
 */
void link_finish(struct link *link);
void link_break(struct link *link, const char *why);

/* From now on every message gets its buffers, and OpenSSL's, from the heap that is current then. */
void link_keep_no_buffers(struct link *link);

/* A value that only the two ends of this open link know (RFC 8446, 7.5). */
MUST_USE bool link_export(const struct link *link, struct id *exporter);

/*
 * Before an accepted link's first pump: whether a whole TLS record waits, and whether link_dial
 * seems to have sent it. Nothing proves that claim, so it may decide only the order of handshakes.
 */
bool link_peek_hello(const struct link *link, bool *claims_role);

/* POLLIN and POLLOUT. */
short link_events(const struct link *link);
/* Connects, shakes hands, writes and reads as far as it can. */
void link_pump(struct link *link);
/* The message lasts until the next link_pump or link_next. A broken link may still have some. */
MUST_USE bool link_next(struct link *link, struct span *message);
void link_flush(struct link *link);
/* Frees the message. Unless that is public, first compare `peer` with a pin. */
void link_queue(struct link *link, struct buffer *message);
/* Queues and flushes. */
void link_send(struct link *link, struct buffer *message);
/* Like link_send, but it also tries once on a link that link_break has just broken. */
void link_send_last(struct link *link, struct buffer *message);
