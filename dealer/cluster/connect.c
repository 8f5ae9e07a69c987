#include "dealer/cluster/connect.h"

#include "dealer/cluster/chain_sync.h"
#include "dealer/cluster/explain.h"

#include <openssl/ssl.h>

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

/* Dials those of the nodes that are being moved at their new addresses. */
static void dial_moved(struct cluster *cluster, const struct roster *roster, node_set nodes)
{
    const struct roster moved = roster_with_moves(roster, cluster->moves);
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

bool cluster_follow_roster(struct cluster *cluster, const struct roster *before)
{
    node_set changed = drop_changed_nodes(cluster, before);
    connect_nodes(cluster, changed);
    return changed != 0;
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
