#include "dealer/cluster/session.h"

#include "config/key_file.h"
#include "dealer/cluster/chain_sync.h"
#include "dealer/cluster/lookup.h"
#include "dealer/cluster/records.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>

/* A node that sends page after page for longer than this is taken to be lying. */
#define POLL_TIME_MAX 20000
/* A full config has over 100 pages, each a round trip. A liar cannot add verified entries. */
#define POLL_TIME_PER_ENTRY 10
#define ADOPTION_PATIENCE 15000
#define STRAGGLER_PATIENCE 2000

struct focus focus_of(const struct arguments *arguments)
{
    return (struct focus){.keys = (const char *const *)arguments->operands,
                          .key_count = arguments->operand_count,
                          .client = arguments->value[FLAG_CLIENT]};
}

const struct roster *cluster_roster(const struct cluster *cluster)
{
    return &cluster->credentials.roster;
}

node_set cluster_up(const struct cluster *cluster)
{
    return calls_linked(&cluster->calls);
}

node_set cluster_on_0_1_0(const struct cluster *cluster)
{
    node_set nodes = 0;
    FOR_EACH_NODE (i, cluster_up(cluster))
        nodes |= cluster->calls.node[i].link->speaks_v2 ? 0 : node_bit(i);
    return nodes;
}

