#include "dealer/cluster/session.h"

#include "config/file.h"
#include "dealer/cli/output_files.h"
#include "dealer/cluster/records.h"

#include <openssl/ssl.h>
#include <poll.h>

#define CONNECT_PATIENCE 4000
/* A node that sends page after page for longer than this is taken to be lying. */
#define POLL_TIME_MAX 20000

const struct roster *cluster_roster(const struct cluster *cluster)
{
    return &cluster->credentials.roster;
}

node_set cluster_up(const struct cluster *cluster)
{
    return calls_linked(&cluster->calls);
}

unsigned cluster_majority(const struct cluster *cluster)
{
    return set_size(cluster_roster(cluster)->nodes) / 2 + 1;
}

struct key_health cluster_key_health(const struct cluster *cluster, const struct survey_item *key)
{
    return key_health_of(&cluster->survey, key, cluster_roster(cluster), cluster_up(cluster),
                         &cluster->records);
}

const struct survey_item *cluster_find_key(const struct cluster *cluster, const char *name,
                                           struct error *err)
{
    const struct survey_item *key = survey_key_by_name(&cluster->survey, name);
    if (key == NULL)
        error_set(err, ERROR_ARGUMENT,
                  "the reachable nodes know no key named %s; 'hermes-dealer status' lists the "
                  "keys, and 'hermes-dealer split' adds one",
                  name);
    return key;
}

bool cluster_load(struct cluster *cluster, const struct arguments *arguments,
                  enum needed_role needed, struct error *err)
{
    const char *path = arguments->value[FLAG_IDENTITY];
    if (!role_file_load(path, &cluster->credentials, err))
        return false;
    if (file_is_exposed(path))
        output_note("warning: " FILE_EXPOSED_WARNING, path);
    enum role role = cluster->credentials.role;
    return role == ROLE_ADMIN || (role == ROLE_CRON && needed == NEEDS_ADMIN_OR_CRON) ||
           FAIL(err, ERROR_DENIED, "%s is a %s identity, which may not do this; use %s", path,
                role_name(role), needed == NEEDS_ADMIN ? "admin.pem" : "cron.pem or admin.pem");
}

void cluster_send(struct cluster *cluster, node_set nodes, enum message_type type,
                  struct buffer *body)
{
    calls_send(&cluster->calls, nodes, type, body);
    buffer_free(body);
}

node_set cluster_ask(struct cluster *cluster, enum message_type type, struct buffer *body,
                     reply_handler *handler, void *context)
{
    cluster_send(cluster, ALL_NODES, type, body);
    return calls_collect(&cluster->calls, handler, context, REPLY_PATIENCE);
}

static bool upgrade_roster(struct cluster *cluster, struct span offered, struct error *err)
{
    struct credentials *own = &cluster->credentials;
    return roster_upgrade(&own->roster, &own->roster_entry, offered, &own->chain, NULL, err);
}

static bool take_roster(void *cluster, unsigned node, struct message *reply, struct error *err)
{
    struct span roster = get_blob(&reply->body);
    (void)node;
    return message_done(reply, err) && upgrade_roster(cluster, roster, err);
}

/* The roster is public, and is the only thing sent before a peer's key is checked. */
static node_set exchange_rosters(struct cluster *cluster, node_set nodes)
{
    struct buffer body = {0};
    put_blob(&body, cluster->credentials.roster_entry->encoded);
    cluster_send(cluster, nodes, MESSAGE_ROSTER, &body);
    return calls_collect(&cluster->calls, take_roster, cluster, CONNECT_PATIENCE);
}

/* Returns the nodes that must be dialled again. */
static node_set drop_changed_nodes(struct cluster *cluster, const struct roster *before)
{
    node_set changed = roster_difference(before, cluster_roster(cluster));
    FOR_EACH_NODE (i, changed) {
        calls_hang_up(&cluster->calls, i);
        survey_forget(&cluster->survey, i);
    }
    return changed & cluster_roster(cluster)->nodes;
}

static void dial_and_check(struct cluster *cluster, const struct roster *roster, node_set nodes)
{
    FOR_EACH_NODE (i, nodes)
        calls_dial(&cluster->calls, i, roster->node[i].address);
    node_set granted = exchange_rosters(cluster, nodes);
    FOR_EACH_NODE (i, nodes & cluster_up(cluster)) {
        struct callee *callee = &cluster->calls.node[i];
        bool pinned = id_equal(&callee->link->peer, &roster->node[i].pin);
        if (!pinned)
            error_set(&callee->why, ERROR_WRONG_PEER,
                      "its key is not the one in the roster, so it is another cluster's node or a "
                      "replaced one");
        if (!pinned || !set_has(granted, i))
            calls_hang_up(&cluster->calls, i);
    }
}

static void connect_nodes(struct cluster *cluster, node_set nodes)
{
    while (nodes != 0) {
        struct roster before = *cluster_roster(cluster);
        dial_and_check(cluster, &before, nodes);
        nodes = drop_changed_nodes(cluster, &before);
    }
}

void cluster_reconnect(struct cluster *cluster)
{
    connect_nodes(cluster, cluster_roster(cluster)->nodes & ~cluster_up(cluster));
}

