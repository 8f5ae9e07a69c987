#include "aux-daemon/daemon.h"

#include "aux-daemon/log.h"
#include "aux-daemon/net/connection.h"
#include "aux-daemon/net/listener.h"
#include "aux-daemon/sandbox/sandbox.h"
#include "aux-daemon/sd_notify.h"
#include "aux-daemon/store/store.h"
#include "aux-daemon/telemetry/audit.h"
#include "aux-daemon/telemetry/counters.h"
#include "aux-daemon/telemetry/events.h"
#include "aux-daemon/telemetry/http.h"
#include "config/file.h"

#include <openssl/ssl.h>
#include <signal.h>
#include <sys/stat.h>

struct daemon {
    struct credentials credentials;
    const struct roster_node *self;
    struct disk disk;
    struct store store;
    struct node *node;
    struct threads threads;
    struct connections connections;
    struct listener listener;
    struct metrics metrics;
    struct event *events[5];
    bool stopping;
};

static void on_tasks(evutil_socket_t fd, short what, void *context)
{
    struct daemon *daemon = context;
    struct task_list batch;
    (void)fd; /* every write is an edge, so it need never be read */
    (void)what;
    (void)queue_drain(&daemon->threads.to_network, &batch, 0);
    for (struct task *task = NULL; (task = task_list_pop(&batch)) != NULL;) {
        if (task->kind == TASK_SCRAPE)
            metrics_answer(&daemon->metrics, task);
        else
            connections_perform(&daemon->connections, task, STAILQ_FIRST(&batch));
    }
}

static void on_signal_or_second(evutil_socket_t signal, short what, void *context)
{
    struct daemon *daemon = context;
    if ((what & EV_TIMEOUT) != 0) {
        audit_tick();
        log_tick();
    } else if (signal == SIGHUP) {
        audit_reopen();
    } else {
        daemon->stopping = true;
    }
}

static bool load_identity(struct daemon *daemon, const char *path, struct error *err)
{
    struct credentials *credentials = &daemon->credentials;
    if (!role_file_load(path, credentials, err))
        return false;
    if (file_is_exposed(path))
        log_line(LOG_LEVEL_WARNING, FILE_EXPOSED_WARNING, path);
    unsigned index = roster_find_pin(&credentials->roster, &credentials->identity.pin);
    daemon->self = &credentials->roster.node[index];
    if (credentials->role == ROLE_NODE && index == 0)
        return FAIL(err, ERROR_ARGUMENT,
                    "%s is not the identity of a node in its roster; if the node was proposed, run "
                    "'hermes-dealer update --in-place %s' after the approval",
                    path, path);
    return credentials->role == ROLE_NODE ||
           FAIL(err, ERROR_ARGUMENT,
                "%s is the %s identity, not that of a node in its roster; use node-NAME.pem", path,
                role_name(credentials->role));
}

struct loading {
    struct daemon *daemon;
    const struct daemon_options *options;
    struct error *err;
    bool ok;
};

static bool heap_is_half_full(void)
{
    return heap_used() > heap_size() / 2;
}

static bool load_state_key(const char *path, struct state_key **key, struct error *err)
{
    if (path != NULL && file_is_exposed(path))
        log_line(LOG_LEVEL_WARNING, FILE_EXPOSED_WARNING, path);
    return path == NULL || (*key = state_key_load(path, err)) != NULL;
}

static void load_state_keys(void *context)
{
    struct loading *loading = context;
    const struct daemon_options *options = loading->options;
    struct state_keys *keys = &loading->daemon->store.keys;
    loading->ok = load_state_key(options->state_key, options->unseal ? &keys->old : &keys->current,
                                 loading->err) &&
                  load_state_key(options->old_state_key, &keys->old, loading->err);
}

static void log_sealing(const struct daemon_options *options)
{
    struct stat key;
    struct stat state;
    log_line(LOG_LEVEL_EVENT, "the state directory is %s", options->unseal ? "unsealed" : "sealed");
    if (!options->unseal && stat(options->state_key, &key) == 0 &&
        stat(options->state_directory, &state) == 0 && key.st_dev == state.st_dev)
        log_line(LOG_LEVEL_WARNING,
                 "the state key %s is on the same filesystem as the shares, so a copy of the disk "
                 "has both; use a systemd credential or a secret mount",
                 options->state_key);
}