node_set cluster_too_old_for(const struct cluster *cluster, const struct scheme *scheme)
{
    return scheme_is_in_0_1_0(scheme) ? 0 : cluster_on_0_1_0(cluster);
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

static bool check_role(const struct cluster *cluster, enum needed_role needed, struct error *err)
{
    enum role role = cluster->credentials.role;
    bool cron_may = needed == NEEDS_ADMIN_OR_CRON || needed == NEEDS_READER;
    bool issuer_may = needed == NEEDS_ADMIN_OR_ISSUER || needed == NEEDS_READER;
    return role == ROLE_ADMIN || (role == ROLE_CRON && cron_may) ||
           (role == ROLE_ISSUER && issuer_may) ||
           FAIL(err, ERROR_DENIED, "%s is %s %s identity, which may not do this; use %s",
                cluster->signers.files[0].path, role == ROLE_ISSUER ? "an" : "a", role_name(role),
                cron_may ? "cron.pem or admin.pem" : "admin.pem");
}

static bool load_signers(struct cluster *cluster, const struct arguments *arguments,
                         struct error *err)
{
    struct passins passins = {.arguments = arguments};
    if (!signers_load(&cluster->signers, &passins, &cluster->credentials, err))
        return false;
    cluster->file_roster = cluster->credentials.roster;
    cluster->key_passin = passins_next(&passins);
    return passins_next(&passins) == NULL ||
           FAIL(err, ERROR_ARGUMENT,
                "--passin is given too often; give one for each encrypted role file, and then one "
                "for an encrypted key");
}

bool cluster_load(struct cluster *cluster, const struct arguments *arguments,
                  enum needed_role needed, struct error *err)
{
    return load_signers(cluster, arguments, err) && check_role(cluster, needed, err);
}

bool cluster_load_any(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    struct error ignored;
    struct key_file file = {0};
    if (load_signers(cluster, arguments, err))
        return true;
    bool ok = cluster->signers.count == 0 &&
              key_file_load(arguments->value[FLAG_IDENTITY], &file, &ignored) &&
              credentials_copy(&cluster->credentials, &file.credentials, err);
    key_file_free(&file);
    return ok;
}

const struct policy_issuer *cluster_issuer(const struct cluster *cluster)
{
    return chain_issuer(&cluster->credentials.chain, &cluster->credentials.identity.pin);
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

/* Exactly a quorum signs. */
static bool put_quorum(const struct cluster *cluster, const struct link *link, struct buffer *body)
{
    const struct chain *chain = &cluster->credentials.chain;
    struct id exporter;
    struct id hash;
    struct buffer list = {0};
    bool ok = link_export(link, &exporter) &&
              quorum_hash(chain_hash(chain), &exporter, &cluster->tester.pin, &hash);
    for (size_t i = 0; ok && i < cluster->signers.count; i++) {
        const struct identity *admin = &cluster->signers.files[i].identity;
        struct buffer longer = {0};
        if (chain_admin_name(chain, &admin->pin) == NULL ||
            signatures_count(buffer_span(&list)) == chain_quorum(chain))
            continue;
        ok = signatures_add(buffer_span(&list), admin, &hash, &longer);
        buffer_free(&list);
        list = longer;
    }
    put_id(body, &cluster->tester.pin);
    put_nested(body, &list);
    return ok;
}

/* A node that refuses will deny what comes next, and is reported then. */
static void show_quorum(struct cluster *cluster, node_set nodes)
{
    struct error ignored;
    if (!cluster->has_quorum_links ||
        (!cluster->trusts_newest &&
         !signers_check_fresh(&cluster->signers, &cluster->credentials.chain, &ignored)))
        return;
    FOR_EACH_NODE (i, nodes & cluster_up(cluster)) {
        struct buffer body = {0};
        bool ok = put_quorum(cluster, cluster->calls.node[i].link, &body);
        body.failed |= !ok;
        cluster_send(cluster, node_bit(i), MESSAGE_QUORUM, &body);
    }
    (void)calls_collect(&cluster->calls, NULL, NULL, REPLY_PATIENCE);
}

bool cluster_claim_quorum(struct cluster *cluster, struct error *err)
{
    if (chain_quorum(&cluster->credentials.chain) == 1)
        return true;
    cluster->has_quorum_links = identity_generate(&cluster->tester, err);
    show_quorum(cluster, ALL_NODES);
    return cluster->has_quorum_links;
}

const struct identity *cluster_tester(const struct cluster *cluster)
{
    return cluster->has_quorum_links ? &cluster->tester : &cluster->credentials.identity;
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
    node_set granted = sync_collect(cluster);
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
    show_quorum(cluster, nodes);
}

static struct roster with_moves(const struct roster *roster, const struct roster *moves)
{
    struct roster moved = *roster;
    if (moves == NULL)
        return moved;
    FOR_EACH_NODE (i, moves->nodes) {
        const struct roster_node *node = &moves->node[i];
        unsigned index = id_is_zero(&node->pin) ? roster_find_name(roster, node->name)
                                                : roster_find_pin(roster, &node->pin);
        if (index != 0)
            memcpy(moved.node[index].address, node->address, sizeof(node->address));
    }
    return moved;
}

/* Dials those of the nodes that are being moved at their new addresses. */
static void dial_moved(struct cluster *cluster, const struct roster *roster, node_set nodes)
{
    const struct roster moved = with_moves(roster, cluster->moves);
    dial_and_check(cluster, &moved, nodes & roster_difference(roster, &moved));
    cluster->at_new_address = (cluster->at_new_address & ~nodes) | (nodes & cluster_up(cluster));
}

static void connect_nodes(struct cluster *cluster, node_set nodes)
{
    while (nodes != 0) {
        struct roster before = *cluster_roster(cluster);
        if (cluster->moves != NULL)
            dial_moved(cluster, &before, nodes);
        dial_and_check(cluster, &before, nodes & ~cluster_up(cluster));
        nodes = drop_changed_nodes(cluster, &before);
    }
}

void cluster_reconnect(struct cluster *cluster)
{
    connect_nodes(cluster, cluster_roster(cluster)->nodes & ~cluster_up(cluster));
}

static bool ask_extra_node(struct cluster *cluster, const char *address, struct error *err)
{
    calls_dial(&cluster->calls, 1, address);
    bool answered = sync_collect(cluster) != 0;
    calls_hang_up(&cluster->calls, 1);
    cluster->has_heard_extra |= answered;
    return answered ||
           FAIL(err, ERROR_UNREACHABLE, "--node %s: %s; name a running node of this cluster",
                address, cluster->calls.node[1].why.text);
}

/* A node that was added after the role file was written may be the only one that is named. */
static void ask_unknown_moved(struct cluster *cluster)
{
    const struct roster *moves = cluster->moves;
    struct error ignored;
    FOR_EACH_NODE (i, moves->nodes) {
        if (id_is_zero(&moves->node[i].pin) &&
            roster_find_name(cluster_roster(cluster), moves->node[i].name) == 0)
            (void)ask_extra_node(cluster, moves->node[i].address, &ignored);
    }
}

static bool connect_as_own(struct cluster *cluster, const char *extra_address, struct error *err)
{
    cluster_hang_up(cluster);
    SSL_CTX_free(cluster->calls.tls);
    cluster->calls.tls = tls_context_new(&cluster->credentials.identity, err);
    if (cluster->calls.tls == NULL ||
        (extra_address != NULL && !ask_extra_node(cluster, extra_address, err)))
        return false;
    if (cluster->moves != NULL)
        ask_unknown_moved(cluster);
    cluster_reconnect(cluster);
    return true;
}

/* Takes an untried signer's identity for the links, if possible an admin's. */
static bool take_next_signer(struct cluster *cluster, bool tried[static SIGNATURES_MAX])
{
    const struct signers *signers = &cluster->signers;
    size_t chosen = signers->count;
    for (size_t i = signers->count; i-- > 0;) {
        const struct id *pin = &signers->files[i].identity.pin;
        if (!tried[i] && (chosen == signers->count ||
                          chain_admin_name(&cluster->credentials.chain, pin) != NULL))
            chosen = i;
    }
    if (chosen == signers->count)
        return false;
    tried[chosen] = true;
    cluster->credentials.identity = signers->files[chosen].identity;
    return true;
}

/* A retired admin is told nothing, so only another signer can learn of the policy that did it. */
bool cluster_connect(struct cluster *cluster, const char *extra_address, struct error *err)
{
    const struct chain *chain = &cluster->credentials.chain;
    bool tried[SIGNATURES_MAX] = {false};
    cluster->survey.chain = chain;
    cluster->calls.roster_entry = &cluster->credentials.roster_entry;
    cluster->calls.greet = sync_greet;
    cluster->calls.greet_context = cluster;
    (void)take_next_signer(cluster, tried);
    bool ok = connect_as_own(cluster, extra_address, err);
    while (cluster_up(cluster) == 0 && cluster_denying(cluster, ALL_NODES) != 0 &&
           take_next_signer(cluster, tried))
        ok = connect_as_own(cluster, extra_address, err);
    if (ok && chain->newest != NULL)
        (void)sync_bring_manifest(cluster, &chain->manifest, &chain->newest->terms);
    return ok;
}

struct polling_state {
    struct cluster *cluster;
    millis started;
};

static bool is_overdue(const struct cluster *cluster, millis started)
{
    return clock_monotonic() - started >=
           POLL_TIME_MAX + POLL_TIME_PER_ENTRY * (millis)cluster->survey.items.count;
}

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
    if (is_overdue(state->cluster, state->started))
        return FAIL(err, ERROR_TIMEOUT, "its report does not end");
    ask_for_page(state->cluster, node);
    return true;
}

static void read_all_pages(struct cluster *cluster, struct polling_state *state)
{
    FOR_EACH_NODE (i, cluster_up(cluster))
        ask_for_page(cluster, i);
    node_set answered = calls_collect(&cluster->calls, take_page, state, REPLY_PATIENCE);
    FOR_EACH_NODE (i, cluster_up(cluster) & ~answered)
        calls_hang_up(&cluster->calls, i);
}

/* What was valid under one policy says nothing under the next. */
static void prepare_survey(struct cluster *cluster)
{
    uint64_t version = chain_version(&cluster->credentials.chain);
    bool had_manifest = chain_has_manifest(&cluster->credentials.chain);
    sync_fetch_manifest(cluster);
    if (version != cluster->surveyed_version ||
        had_manifest != chain_has_manifest(&cluster->credentials.chain))
        survey_free(&cluster->survey);
    cluster->surveyed_version = version;
}

/* Returns the nodes whose reports were of another policy, and must be read again. */
static node_set follow_notices(struct cluster *cluster, millis started)
{
    node_set elsewhere = cluster->survey.elsewhere & cluster_up(cluster);
    FOR_EACH_NODE (i, elsewhere) {
        survey_forget(&cluster->survey, i);
        if (!is_overdue(cluster, started))
            continue;
        error_set(&cluster->calls.node[i].why, ERROR_CONFLICT, "it keeps reporting another policy");
        calls_hang_up(&cluster->calls, i);
    }
    if (elsewhere != 0)
        sync_again(cluster, ALL_NODES);
    return elsewhere;
}

static void poll_nodes(struct cluster *cluster)
{
    static const struct id roster_subject;
    struct polling_state state = {cluster, clock_monotonic()};
    for (node_set changed = ALL_NODES; changed != 0;) {
        prepare_survey(cluster);
        if (!lookup_focus(cluster))
            read_all_pages(cluster, &state);

        struct error ignored;
        struct roster before = *cluster_roster(cluster);
        const struct survey_item *roster = table_find(&cluster->survey.items, &roster_subject);
        if (roster != NULL)
            (void)upgrade_roster(cluster, roster->entry->encoded, &ignored);
        node_set elsewhere = follow_notices(cluster, state.started);
        changed = drop_changed_nodes(cluster, &before);
        connect_nodes(cluster, changed);
        changed |= elsewhere;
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
    if (cluster->credentials.role != ROLE_CRON)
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
    buffer_free(&cluster->proposed);
    lookup_forget(cluster);
    records_free(&cluster->records);
    SSL_CTX_free(cluster->calls.tls);
    survey_free(&cluster->survey);
    credentials_free(&cluster->credentials);
    wipe(&cluster->signers, sizeof(cluster->signers));
    wipe(&cluster->tester, sizeof(cluster->tester));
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

static bool misses_moved_node(const struct cluster *cluster)
{
    const struct roster moved = with_moves(cluster_roster(cluster), cluster->moves);
    return (roster_difference(cluster_roster(cluster), &moved) & ~cluster_up(cluster)) != 0;
}

const char *cluster_advice_if_silent(const struct cluster *cluster)
{
    if (misses_moved_node(cluster))
        return "start each node at its new address, with --listen, and try again";
    if (cluster->has_heard_extra)
        return "the node that --node names runs, but the roster has other addresses, so give the "
               "new ones to 'hermes-dealer node move' as the admin";
    return "start hermes-auxd, or name a running node with --node; if the roster lacks the nodes' "
           "new addresses, use 'hermes-dealer node move'";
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
    if ((cluster_up(cluster) == 0 || misses_moved_node(cluster)) &&
        cluster_denying(cluster, nodes) == 0)
        error_append(err, "; %s", cluster_advice_if_silent(cluster));
    else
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
    error_append(err, "; %s",
                 denied ? "ask the admin for a new one" : cluster_advice_if_silent(cluster));
    return false;
}

bool cluster_survey(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    if (!cluster_connect(cluster, arguments->value[FLAG_NODE], err))
        return false;
    cluster_poll(cluster);
    return cluster_require_any(cluster, err);
}

millis cluster_adoption_patience(const struct cluster *cluster)
{
    return calls_patience(&cluster->calls, ADOPTION_PATIENCE, 8);
}

millis cluster_straggler_patience(const struct cluster *cluster)
{
    return calls_patience(&cluster->calls, STRAGGLER_PATIENCE, 8);
}

bool cluster_pause(millis started, millis patience)
{
    millis waited = clock_monotonic() - started;
    if (waited >= patience)
        return false;
    (void)poll(NULL, 0, (int)earliest(1 + waited / 4, 200));
    return true;
}
