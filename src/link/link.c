#include "link/link.h"

#include "link/error_queue.h"
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define READ_STEP 1024
#define HELLO_PEEK_MAX 2048

/* An ALPN name, after its length, that is offered and never chosen. */
#define ROLE_CLAIM "\013hermes-role"

/* Owns `ssl`, even on failure. */
static struct link *link_new(SSL *ssl, int fd)
{
    struct link *link = ssl != NULL ? calloc(1, sizeof(*link)) : NULL;
    BIO *bio = link != NULL ? socket_bio(&link->socket) : NULL;
    if (bio == NULL) {
        SSL_free(ssl);
        free(link);
        return NULL;
    }
    link->ssl = ssl;
    SSL_set_bio(link->ssl, bio, bio);
    link->socket.fd = fd;
    link->frame_max = FRAME_MAX_SMALL;
    return link;
}

void link_free(struct link *link)
{
    if (link == NULL)
        return;
    SSL_free(link->ssl);
    if (link->socket.fd >= 0)
        (void)close(link->socket.fd);
    buffer_free(&link->in);
    buffer_free(&link->out);
    free(link);
}

void link_break(struct link *link, const char *why)
{
    if (link->state != LINK_BROKEN)
        (void)snprintf(link->failure, sizeof(link->failure), "%s", why);
    link->state = LINK_BROKEN;
}

void link_finish(struct link *link)
{
    (void)shutdown(link->socket.fd, SHUT_WR);
    SSL_free(link->ssl);
    link->ssl = NULL;
    buffer_free(&link->in);
    link->taken = 0;
    link->socket.write_blocked = false;
    link->state = LINK_DRAINING;
}

static void break_with_errno(struct link *link, int cause)
{
    char text[sizeof(link->failure)];
    link_break(link, strerror_r(cause, text, sizeof(text)));
}

/* The new socket opens before the old one closes, so the owner sees the descriptor change. */
static void dial_next(struct link *link, int cause)
{
    while (link->next_endpoint < link->endpoints.count) {
        int fd = socket_connect(&link->endpoints.at[link->next_endpoint++], link->claims_role);
        if (fd >= 0) {
            if (link->socket.fd >= 0)
                (void)close(link->socket.fd);
            link->socket.fd = fd;
            return;
        }
        cause = errno;
    }
    break_with_errno(link, cause);
}

static struct link *dial(SSL *ssl, const struct endpoints *endpoints, bool claims_role)
{
    struct link *link = link_new(ssl, -1);
    if (link == NULL)
        return NULL;
    SSL_set_connect_state(link->ssl);
    link->state = LINK_CONNECTING;
    link->endpoints = *endpoints;
    link->claims_role = claims_role;
    if (endpoints->count == 0)
        link_break(link, "its host name does not resolve");
    else
        dial_next(link, 0);
    return link;
}

struct link *link_dial(SSL_CTX *tls, const struct endpoints *endpoints)
{
    static const uint8_t offer[] = "\010hermes/2" ROLE_CLAIM;
    SSL *ssl = SSL_new(tls);
    if (ssl == NULL || SSL_set_alpn_protos(ssl, offer, sizeof(offer) - 1) == 0)
        return dial(ssl, endpoints, true);
    SSL_free(ssl);
    return NULL;
}

struct link *link_dial_as(const struct identity *identity, const struct endpoints *endpoints)
{
    return dial(tls_client_new(identity), endpoints, false);
}

struct link *link_accept(SSL_CTX *tls, int fd)
{
    struct link *link = link_new(SSL_new(tls), fd);
    if (link == NULL) {
        (void)close(fd);
        return NULL;
    }
    socket_tune(fd);
    SSL_set_accept_state(link->ssl);
    link->state = LINK_HANDSHAKING;
    return link;
}

bool link_peek_hello(const struct link *link, bool *claims_role)
{
    uint8_t bytes[HELLO_PEEK_MAX];
    ssize_t got = recv(link->socket.fd, bytes, sizeof(bytes), MSG_PEEK);
    if (got < SSL3_RT_HEADER_LENGTH || bytes[0] != SSL3_RT_HANDSHAKE)
        return false;
    *claims_role = memmem(bytes, (size_t)got, ROLE_CLAIM, sizeof(ROLE_CLAIM) - 1) != NULL;
    return got >= SSL3_RT_HEADER_LENGTH + (bytes[3] << 8 | bytes[4]);
}

short link_events(const struct link *link)
{
    if (link->state == LINK_CONNECTING)
        return POLLOUT;
    return link->socket.write_blocked ? POLLIN | POLLOUT : POLLIN;
}

/*
 * Finds why an SSL call made no progress. SSL_get_error would be misled by anything that the
 * host left in the thread's error queue, so the socket's own record decides.
 */
static void check_stall(struct link *link)
{
    if (link->socket.ended && link->socket.cause != 0) {
        break_with_errno(link, link->socket.cause);
    } else if (link->socket.ended || (SSL_get_shutdown(link->ssl) && link->state == LINK_OPEN)) {
        link_break(link, "the connection was closed");
    } else if (!link->socket.blocked) {
        char text[sizeof(link->failure)];
        const char *reason = ERR_reason_error_string(ERR_peek_last_error());
        (void)snprintf(text, sizeof(text), "TLS failed: %s", reason != NULL ? reason : "no reason");
        link_break(link, text);
    }
}