static void load_node(void *context)
{
    struct loading *loading = context;
    struct daemon *daemon = loading->daemon;
    struct node_network network = threads_as_network(&daemon->threads);
    daemon->store.disk = &daemon->disk;
    daemon->store.warn = network.log;
    struct node_storage storage = store_as_storage(&daemon->store);
    /* The heap's rounding may double what small messages take. */
    const struct node_limits limits = {.run_bytes = heap_size() / 8,
                                       .presign_bytes = heap_size() / 3,
                                       .stock_bytes = heap_size() / 4,
                                       .is_scarce = heap_is_half_full,
                                       .reserve_seconds = loading->options->stock_seconds,
                                       .reserve_max = loading->options->stock_max};
    daemon->node = node_new(&daemon->credentials, &network, &storage, &limits, clock_monotonic(),
                            clock_date(), loading->err);
    sandbox_obey_permissions(true);
    loading->ok = daemon->node != NULL &&
                  store_load(&daemon->store, &daemon->credentials, daemon->node, loading->err) &&
                  node_start(daemon->node, clock_monotonic(), loading->err);
    sandbox_obey_permissions(false);
    heap_release(daemon->store.keys.old);
    daemon->store.keys.old = NULL;
}

static void free_state(void *context)
{
    struct daemon *daemon = context;
    if (daemon->node != NULL)
        node_free(daemon->node);
    store_free(&daemon->store);
    heap_release(daemon->store.keys.current);
    heap_release(daemon->store.keys.old);
}

/* The keys come first, so that a bad one does not even create the directory. */
static bool load_state(struct daemon *daemon, const struct daemon_options *options,
                       struct error *err)
{
    const struct secret_arena *arena = &daemon->threads.memory.protocol;
    struct loading loading = {daemon, options, err, false};
    bool ok = secret_arena_call(arena, load_state_keys, &loading, err) && loading.ok &&
              disk_open(&daemon->disk, options->state_directory, err) &&
              secret_arena_call(arena, load_node, &loading, err) && loading.ok;
    if (ok && options->state_key != NULL)
        log_sealing(options);
    return ok;
}

static bool set_up_loop(struct daemon *daemon, struct error *err)
{
    struct event_base *base = daemon->connections.base = event_base_new();
    if (base == NULL || (event_base_get_features(base) & EV_FEATURE_ET) == 0)
        return FAIL(err, ERROR_INTERNAL,
                    "cannot create an event loop on epoll; unset EVENT_NOEPOLL");
    daemon->events[0] = event_new(base, daemon->threads.to_network.signal_fd,
                                  EV_READ | EV_ET | EV_PERSIST, on_tasks, daemon);
    daemon->events[1] = evsignal_new(base, SIGTERM, on_signal_or_second, daemon);
    daemon->events[2] = evsignal_new(base, SIGINT, on_signal_or_second, daemon);
    daemon->events[3] = evsignal_new(base, SIGHUP, on_signal_or_second, daemon);
    daemon->events[4] = event_new(base, -1, EV_PERSIST, on_signal_or_second, daemon);
    const struct timeval *periods[COUNT_OF(daemon->events)] = {[4] =
                                                                   &(struct timeval){.tv_sec = 1}};
    for (size_t i = 0; i < COUNT_OF(daemon->events); i++) {
        if (daemon->events[i] == NULL || event_add(daemon->events[i], periods[i]) != 0)
            return FAIL(err, ERROR_INTERNAL, "cannot set up the event loop");
    }
    return connections_init(&daemon->connections, &daemon->threads) || FAIL_MEMORY(err);
}

/* Debian and Ubuntu give a host's own name this address in /etc/hosts. */
static void warn_if_hidden(const struct endpoints *bound, const char *address)
{
    const in_addr_t own_name = htonl(INADDR_LOOPBACK + 0x100);
    for (unsigned i = 0; i < bound->count; i++) {
        if (bound->at[i].any.sa_family == AF_INET && bound->at[i].v4.sin_addr.s_addr == own_name)
            log_line(LOG_LEVEL_WARNING,
                     "%s leads to 127.0.1.1 here, which other hosts cannot reach; correct "
                     "/etc/hosts, or name this host's real address with --listen",
                     address);
    }
}

