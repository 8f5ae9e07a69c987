/* The core's driver: it reads the clock, looks names up, and turns what poll finds into events. */
#include "hermes/combiner.h"

#include "combiner/conclude.h"
#include "combiner/fork_gate.h"
#include "combiner/link_pool.h"

#include <openssl/ssl.h>
#include <stdlib.h>

struct combiner {
    struct key_file file;
    struct link_pool pool;
};

/* A look-up can take seconds, and a fork must not wait for it. The list is empty on failure. */
static struct endpoints look_up(const char *address)
{
    struct endpoints found = {0};
    struct error ignored;
    fork_gate_leave();
    bool ok = endpoints_resolve(address, &found, &ignored);
    fork_gate_enter();
    return ok ? found : (struct endpoints){0};
}

static bool set_up(struct link_pool *pool, const struct key_file *file, struct error *err)
{
    link_pool_init(pool);
    if (!node_health_init(&pool->health, &file->credentials, err) ||
        !core_key_init(&pool->key, &file->key, file->rights, err))
        return false;
    FOR_EACH_NODE (i, file->credentials.roster.nodes) {
        struct endpoints found = look_up(file->credentials.roster.node[i].address);
        if (found.count > 0 || endpoints_parse(file->known_addresses[i], &found))
            pool->health.node[i] = (struct node_status){.endpoints = found, .resolve_at = NEVER};
    }
    pool->tls = tls_context_new(&file->credentials.identity, err);
    return pool->tls != NULL;
}

struct combiner *combiner_new(struct key_file *file, const struct combiner_options *options,
                              struct error *err)
{
    struct combiner *combiner =
        fork_gate_install(link_pools_disown) ? calloc(1, sizeof(*combiner)) : NULL;
    if (combiner == NULL) {
        key_file_free(file);
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    combiner->file = *file;
    wipe(file, sizeof(*file));
    combiner->pool.options = *options;

    fork_gate_enter();
    bool ok = set_up(&combiner->pool, &combiner->file, err);
    fork_gate_leave();
    if (ok)
        return combiner;
    combiner_free(combiner);
    return NULL;
}

void combiner_free(struct combiner *combiner)
{
    if (combiner == NULL)
        return;
    fork_gate_enter();
    link_pool_destroy(&combiner->pool);
    node_health_destroy(&combiner->pool.health);
    SSL_CTX_free(combiner->pool.tls);
    core_key_free(&combiner->pool.key);
    key_file_free(&combiner->file);
    fork_gate_leave();
    free(combiner);
}

const struct key_file *combiner_key_file(const struct combiner *combiner)
{
    return &combiner->file;
}

const struct public_key *combiner_public_key(const struct combiner *combiner)
{
    return &combiner->pool.key.public_key;
}

/* The core may close the link at any message. */
static void pump(struct combiner_call *call, unsigned node, millis now)
{
    struct link *link = call->link[node];
    struct span message;
    link_pump(link);
    if (link->state != LINK_CONNECTING)
        core_connected(&call->links, node);
    if (!id_is_zero(&link->peer))
        core_opened(&call->links, node, &link->peer, link->speaks_v2);
    while (call->link[node] != NULL && link_next(link, &message))
        core_receive(&call->links, node, message, now);
}

static bool is_broken(const struct link *link)
{
    return link == NULL || link->state == LINK_BROKEN;
}

static void deliver_events(struct combiner_call *call, millis now)
{
    const struct pollfd *fd = call->poll_set.fds;
    FOR_EACH_NODE (i, call->dialled) {
        struct error why;
        if ((fd++)->revents != 0)
            pump(call, i, now);
        if (!set_has(call->dialled, i) || !is_broken(call->link[i]))
            continue;
        if (call->link[i] != NULL)
            error_set(&why, ERROR_UNREACHABLE, "%s", call->link[i]->failure);
        else
            (void)FAIL_MEMORY(&why);
        core_closed(&call->links, i, &why, now);
    }
    core_tick(&call->links, now);
}

/* The time that look-ups take is not taken off the wait that follows them. */
static void prepare_poll(struct combiner_call *call)
{
    struct poll_set *set = &call->poll_set;
    millis now = call->links.now;
    FOR_EACH_NODE (i, call->to_look_up) {
        millis started = clock_monotonic();
        struct endpoints found = look_up(call->links.roster.node[i].address);
        millis ended = clock_monotonic();
        core_resolved(&call->links, i, &found, ended - started, ended);
    }
    call->to_look_up = 0;
    set->timeout_ms = (int)latest(core_wake_at(&call->links) - now, 0);
    set->count = 0;
    FOR_EACH_NODE (i, call->dialled) {
        const struct link *link = call->link[i];
        set->fds[set->count++] = is_broken(link)
                                     ? (struct pollfd){.fd = -1}
                                     : (struct pollfd){link->socket.fd, link_events(link), 0};
        if (is_broken(link))
            set->timeout_ms = 0;
    }
}

struct poll_set *combiner_step(struct combiner_call *call)
{
    fork_gate_enter();
    if (call->has_polled)
        deliver_events(call, clock_monotonic());
    call->has_polled = !call->op->is_over;
    if (call->has_polled)
        prepare_poll(call);
    fork_gate_leave();
    return call->has_polled ? &call->poll_set : NULL;
}

static struct combiner_call *begin(struct combiner *combiner, const struct request *request,
                                   bool asks_all, struct error *err)
{
    fork_gate_enter();
    struct combiner_call *call = link_pool_take(&combiner->pool);
    if (call != NULL) {
        call->has_polled = false;
        call->op = core_begin(&call->session, request, asks_all, clock_monotonic(), err);
    }
    fork_gate_leave();
    if ((call != NULL || FAIL_MEMORY(err)) && call->op != NULL)
        return call;
    combiner_call_free(call);
    return NULL;
}

struct combiner_call *combiner_begin(struct combiner *combiner, const struct request *request,
                                     struct error *err)
{
    return begin(combiner, request, false, err);
}

bool combiner_result(const struct combiner_call *call, struct buffer *result, struct error *err)
{
    if (call->op->err.code != ERROR_NONE) {
        *err = call->op->err;
        return false;
    }
    put_span(result, buffer_span(&call->op->result));
    return !result->failed || FAIL_MEMORY(err);
}

void combiner_call_free(struct combiner_call *call)
{
    if (call == NULL)
        return;
    fork_gate_enter();
    core_free_operation(call->op);
    link_pool_return(call);
    fork_gate_leave();
}

static bool complete(struct combiner_call *call, struct buffer *result, struct error *err)
{
    for (struct poll_set *set = NULL; (set = combiner_step(call)) != NULL;)
        (void)poll(set->fds, set->count, set->timeout_ms);
    return combiner_result(call, result, err);
}

bool combiner_perform(struct combiner *combiner, const struct request *request,
                      struct buffer *result, struct error *err)
{
    struct combiner_call *call = combiner_begin(combiner, request, err);
    bool ok = call != NULL && complete(call, result, err);
    combiner_call_free(call);
    return ok;
}

bool combiner_check_nodes(struct combiner *combiner, const struct request *request,
                          struct node_check *node_check, struct error *err)
{
    struct buffer result = {0};
    struct combiner_call *call = begin(combiner, request, true, err);
    bool ok = call != NULL && complete(call, &result, err);
    node_check->roster.nodes = 0;
    if (call != NULL)
        conclude_check(call->op, node_check);
    combiner_call_free(call);
    buffer_free(&result);
    return ok;
}