static void finish_connecting(struct link *link)
{
    int status = socket_connect_status(link->socket.fd);
    /* A reset shows that the peer had accepted. The first write will find it. */
    if (status == 0 || status == ECONNRESET || status == EPIPE)
        link->state = LINK_HANDSHAKING;
    else if (status != EINPROGRESS)
        dial_next(link, status);
}

static void shake_hands(struct link *link)
{
    struct error_queue hosts_errors = error_queue_take();
    link->socket.blocked = false;
    if (SSL_do_handshake(link->ssl) != 1)
        check_stall(link);
    else if (tls_peer_pin(link->ssl, &link->peer))
        link->state = LINK_OPEN;
    else
        link_break(link, "the peer has no Ed25519 key");
    error_queue_restore(&hosts_errors);
    /* A shared link may outlast the key file that dialled it, and has no more use for its key. */
    if (link->state == LINK_OPEN)
        SSL_certs_clear(link->ssl);
    link->speaks_v2 = link->state == LINK_OPEN && tls_speaks_v2(link->ssl);
}

bool link_export(const struct link *link, struct id *exporter)
{
    static const char label[] = "EXPERIMENTAL hermes link";
    return link->ssl != NULL &&
           SSL_export_keying_material(link->ssl, exporter->bytes, ID_LEN, label, sizeof(label) - 1,
                                      NULL, 0, 0) == 1;
}

void link_keep_no_buffers(struct link *link)
{
    link->keeps_no_buffers = true;
    SSL_set_mode(link->ssl, SSL_MODE_RELEASE_BUFFERS);
    (void)SSL_free_buffers(link->ssl);
}

static void shed_if_empty(const struct link *link, struct buffer *buffer)
{
    if (link->keeps_no_buffers && buffer->len == 0 && !buffer->failed)
        buffer_free(buffer);
}

void link_flush(struct link *link)
{
    size_t done = 0;
    while (link->state == LINK_OPEN && done < link->out.len) {
        size_t written = 0;
        link->socket.blocked = false;
        if (!SSL_write_ex(link->ssl, link->out.data + done, link->out.len - done, &written)) {
            check_stall(link);
            break;
        }
        done += written;
    }
    buffer_drop_front(&link->out, done);
    shed_if_empty(link, &link->out);
}

/*
 * Leaves no complete record inside OpenSSL, where poll would not see it. It reads straight into the
 * buffer, so that no secret passes through this thread's stack.
 */
static void read_records(struct link *link)
{
    buffer_drop_front(&link->in, link->taken);
    link->taken = 0;
    for (size_t got = 1; got > 0;) {
        size_t step = (size_t)SSL_pending(link->ssl) + READ_STEP;
        uint8_t *room = buffer_extend(&link->in, step);
        link->socket.blocked = false;
        if (room == NULL)
            break;
        if (!SSL_read_ex(link->ssl, room, step, &got))
            got = 0;
        buffer_truncate(&link->in, link->in.len - (step - got));
    }
    if (link->in.failed)
        link_break(link, "out of memory");
    else
        check_stall(link);
}

static void drain(struct link *link)
{
    ssize_t got = recv(link->socket.fd, NULL, FRAME_MAX, MSG_TRUNC);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        link_break(link, "the connection was closed");
}

void link_pump(struct link *link)
{
    link->socket.reads_left = 1;
    if (link->state == LINK_CONNECTING)
        finish_connecting(link);
    if (link->state == LINK_HANDSHAKING)
        shake_hands(link);
    if (link->state == LINK_OPEN)
        read_records(link);
    if (link->state == LINK_DRAINING)
        drain(link);
    link_flush(link);
}

bool link_next(struct link *link, struct span *message)
{
    struct reader in = reader_of(buffer_span(&link->in));
    (void)get_span(&in, link->taken);
    size_t len = get_u32(&in);
    if (len > link->frame_max) {
        char text[sizeof(link->failure)];
        (void)snprintf(text, sizeof(text), "an oversized message came: %zu bytes, of at most %zu",
                       len, link->frame_max);
        link_break(link, text);
        return false;
    }
    *message = get_span(&in, len);
    if (in.failed) {
        /* Messages may hold secrets, so they do not wait for the next pump to be wiped. */
        buffer_drop_front(&link->in, link->taken);
        link->taken = 0;
        shed_if_empty(link, &link->in);
        return false;
    }
    link->taken = link->in.len - in.rest.len;
    return true;
}

void link_queue(struct link *link, struct buffer *message)
{
    if (!message->failed)
        put_blob(&link->out, buffer_span(message));
    if (message->failed || link->out.failed)
        link_break(link, "out of memory");
    buffer_free(message);
}

void link_send(struct link *link, struct buffer *message)
{
    link_queue(link, message);
    link_flush(link);
}

void link_send_last(struct link *link, struct buffer *message)
{
    struct link before = *link;
    if (!id_is_zero(&link->peer) && !link->socket.ended && link->ssl != NULL)
        link->state = LINK_OPEN;
    link_send(link, message);
    link->state = before.state;
    memcpy(link->failure, before.failure, sizeof(link->failure));
}
