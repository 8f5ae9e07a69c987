#include "node/epochs/stranded.h"

#include "node/staging.h"

static bool is_waived(const struct node *node, const struct node_key *key)
{
    return node->now < key->heal.waived_until;
}

/* A node that cannot be asked may hold it too, unless the admin says to go on without it. */
static bool may_be_healed(const struct node *node, const struct node_key *key,
                          const struct record *parent, const struct epoch *epoch)
{
    node_set holders = epoch_support(node, key, node->peers.reachable, &epoch->id).holders;
    node_set absent = is_waived(node, key) ? 0 : node_peers(node) & ~node->peers.reachable;
    return set_size(holders | absent) >= parent->epoch.threshold;
}

static void outrank(struct stranded *stranded, const struct record *parent,
                    const struct epoch *epoch)
{
    if (rule_may_overtake(&parent->epoch, epoch) && epoch->number >= stranded->number)
        stranded->number = epoch->number + 1;
}

struct stranded stranded_above(const struct node *node, const struct node_key *key,
                               const struct record *parent)
{
    struct stranded stranded = {.number = parent->epoch.number + 1};
    FOR_EACH_NODE (i, node->peers.reachable & node_peers(node) & parent->epoch.eligible) {
        const struct peer_epochs *report = key->reports[i];
        if (report == NULL || !report->has_adopted ||
            !rule_may_overtake(&parent->epoch, &report->adopted) ||
            report->adopted.roster_generation > node->ring.roster.generation ||
            may_be_healed(node, key, parent, &report->adopted))
            continue;
        stranded.nodes |= node_bit(i);
        outrank(&stranded, parent, &report->adopted);
        if (report->count > 0)
            outrank(&stranded, parent, &report->held[0]);
    }
    return stranded;
}

unsigned stranded_quorum(const struct node *node, const struct node_key *key,
                         const struct record *parent)
{
    return rule_overtaking_members(&parent->epoch, is_waived(node, key));
}

bool stranded_admit(const struct node *node, const struct node_key *key,
                    const struct record *parent, node_set members, uint64_t number,
                    struct error *err)
{
    struct stranded stranded = stranded_above(node, key, parent);
    if ((stranded.nodes & ~members) == 0 || number <= parent->epoch.number ||
        number > stranded.number)
        return FAIL(err, ERROR_CONFLICT, "it knows of no stranded node that needs that epoch");
    return set_size(members) >= stranded_quorum(node, key, parent) ||
           FAIL(err, ERROR_CONFLICT, "the members are too few to reshare past a stranded node");
}
