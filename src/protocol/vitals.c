#include "hermes/protocol/vitals.h"

#include "hermes/protocol/node_state.h"
#include "hermes/protocol/reshare.h"
#include "hermes/protocol/rules.h"
#include "hermes/protocol/settle.h"

struct node_vitals vitals_of_node(const struct node *node)
{
    return (struct node_vitals){&node->ring.roster, node_peers(node), node->polling.reachable,
                                suspects_now(node), !node->write_failed};
}

static unsigned count_tickets(struct node *node, const struct key *key)
{
    unsigned tickets = 0;
    const struct batch *batch = NULL;
    keyring_lock(&node->ring);
    TAILQ_FOREACH (batch, &key->stock.batches, in_stock)
        tickets += batch->unissued;
    keyring_unlock(&node->ring);
    return tickets;
}

static unsigned count_holders(const struct node *node, const struct key *key,
                              const struct epoch *epoch)
{
    return set_size(settle_support(node, key, node->polling.reachable, &epoch->id).holders);
}

/* In the middle of a reshare, peers may have erased the adopted epoch for a staged one. */
static void describe_epochs(const struct node *node, const struct key *key,
                            struct key_vitals *vitals)
{
    const struct epoch *epoch = &key->adopted->epoch;
    const struct holding *own = key_holding(key, &epoch->id);
    vitals->epoch = epoch->number;
    vitals->age = own != NULL ? latest(node->now + node->date_offset - own->date, 0) : -1;
    vitals->nodes = set_size(node->ring.roster.nodes & epoch->mask);
    vitals->holders = count_holders(node, key, epoch);
    for (const struct holding *holding = key->held; holding != NULL; holding = holding->lower) {
        unsigned holders = count_holders(node, key, &holding->record->epoch);
        if (key_may_use(key, &holding->record->epoch) && holders > vitals->holders)
            vitals->holders = holders;
    }
    vitals->signing_spare =
        (int)vitals->holders - (int)scheme_nodes_to_use(epoch->scheme, epoch->threshold);
    vitals->resharing_spare = (int)vitals->holders - (int)reshare_quorum(epoch, &node->ring.roster);
}

bool vitals_of_next_key(struct node *node, size_t *at, struct key_vitals *vitals)
{
    const struct key *key = keyring_next_key(&node->ring, at);
    if (key == NULL)
        return false;
    int needed = (int)scheme_nodes_to_use(key->entry.scheme, key->entry.threshold);
    *vitals = (struct key_vitals){.name = key->entry.name,
                                  .age = -1,
                                  .nodes = set_size(node->ring.roster.nodes),
                                  .signing_spare = -needed,
                                  .resharing_spare = -(int)rule_quorum(
                                      set_size(node->ring.roster.nodes), key->entry.threshold),
                                  .presigns = key->entry.scheme->presigns,
                                  .tickets = count_tickets(node, key)};
    for (const struct holding *holding = key->held; holding != NULL; holding = holding->lower)
        vitals->epochs_held++;
    if (key->adopted != NULL)
        describe_epochs(node, key, vitals);
    return true;
}