/* After a move, the stored roster has a newer address than the role file. */
static const char *own_address(struct daemon *daemon)
{
    const struct roster *newest = &node_keyring(daemon->node)->roster;
    unsigned index = roster_find_pin(newest, &daemon->credentials.identity.pin);
    return index != 0 ? newest->node[index].address : daemon->self->address;
}

static bool start_listening(struct daemon *daemon, const struct daemon_options *options,
                            struct error *err)
{
    const char *address = options->listen;
    daemon->connections.tls = tls_context_new(&daemon->credentials.identity, err);
    daemon->listener.accept = connections_accept;
    daemon->listener.context = &daemon->connections;
    daemon->listener.separates_roles = true;
    daemon->connections.admission.listener = &daemon->listener;
    if (daemon->connections.tls == NULL ||
        !listener_open(&daemon->listener, daemon->connections.base,
                       address != NULL ? address : own_address(daemon), "--listen", err) ||
        (options->metrics != NULL &&
         !metrics_open(&daemon->metrics, &daemon->connections, options->metrics, err)))
        return false;
    char bound[ENDPOINTS_MAX * ADDRESS_SIZE];
    endpoints_format(&daemon->listener.bound, bound, sizeof(bound));
    log_line(LOG_LEVEL_EVENT, "node %s, version " HERMES_VERSION ", listening on %s",
             daemon->self->name, bound);
    if (options->metrics != NULL)
        log_line(LOG_LEVEL_EVENT, "serving metrics on %s", options->metrics);
    (void)secret_memory_watch_protection();
    if (address == NULL)
        warn_if_hidden(&daemon->listener.bound, own_address(daemon));
    return true;
}

static bool serve(struct daemon *daemon, struct error *err)
{
    for (bool has_work = false; !daemon->stopping;) {
        if (event_base_loop(daemon->connections.base,
                            EVLOOP_ONCE | (has_work ? EVLOOP_NONBLOCK : 0)) != 0)
            return FAIL(err, ERROR_INTERNAL, "the event loop failed");
        has_work = connections_end_turn(&daemon->connections);
        queue_signal(&daemon->threads.to_protocol);
    }
    return true;
}

static void daemon_free(struct daemon *daemon)
{
    listener_close(&daemon->listener);
    metrics_close(&daemon->metrics);
    connections_destroy(&daemon->connections);
    for (size_t i = 0; i < COUNT_OF(daemon->events); i++) {
        if (daemon->events[i] != NULL)
            event_free(daemon->events[i]);
    }
    threads_destroy(&daemon->threads);
    if (daemon->connections.base != NULL)
        event_base_free(daemon->connections.base);
    SSL_CTX_free(daemon->connections.tls);
    struct error err;
    if (!secret_arena_call(&daemon->threads.memory.protocol, free_state, daemon, &err))
        log_line(LOG_LEVEL_WARNING, "%s", err.text);
    disk_close(&daemon->disk);
    audit_close();
    log_end();
    counters_free();
    credentials_free(&daemon->credentials);
}

bool daemon_run(const struct daemon_options *options, struct error *err)
{
    static struct daemon daemon;
    if (!threads_init(&daemon.threads, options->workers, err))
        return false;
    daemon.threads.is_observed = options->audit_log != NULL || options->metrics != NULL;
    if (options->metrics != NULL)
        events_start_counting();
    sd_notify_open();
    bool ok =
        load_identity(&daemon, options->identity, err) &&
        sandbox_check_state(options->state_directory, err) &&
        (options->audit_log == NULL || audit_open(options->audit_log, daemon.self->name, err)) &&
        set_up_loop(&daemon, err) && load_state(&daemon, options, err) &&
        start_listening(&daemon, options, err) &&
        sandbox_enter(options->state_directory, options->audit_log, err) &&
        threads_start(&daemon.threads, daemon.node, err) && serve(&daemon, err);
    daemon_free(&daemon);
    if (ok)
        log_line(LOG_LEVEL_EVENT, "stopped");
    return ok;
}
