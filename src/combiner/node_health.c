#include "combiner/node_health.h"

#include "combiner/fork_gate.h"
#include "protocol/node_choice.h"

#include <stdlib.h>
#include <string.h>

#define BACKOFF_MIN 250
#define BACKOFF_MAX 8000
#define RESOLVE_PAUSE_MIN 1000
/* A lookup blocks the host, so lookups get at most one part in this many of its time. */
#define RESOLVE_PAUSE_FACTOR 100

static void lock(struct routes *routes)
{
    (void)pthread_mutex_lock(&routes->lock);
}

static void unlock(struct routes *routes)
{
    (void)pthread_mutex_unlock(&routes->lock);
}

/* A lookup can take seconds, and a fork must not wait for it. */
static bool resolve(const char *address, struct endpoints *endpoints)
{
    struct error ignored;
    fork_gate_leave();
    bool ok = endpoints_resolve(address, endpoints, &ignored);
    fork_gate_enter();
    return ok;
}

bool routes_init(struct routes *routes, const struct key_file *file, struct error *err)
{
    *routes = (struct routes){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .admin = file->credentials.admin,
        .roster_entry = entry_parse(file->credentials.roster_entry->encoded, err),
        .roster = file->credentials.roster,
        .threshold = file->key.threshold,
        .timed_out_at = NEVER,
    };
    FOR_EACH_NODE (i, routes->roster.nodes) {
        struct route *route = &routes->route[i];
        if (resolve(routes->roster.node[i].address, &route->endpoints) ||
            endpoints_parse(file->known_addresses[i], &route->endpoints))
            route->resolve_at = NEVER;
    }
    return routes->roster_entry != NULL;
}

void routes_destroy(struct routes *routes)
{
    free(routes->roster_entry);
    (void)pthread_mutex_destroy(&routes->lock);
}

struct node_snapshot routes_advise(struct routes *routes, millis now)
{
    lock(routes);
    struct node_snapshot advice = {.avoided = routes->avoided,
                                   .threshold = routes->threshold,
                                   .answer_time = (millis)routes->answer_time,
                                   .timed_out_at = routes->timed_out_at};
    if (routes->accusations_left > 0) {
        routes->accusations_left--;
        advice.accused = routes->accused;
    }
    FOR_EACH_NODE (i, routes->avoided) {
        if (now >= routes->route[i].probe_at)
            advice.to_probe |= node_bit(i);
    }
    unlock(routes);
    return advice;
}

node_set routes_copy_roster(struct routes *routes, struct roster *copy)
{
    node_set changed = 0;
    lock(routes);
    if (copy->nodes == 0 || copy->generation != routes->roster.generation) {
        changed = roster_difference(copy, &routes->roster);
        *copy = routes->roster;
    }
    unlock(routes);
    return changed;
}

void routes_put_roster(struct routes *routes, struct buffer *out)
{
    lock(routes);
    put_blob(out, routes->roster_entry->encoded);
    unlock(routes);
}

/* A node that kept its address keeps what that resolved to, which matters inside a chroot. */
static void forget_changed_nodes(struct routes *routes, const struct roster *before)
{
    FOR_EACH_NODE (i, roster_difference(before, &routes->roster)) {
        routes->avoided &= ~node_bit(i);
        if (strcmp(before->node[i].address, routes->roster.node[i].address) != 0)
            routes->route[i] = (struct route){0};
    }
}

bool routes_offer_roster(struct routes *routes, struct span offered, struct error *err)
{
    if (offered.len == 0)
        return true;
    struct roster *before = malloc(sizeof(*before));
    if (before == NULL)
        return FAIL_MEMORY(err);
    lock(routes);
    *before = routes->roster;
    bool ok =
        roster_upgrade(&routes->roster, &routes->roster_entry, offered, &routes->admin, NULL, err);
    forget_changed_nodes(routes, before);
    unlock(routes);
    free(before);
    return ok;
}

/* A lookup lists the addresses in its own order, which would put a silent one first again. */
static void look_up_again(const char *address, struct endpoints *endpoints)
{
    const union endpoint next = endpoints->at[0];
    if (!resolve(address, endpoints))
        return;
    for (unsigned turns = endpoints->count; turns > 0 && !endpoint_equal(&endpoints->at[0], &next);
         turns--)
        endpoints_rotate(endpoints);
}

void routes_locate(struct routes *routes, unsigned node, struct endpoints *endpoints)
{
    struct route *route = &routes->route[node];
    char address[ADDRESS_SIZE];
    millis started = clock_monotonic();
    lock(routes);
    bool due = started >= route->resolve_at;
    if (due && route->endpoints.count > 0)
        route->resolve_at = NEVER;
    memcpy(address, routes->roster.node[node].address, sizeof(address));
    *endpoints = route->endpoints;
    unlock(routes);
    if (!due)
        return;

    look_up_again(address, endpoints);
    millis ended = clock_monotonic();
    lock(routes);
    if (strcmp(address, routes->roster.node[node].address) == 0) {
        route->endpoints = *endpoints;
        route->resolve_at = NEVER;
        route->resolve_pause_ends =
            ended + latest(RESOLVE_PAUSE_MIN, (ended - started) * RESOLVE_PAUSE_FACTOR);
    }
    unlock(routes);
}

void routes_note_failure(struct routes *routes, unsigned node, bool unreachable, millis now)
{
    struct route *route = &routes->route[node];
    lock(routes);
    if (now >= route->probe_at) {
        route->backoff = earliest(latest(2 * route->backoff, BACKOFF_MIN), BACKOFF_MAX);
        route->probe_at = now + route->backoff;
    }
    routes->avoided |= node_bit(node);
    if (unreachable) {
        route->resolve_at = route->resolve_pause_ends;
        endpoints_rotate(&route->endpoints);
    }
    unlock(routes);
}

/* The backoff stays until the node has helped: one that lies or lags passes probes too. */
void routes_note_probe_passed(struct routes *routes, unsigned node)
{
    lock(routes);
    routes->avoided &= ~node_bit(node);
    unlock(routes);
}

void routes_note_result(struct routes *routes, node_set helped, unsigned threshold)
{
    lock(routes);
    routes->avoided &= ~helped;
    FOR_EACH_NODE (i, helped)
        routes->route[i].backoff = 0;
    routes->threshold = threshold;
    routes->timed_out_at = NEVER;
    unlock(routes);
}

void routes_note_no_result(struct routes *routes, bool timed_out, millis now)
{
    lock(routes);
    routes->timed_out_at = timed_out ? now : NEVER;
    unlock(routes);
}

void routes_accuse(struct routes *routes, node_set liars)
{
    lock(routes);
    routes->accused = liars;
    routes->accusations_left = set_size(routes->roster.nodes);
    unlock(routes);
}

void routes_note_signers(struct routes *routes, node_set wrong, node_set right)
{
    lock(routes);
    if (wrong != 0)
        routes->unexplained = wrong;
    node_set liar = blame_narrow(&routes->unexplained, right) ? routes->unexplained : 0;
    unlock(routes);
    if (liar != 0)
        routes_accuse(routes, liar);
}

void routes_note_answer_time(struct routes *routes, millis time)
{
    lock(routes);
    routes->answer_time += ((double)time - routes->answer_time) / 8;
    unlock(routes);
}
