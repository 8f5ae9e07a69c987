#include "aux-daemon/telemetry/health.h"

#include "node/metrics_view.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <stdatomic.h>

static atomic_int readiness = READINESS_STARTING;

static void answer(struct evhttp_request *request, bool is_well, const char *text)
{
    (void)evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                            "text/plain");
    (void)evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
    evhttp_send_reply(request, is_well ? HTTP_OK : HTTP_SERVUNAVAIL,
                      is_well ? "OK" : "Service Unavailable", NULL);
}

static void on_healthz(struct evhttp_request *request, void *context)
{
    (void)context;
    answer(request, true, "ok");
}

static void on_readyz(struct evhttp_request *request, void *context)
{
    static const char *const texts[] = {
        [READINESS_STARTING] = "starting: it has not heard from its peers yet",
        [READINESS_READY] = "ready",
        [READINESS_RETIRED] = "retired: it was removed or replaced; stop it and wipe it",
    };
    (void)context;
    int now = atomic_load(&readiness);
    answer(request, now == READINESS_READY, texts[now]);
}

bool health_serve(struct evhttp *http)
{
    return evhttp_set_cb(http, "/healthz", on_healthz, NULL) == 0 &&
           evhttp_set_cb(http, "/readyz", on_readyz, NULL) == 0;
}

void health_follow(const struct node *node)
{
    atomic_store(&readiness, (int)metrics_readiness(node));
}
