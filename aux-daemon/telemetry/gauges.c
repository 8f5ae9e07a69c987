#include "aux-daemon/telemetry/gauges.h"

#include "aux-daemon/telemetry/prometheus_text.h"
#include "base/secret/pages.h"
#include "node/metrics_view.h"
#include "node/runs/donations.h"

#include <math.h>

static const struct {
    const char *name;
    const char *help;
} key_gauges[] = {
    {"key_epoch", "The number of the adopted epoch."},
    {"key_epoch_age_seconds", "Since this node got its share of that epoch."},
    {"key_epochs_held", "Epochs whose shares are on this node's disk."},
    {"key_nodes", "Nodes that should hold a share."},
    {"key_holders", "Reachable nodes that hold the current epoch, this one included."},
    {"key_signing_spare",
     "How many more nodes may fail before signing stops; negative once it has."},
    {"key_resharing_spare", "The same for resharing."},
    {"key_presignatures", "ECDSA tickets that this node can still hand out."},
    {"key_stock_seconds", "How long they last with one node down, for a key with no spare node."},
};

/* In the order of key_gauges. NAN leaves the sample out. */
static double value_of(const struct key_metrics *key, size_t gauge)
{
    const double values[] = {(double)key->epoch,
                             key->age >= 0 ? (double)key->age / 1000 : NAN,
                             key->epochs_held,
                             key->nodes,
                             key->holders,
                             key->signing_spare,
                             key->resharing_spare,
                             key->tickets >= 0 ? (double)key->tickets : NAN,
                             key->time_left >= 0 ? (double)key->time_left / 1000 : NAN};
    _Static_assert(COUNT_OF(values) == COUNT_OF(key_gauges), "every gauge needs a value");
    return values[gauge];
}

static void put_peers(struct buffer *out, const struct node_metrics *view, const char *name,
                      node_set which, const char *help)
{
    put_metric_heading(out, name, "gauge", help);
    FOR_EACH_NODE (i, view->peers)
        put_sample(out, name, set_has(which, i), "peer=\"%s\"", view->roster->node[i].name);
}

/*
 * Every peer has a count from the start, or Prometheus would see no increase at the first donation.
 * The age covers a donation that comes before the first scrape of a new peer or a restarted donor.
 */
static void put_heal_metrics(struct buffer *out, const struct node *node,
                             const struct node_metrics *view)
{
    put_metric_heading(out, "donations_total", "counter",
                       "Donations to heals of the peer, one for each key and attempt.");
    FOR_EACH_NODE (i, view->peers) {
        const struct donation_tally *donations = donations_to(node, i);
        put_sample(out, "donations_total", donations != NULL ? (double)donations->count : 0,
                   "peer=\"%s\"", view->roster->node[i].name);
    }
    put_metric_heading(out, "donation_age_seconds", "gauge", "Since the last of them.");
    FOR_EACH_NODE (i, view->peers) {
        const struct donation_tally *donations = donations_to(node, i);
        if (donations != NULL)
            put_sample(out, "donation_age_seconds", (double)(view->now - donations->last_at) / 1000,
                       "peer=\"%s\"", view->roster->node[i].name);
    }
}

void put_gauges(struct buffer *out, struct node *node)
{
    struct node_metrics view = metrics_of_node(node);
    put_metric_heading(out, "node_info", "gauge",
                       "The node's version, and how it protects secrets in memory.");
    put_sample(out, "node_info", 1, "version=\"" HERMES_VERSION "\",protection=\"%s\"",
               protection_name(secret_pages_protection()));
    put_gauge(out, "state_writable", view.can_write,
              "Whether the node can write its state directory.");
    put_peers(out, &view, "peer_up", view.up, "Whether the peer answers polls.");
    put_peers(out, &view, "peer_suspect", view.suspects,
              "Whether the peer has seemed to cheat lately.");
    put_peers(out, &view, "peer_link_alarm", view.link_alarms,
              "Whether the last proof of a link key, by the peer or to it, failed.");
    put_peers(out, &view, "peer_policy_fork", view.policy_forks,
              "Whether the peer has another policy of the same version.");
    put_gauge(out, "policy_version", (double)view.policy_version,
              "The version of the node's newest policy; 0 if there is none.");
    for (size_t gauge = 0; gauge < COUNT_OF(key_gauges); gauge++) {
        struct key_metrics key;
        put_metric_heading(out, key_gauges[gauge].name, "gauge", key_gauges[gauge].help);
        for (size_t at = 0; metrics_of_next_key(node, &at, &key);) {
            if (!isnan(value_of(&key, gauge)))
                put_sample(out, key_gauges[gauge].name, value_of(&key, gauge), "key=\"%s\"",
                           key.name);
        }
    }
    put_heal_metrics(out, node, &view);
}
