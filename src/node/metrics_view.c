#include "node/metrics_view.h"

#include "node/peers/suspects.h"
#include "node/staging.h"
#include "protocol/epoch_claims.h"

#include <stdlib.h>
#include <string.h>

enum readiness metrics_readiness(const struct node *node)
{
    if (node_peers(node) == 0)
        return READINESS_RETIRED;
    return node->ring.ready ? READINESS_READY : READINESS_STARTING;
}

struct node_metrics metrics_of_node(const struct node *node)
{
    return (struct node_metrics){
        .roster = &node->ring.roster,
        .peers = node_peers(node),
        .up = node->peers.reachable,
        .suspects = suspects_now(node),
        .link_alarms = node->alarms[ALARM_LINK],
        .policy_forks = node->alarms[ALARM_POLICY_FORK],
        .policy_version = chain_version(&node->ring.chain),
        .can_write = !node->write_failed,
        .now = node->now,
    };
}

static unsigned count_holders(const struct node *node, const struct node_key *key,
                              const struct epoch *epoch)
{
    return set_size(epoch_support(node, key, node->peers.reachable, &epoch->id).holders);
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
    FOR_EACH_HELD (held, key) {
        unsigned holders = count_holders(node, key, &held->record->epoch);
        if (key_may_use(key, &held->record->epoch) && holders > view->holders)
            view->holders = holders;
    }
}

static struct spares spares_of(const struct node *node, const struct node_key *key)
{
    struct peer_epochs *reports[NODE_SLOTS];
    memcpy(reports, key->reports, sizeof(reports));
    struct error ignored;
    struct buffer own = {0};
    put_own_epochs(&own, node, key);
    reports[node->self] = peer_epochs_decode(buffer_span(&own), &ignored);
    buffer_free(&own);
    void *adopted = key->adopted;
    const struct table records = {.rows = &adopted, .count = adopted != NULL};
    struct claims claims = {
        .key = &key->entry,
        .roster = &node->ring.roster,
        .reports = reports,
        .up = node_reachable(node),
        .writable = node_writable(node),
        .records = &records,
    };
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
                                 .tickets = -1,
                                 .time_left = -1};
    keyring_lock(&node->ring);
    if (key->signer->count_tickets != NULL)
        view->tickets = (int)key->signer->count_tickets(key);
    if (key->signer->time_left != NULL)
        view->time_left = key->signer->time_left(key, node->now);
    keyring_unlock(&node->ring);
    FOR_EACH_HELD (held, key)
        view->epochs_held++;
    if (key->adopted != NULL)
        describe_epochs(node, key, view);
    return true;
}