bool cluster_connect(struct cluster *cluster, const char *extra_address, struct error *err)
{
    cluster->survey.chain = &cluster->credentials.chain;
    cluster->calls.roster_entry = &cluster->credentials.roster_entry;
    cluster->calls.tls = tls_context_new(&cluster->credentials.identity, err);
    if (cluster->calls.tls == NULL)
        return false;
    if (extra_address != NULL) {
        calls_dial(&cluster->calls, 1, extra_address);
        bool answered = exchange_rosters(cluster, node_bit(1)) != 0;
        calls_hang_up(&cluster->calls, 1);
        if (!answered)
            return FAIL(err, ERROR_UNREACHABLE,
                        "--node %s: %s; name a running node of this cluster", extra_address,
                        cluster->calls.node[1].why.text);
    }
    cluster_reconnect(cluster);
    return true;
}

struct polling_state {
    struct cluster *cluster;
    millis deadline;
};

static void ask_for_page(struct cluster *cluster, unsigned node)
{
    struct buffer body = {0};
    put_cursor(&body, &cluster->survey.node[node].cursor);
    cluster_send(cluster, node_bit(node), MESSAGE_POLL, &body);
}

static bool take_page(void *context, unsigned node, struct message *reply, struct error *err)
{
    struct polling_state *state = context;
    if (!survey_take_page(&state->cluster->survey, node, &reply->body, err))
        return false;
    if (!state->cluster->survey.node[node].more)
        return true;
    if (clock_monotonic() >= state->deadline)
        return FAIL(err, ERROR_TIMEOUT, "its report does not end");
    ask_for_page(state->cluster, node);
    return true;
}

static void poll_nodes(struct cluster *cluster)
{
    static const struct id roster_subject;
    struct polling_state state = {cluster, clock_monotonic() + POLL_TIME_MAX};
    for (node_set changed = ALL_NODES; changed != 0;) {
        FOR_EACH_NODE (i, cluster_up(cluster))
            ask_for_page(cluster, i);
        node_set answered = calls_collect(&cluster->calls, take_page, &state, REPLY_PATIENCE);
        FOR_EACH_NODE (i, cluster_up(cluster) & ~answered)
            calls_hang_up(&cluster->calls, i);

        struct error ignored;
        struct roster before = *cluster_roster(cluster);
        const struct survey_item *roster = table_find(&cluster->survey.items, &roster_subject);
        if (roster == NULL || !upgrade_roster(cluster, roster->entry->encoded, &ignored))
            return;
        changed = drop_changed_nodes(cluster, &before);
        connect_nodes(cluster, changed);
    }
}

/* Until its last deal is adopted, a key signs under an older entry, kept only in a record. */
static void fetch_entries_in_use(struct cluster *cluster)
{
    millis deadline = clock_monotonic() + POLL_TIME_MAX;
    const struct survey_item *key = NULL;
    for (size_t at = 0; clock_monotonic() < deadline &&
                        (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        const struct epoch last_deal = {.key_generation = key->key.generation};
        if (key_adopters(key, cluster_up(cluster), &last_deal) == 0)
            records_fetch_earlier_deals(cluster, key);
    }
}

void cluster_poll(struct cluster *cluster)
{
    poll_nodes(cluster);
    if (cluster->credentials.role == ROLE_ADMIN)
        fetch_entries_in_use(cluster);
}

void cluster_hang_up(struct cluster *cluster)
{
    FOR_EACH_NODE (i, ALL_NODES)
        calls_hang_up(&cluster->calls, i);
}

void cluster_free(struct cluster *cluster)
{
    cluster_hang_up(cluster);
    records_free(&cluster->records);
    SSL_CTX_free(cluster->calls.tls);
    survey_free(&cluster->survey);
    credentials_free(&cluster->credentials);
}

node_set cluster_denying(const struct cluster *cluster, node_set nodes)
{
    node_set denying = 0;
    FOR_EACH_NODE (i, nodes)
        denying |= cluster->calls.node[i].why.code == ERROR_DENIED ? node_bit(i) : 0;
    return denying;
}

void cluster_explain(const struct cluster *cluster, node_set nodes, struct error *err)
{
    const struct roster *roster = cluster_roster(cluster);
    FOR_EACH_NODE (i, nodes & roster->nodes)
        error_append(err, "; node %s at %s: %s", roster->node[i].name, roster->node[i].address,
                     cluster->calls.node[i].why.text);
}

bool cluster_require(const struct cluster *cluster, node_set have, unsigned needed,
                     const char *action, struct error *err)
{
    node_set nodes = cluster_roster(cluster)->nodes;
    if (set_size(have) >= needed)
        return true;
    error_set(err, ERROR_UNREACHABLE, "%s needs %u of the %u nodes and has %u", action, needed,
              set_size(nodes), set_size(have));
    cluster_explain(cluster, nodes & ~have, err);
    error_append(err, (nodes & ~cluster_up(cluster)) != 0
                          ? "; start hermes-auxd there, or check the network, and try again"
                          : "; then try again");
    return false;
}

bool cluster_require_any(const struct cluster *cluster, struct error *err)
{
    if (cluster_up(cluster) != 0)
        return true;
    bool denied = cluster_denying(cluster, cluster_roster(cluster)->nodes) != 0;
    error_set(err, ERROR_UNREACHABLE, "no node %s", denied ? "accepts this file" : "answers");
    cluster_explain(cluster, ALL_NODES, err);
    error_append(err, denied ? "; ask the admin for a new one"
                             : "; start hermes-auxd, or name a running node with --node");
    return false;
}

bool cluster_survey(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    if (!cluster_connect(cluster, arguments->value[FLAG_NODE], err))
        return false;
    cluster_poll(cluster);
    return cluster_require_any(cluster, err);
}

bool cluster_pause(millis started, millis patience)
{
    millis waited = clock_monotonic() - started;
    if (waited >= patience)
        return false;
    (void)poll(NULL, 0, (int)earliest(1 + waited / 4, 200));
    return true;
}
