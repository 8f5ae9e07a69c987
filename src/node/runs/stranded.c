#include "node/runs/stranded.h"

#include "node/staging.h"

static bool is_waived(const struct node *node, const struct node_key *key)
{
    return node->now < key->heal.waived_until;
}

static uint16_t waivers_in_force(const struct node *node, const struct node_key *key)
{
    return is_waived(node, key) ? key->waivers : 0;
}

/* It counts from the adopted epoch, or a chain of staged ones could go beyond a reshare's reach. */
static uint64_t number_limit(const struct node_key *key, const struct record *parent,
                             uint16_t waivers)
{
    const struct record *base = key->adopted != NULL ? key->adopted : parent;
    return rule_skip_limit(base->epoch.number, waivers);
}

static bool may_overtake(const struct node *node, const struct node_key *key,
                         const struct record *parent, const struct epoch *epoch)
{
    return epoch->number < number_limit(key, parent, waivers_in_force(node, key)) &&
           (rule_may_overtake(&parent->epoch, epoch) ||
            (is_waived(node, key) && epoch->key_generation == parent->epoch.key_generation &&
             epoch_compare(epoch, &parent->epoch) > 0));
}

/* A node that cannot be asked may hold it too, unless the admin says to go on without it. */
static bool may_be_healed(const struct node *node, const struct node_key *key,
                          const struct record *parent, const struct epoch *epoch)
{
    node_set holders = epoch_support(node, key, node->peers.reachable, &epoch->id).holders;
    node_set absent = is_waived(node, key) ? 0 : node_peers(node) & ~node->peers.reachable;
    return set_size(holders | absent) >= parent->epoch.threshold;
}

static void outrank(struct stranded *stranded, const struct epoch *epoch)
{
    if (epoch->number >= stranded->number)
        stranded->number = epoch->number + 1;
}

struct stranded stranded_above(const struct node *node, const struct node_key *key,
                               const struct record *parent)
{
    struct stranded stranded = {.number = parent->epoch.number + 1};
    FOR_EACH_NODE (i, node->peers.reachable & node_peers(node) & parent->epoch.eligible) {
        const struct peer_epochs *report = key->reports[i];
        if (report == NULL || !report->has_adopted ||
            !may_overtake(node, key, parent, &report->adopted) ||
            report->adopted.roster_generation > node->ring.roster.generation ||
            may_be_healed(node, key, parent, &report->adopted))
            continue;
        stranded.nodes |= node_bit(i);
        outrank(&stranded, &report->adopted);
        if (report->count > 0 && may_overtake(node, key, parent, &report->held[0]))
            outrank(&stranded, &report->held[0]);
    }
    return stranded;
}

unsigned stranded_quorum(const struct node *node, const struct node_key *key,
                         const struct record *parent)
{
    return rule_overtaking_members(&parent->epoch, is_waived(node, key));
}

static const struct epoch *highest_held(const struct node *node, const struct node_key *key,
                                        unsigned index)
{
    if (index == node->self)
        return key->held != NULL ? &key->held->record->epoch : NULL;
    const struct peer_epochs *report = key->reports[index];
    return report != NULL && report->count > 0 ? &report->held[0] : NULL;
}

/* If the limit cuts it short, the next reshare starts from there and gets past. */
uint64_t stranded_number_above_staged(const struct node *node, const struct node_key *key,
                                      const struct record *parent, bool may_waive)
{
    uint64_t highest = 0;
    FOR_EACH_NODE (i, node_reachable(node)) {
        const struct epoch *epoch = highest_held(node, key, i);
        if (epoch != NULL && epoch->key_generation == parent->epoch.key_generation &&
            epoch->roster_generation == node->ring.roster.generation &&
            epoch->number <= DEAL_NUMBER_MAX && epoch->number > highest)
            highest = epoch->number;
    }
    /* One waiver at most, since a member that staged a spoilt skip has spent its earlier ones. */
    uint64_t limit = number_limit(key, parent, may_waive && waivers_in_force(node, key) > 0);
    uint64_t ordinary = parent->epoch.number + 1;
    if (highest <= ordinary || limit <= ordinary)
        return 0;
    return highest < limit ? highest + 1 : limit;
}

static bool lacks_quorum(const struct node *node, const struct record *record, node_set members)
{
    return set_size(members) < reshare_quorum(&record->epoch, &node->ring.roster);
}

/* One liar can start such runs and spoil them, and would otherwise fill a node's staging. */
bool stranded_check_room(const struct node *node, const struct node_key *key,
                         const struct record *parent, node_set members, struct error *err)
{
    if (!lacks_quorum(node, parent, members) || key->may_exceed_staging)
        return true;
    FOR_EACH_HELD (held, key) {
        const struct record *record = held->record;
        if (key_is_below(key, &record->epoch) &&
            record->epoch.roster_generation == node->ring.roster.generation &&
            lacks_quorum(node, record, record->fields.members))
            return FAIL(err, ERROR_BUSY,
                        "its last reshare past a stranded node was never adopted; reshare as the "
                        "admin");
    }
    return true;
}

bool stranded_admit(const struct node *node, const struct node_key *key,
                    const struct record *parent, node_set members, uint64_t number,
                    struct error *err)
{
    if (number <= parent->epoch.number ||
        (number > parent->epoch.number + 1 &&
         number > number_limit(key, parent, waivers_in_force(node, key))))
        return FAIL(err, ERROR_CONFLICT, "the new epoch's number is out of range");
    /* A quorum needs no reason, or a liar could spoil it by reporting to the leader alone. */
    if (!lacks_quorum(node, parent, members))
        return true;
    struct stranded stranded = stranded_above(node, key, parent);
    if ((stranded.nodes & ~members) == 0 || number > stranded.number)
        return FAIL(err, ERROR_CONFLICT, "it knows of no stranded node that needs that epoch");
    return set_size(members) >= stranded_quorum(node, key, parent) ||
           FAIL(err, ERROR_CONFLICT, "the members are too few to reshare past a stranded node");
}
