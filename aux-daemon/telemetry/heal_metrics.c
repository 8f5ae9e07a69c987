#include "aux-daemon/telemetry/heal_metrics.h"

#include "aux-daemon/telemetry/prometheus_text.h"
#include "node/metrics_view.h"
#include "node/runs/donations.h"

/*
 * Every peer has a count from the start, or Prometheus would see no increase at the first donation.
 * The age covers a donation that comes before the first scrape of a new peer or a restarted donor.
 */
void put_heal_metrics(struct buffer *out, const struct node *node)
{
    struct node_metrics view = metrics_of_node(node);
    put_metric_heading(out, "donations_total", "counter",
                       "Donations to heals of the peer, one for each key and attempt.");
    FOR_EACH_NODE (i, view.peers) {
        const struct donation_tally *donations = donations_to(node, i);
        put_sample(out, "donations_total", donations != NULL ? (double)donations->count : 0,
                   "peer=\"%s\"", view.roster->node[i].name);
    }
    put_metric_heading(out, "donation_age_seconds", "gauge", "Since the last of them.");
    FOR_EACH_NODE (i, view.peers) {
        const struct donation_tally *donations = donations_to(node, i);
        if (donations != NULL)
            put_sample(out, "donation_age_seconds", (double)donations_age(node, donations) / 1000,
                       "peer=\"%s\"", view.roster->node[i].name);
    }
}
