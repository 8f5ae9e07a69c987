#include "dealer/cluster/explain.h"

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
    const struct roster moved = roster_with_moves(cluster_roster(cluster), cluster->moves);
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
