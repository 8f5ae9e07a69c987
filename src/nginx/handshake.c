#include "nginx/handshake.h"

#include "nginx/events.h"
#include "nginx/job.h"

static void on_event(ngx_event_t *event);

static void set_handlers(ngx_connection_t *connection, ngx_event_handler_pt handler)
{
    connection->read->handler = handler;
    connection->write->handler = handler;
}

/*
 * Nothing may free a connection whose job is paused. No event is lost: a time-out leaves its flag,
 * and the job goes on to write and read until the socket blocks.
 */
static void ignore_event(ngx_event_t *event)
{
    (void)event;
}

static bool is_timed_out(const ngx_connection_t *connection)
{
    return connection->read->timedout || connection->write->timedout;
}

static void after_flight(ngx_connection_t *connection, ngx_int_t result)
{
    if (result != NGX_AGAIN || is_timed_out(connection))
        connection->ssl->handler(connection);
    else if (!connection->ssl->in_ocsp) /* nginx ends that wait itself, and needs no key for it */
        set_handlers(connection, on_event);
}

/* Any flight may use the key: after a HelloRetryRequest and in RSA key exchange it is the second.
 */
static void run_flight(ngx_connection_t *connection)
{
    set_handlers(connection, ignore_event);
    if (job_run(connection, ngx_ssl_handshake, after_flight))
        return;
    ERR_clear_error();
    ngx_log_error(NGX_LOG_ALERT, connection->log, 0,
                  "hermes: cannot start an OpenSSL job, so the worker waits for this handshake");
    after_flight(connection, ngx_ssl_handshake(connection));
}

static void on_event(ngx_event_t *event)
{
    ngx_connection_t *connection = event->data;
    if (is_timed_out(connection))
        connection->ssl->handler(connection);
    else
        run_flight(connection);
}

/* NOLINTBEGIN(readability-non-const-parameter): OpenSSL gives the signature */
static long refuse_reads(BIO *bio, int operation, const char *data, size_t size, int number,
                         long long_number, int result, size_t *processed)
/* NOLINTEND(readability-non-const-parameter) */
{
    (void)data;
    (void)size;
    (void)number;
    (void)long_number;
    (void)processed;
    if (operation != BIO_CB_READ)
        return result;
    BIO_set_retry_read(bio);
    return -1;
}

static void on_start(ngx_event_t *start)
{
    ngx_connection_t *connection = start->data;
    BIO_set_callback_ex(SSL_get_rbio(connection->ssl->connection), NULL);
    run_flight(connection);
}

static void cancel_start(void *argument)
{
    ngx_event_t *start = argument;
    if (start->posted) {
        ngx_delete_posted_event(start);
    }
}

/*
 * The caller is deep inside nginx's own call, which cannot be paused. So that call is told that
 * there is nothing to read yet, and the handshake goes on from an event, later in this turn of the
 * loop.
 */
void handshake_take_over(ngx_connection_t *connection)
{
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(connection->pool, sizeof(ngx_event_t));
    if (cleanup == NULL)
        return;
    ngx_event_t *start = cleanup->data;
    events_prepare(start, on_start, connection);
    cleanup->handler = cancel_start;
    BIO_set_callback_ex(SSL_get_rbio(connection->ssl->connection), refuse_reads);
    ngx_post_event(start, &ngx_posted_events);
}
