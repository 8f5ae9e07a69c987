#include "node/metrics_view.h"

#include "node/epochs/lifecycle.h"
#include "node/host.h"
#include "protocol/epoch_claims.h"

#include <stdlib.h>
#include <string.h>

struct node_metrics metrics_of_node(const struct node *node)
{
    return (struct node_metrics){&node->ring.roster, node_peers(node), node->polling.reachable,
                                 suspects_now(node), !node->write_failed};
}

static unsigned count_tickets(struct node *node, const struct node_key *key)
{
    unsigned tickets = 0;
    const struct batch *batch = NULL;
    keyring_lock(&node->ring);
    TAILQ_FOREACH (batch, &key->stock.batches, in_stock)
        tickets += batch->unissued;
    keyring_unlock(&node->ring);
    return tickets;
}

static unsigned count_holders(const struct node *node, const struct node_key *key,
                              const struct epoch *epoch)
{
    return set_size(epoch_support(node, key, node->polling.reachable, &epoch->id).holders);
}

/* In the middle of a reshare, peers may have erased the adopted epoch for a staged one. */
static void describe_epochs(const struct node *node, const struct node_key *key,
                            struct key_metrics *view)
{
    const struct epoch *epoch = &key->adopted->epoch;
    const struct held_share *own = key_held_share(key, &epoch->id);
    view->epoch = epoch->number;
    view->age = own != NULL ? latest(node->now + node->date_offset - own->date, 0) : -1;
    view->nodes = set_size(node->ring.roster.nodes & epoch->eligible);
    view->holders = count_holders(node, key, epoch);
    for (const struct held_share *held_share = key->held; held_share != NULL;
         held_share = held_share->lower) {
        unsigned holders = count_holders(node, key, &held_share->record->epoch);
        if (key_may_use(key, &held_share->record->epoch) && holders > view->holders)
            view->holders = holders;
    }
}

/* What this node would answer to a poll. */
static struct peer_epochs *own_report(const struct node *node, const struct node_key *key)
{
    struct error ignored;
    struct buffer encoded = {0};
    put_peer_epochs_header(&encoded, key->adopted != NULL ? &key->adopted->epoch : NULL, 0,
                           staging_is_full(node, key));
    put_held_epochs(&encoded, key);
    struct peer_epochs *report = peer_epochs_decode(buffer_span(&encoded), &ignored);
    buffer_free(&encoded);
    return report;
}

static struct spares spares_of(const struct node *node, const struct node_key *key)
{
    struct peer_epochs *reports[NODE_SLOTS];
    memcpy(reports, key->reports, sizeof(reports));
    reports[node->self] = own_report(node, key);
    void *adopted = key->adopted;
    const struct table records = {.rows = &adopted, .count = adopted != NULL};
    struct claims claims = {
        .key = &key->entry,
        .roster = &node->ring.roster,
        .reports = reports,
        .up = (node->polling.reachable & node_peers(node)) | node_bit(node->self),
        .writable = node->write_failed ? 0 : node_bit(node->self),
        .records = &records,
    };
    FOR_EACH_NODE (i, node_peers(node))
        claims.writable |= node->polling.peer[i].can_write ? node_bit(i) : 0;
    struct spares spares = claims_spares(&claims);
    free(reports[node->self]);
    return spares;
}

bool metrics_of_next_key(struct node *node, size_t *at, struct key_metrics *view)
{
    const struct node_key *key = keyring_next_key(&node->ring, at);
    if (key == NULL)
        return false;
    struct spares spares = spares_of(node, key);
    *view = (struct key_metrics){.name = key->entry.name,
                                 .age = -1,
                                 .nodes = set_size(node->ring.roster.nodes),
                                 .signing_spare = spares.signing,
                                 .resharing_spare = spares.resharing,
                                 .presigns = key->entry.scheme->presigns,
                                 .tickets = count_tickets(node, key)};
    for (const struct held_share *held_share = key->held; held_share != NULL;
         held_share = held_share->lower)
        view->epochs_held++;
    if (key->adopted != NULL)
        describe_epochs(node, key, view);
    return true;
}
