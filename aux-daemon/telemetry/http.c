#include "aux-daemon/telemetry/http.h"

#include "aux-daemon/telemetry/counters.h"
#include "aux-daemon/telemetry/gauges.h"
#include "aux-daemon/telemetry/health.h"
#include "aux-daemon/telemetry/prometheus_text.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>

#define TIMEOUT_SECONDS 30
#define HEADERS_MAX 8192

/* The reference keeps the descriptor from being reused, so that it is safe to shut down later. */
static struct bufferevent *on_link(struct event_base *base, void *context)
{
    struct metrics *metrics = context;
    struct bufferevent **slot = &metrics->links[metrics->accepted++ % METRICS_LINKS_MAX];
    if (*slot != NULL) {
        (void)shutdown(bufferevent_getfd(*slot), SHUT_RDWR);
        (void)bufferevent_decref(*slot);
    }
    *slot = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (*slot != NULL)
        bufferevent_incref(*slot);
    return *slot;
}

static void on_accept_error(struct evconnlistener *socket, void *http)
{
    (void)http;
    listener_pause(socket, (struct timeval){.tv_sec = 1});
}

static void on_scrape(struct evhttp_request *request, void *context)
{
    struct metrics *metrics = context;
    if (metrics->waiting_count == METRICS_LINKS_MAX) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    metrics->waiting[metrics->waiting_count++] = request;
    if (metrics->waiting_count == 1)
        queue_push(&metrics->connections->threads->to_protocol, task_new(TASK_SCRAPE, 0));
}

bool metrics_open(struct metrics *metrics, struct connections *connections, const char *address,
                  struct error *err)
{
    metrics->connections = connections;
    metrics->http = evhttp_new(connections->base);
    if (metrics->http == NULL ||
        evhttp_set_cb(metrics->http, "/metrics", on_scrape, metrics) != 0 ||
        !health_serve(metrics->http))
        return FAIL_MEMORY(err);
    evhttp_set_allowed_methods(metrics->http, EVHTTP_REQ_GET);
    evhttp_set_timeout(metrics->http, TIMEOUT_SECONDS);
    evhttp_set_max_headers_size(metrics->http, HEADERS_MAX);
    evhttp_set_max_body_size(metrics->http, 0);
    evhttp_set_bevcb(metrics->http, on_link, metrics);
    if (!listener_open(&metrics->listener, connections->base, address, "--metrics", err))
        return false;
    for (unsigned i = 0; i < metrics->listener.bound.count; i++) {
        struct evconnlistener **socket = &metrics->listener.sockets[i];
        evconnlistener_set_error_cb(*socket, on_accept_error);
        if (evhttp_bind_listener(metrics->http, *socket) == NULL)
            return FAIL_MEMORY(err);
        *socket = NULL; /* the HTTP server owns it now */
    }
    return true;
}

void metrics_write(struct task *task, struct node *node)
{
    struct heap *own = heap_enter(ORDINARY_HEAP);
    put_gauges(&task->bytes, node);
    put_counters(&task->bytes);
    (void)heap_enter(own);
}

void metrics_answer(struct metrics *metrics, struct task *task)
{
    const struct connections *connections = metrics->connections;
    struct buffer *text = &task->bytes;
    put_gauge(text, "queue_depth", (double)fair_queue_length(&connections->dispatch.for_workers),
              "Requests that are waiting for a worker or being computed.");
    put_gauge(text, "inbound_links", (double)connections->link_limits.taken,
              "Links that peers have open to this node.");
    while (metrics->waiting_count > 0) {
        struct evhttp_request *request = metrics->waiting[--metrics->waiting_count];
        bool ok =
            !text->failed &&
            evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                              "text/plain; version=0.0.4") == 0 &&
            evbuffer_add(evhttp_request_get_output_buffer(request), text->data, text->len) == 0;
        evhttp_send_reply(request, ok ? HTTP_OK : HTTP_INTERNAL, ok ? "OK" : "Out of memory", NULL);
    }
    task_free(task);
}

void metrics_close(struct metrics *metrics)
{
    while (metrics->waiting_count > 0)
        evhttp_send_reply(metrics->waiting[--metrics->waiting_count], HTTP_SERVUNAVAIL, "Stopping",
                          NULL);
    if (metrics->http != NULL)
        evhttp_free(metrics->http);
    for (size_t i = 0; i < METRICS_LINKS_MAX; i++) {
        if (metrics->links[i] != NULL)
            (void)bufferevent_decref(metrics->links[i]);
    }
    listener_close(&metrics->listener);
}
