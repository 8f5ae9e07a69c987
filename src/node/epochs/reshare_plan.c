#include "node/epochs/reshare_plan.h"

#include "node/runs/reshare.h"
#include "node/runs/stranded.h"
#include "node/staging.h"
#include "protocol/deal_advice.h"

#include <inttypes.h>

static bool is_full(const struct node *node, const struct node_key *key, unsigned index)
{
    if (index == node->self)
        return staging_is_full(node, key);
    return key->reports[index] != NULL && key->reports[index]->full;
}

static node_set willing_nodes(const struct node *node, const struct node_key *key)
{
    node_set willing = 0;
    FOR_EACH_NODE (i, node_reachable(node) & node_writable(node))
        willing |= !is_full(node, key, i) ? node_bit(i) : 0;
    return willing;
}

/* The nodes that have the same roster and key entry as this one. */
static node_set informed_nodes(const struct node *node, const struct node_key *key)
{
    const struct config_item *roster =
        table_find(&node->ring.items, &node->ring.roster_entry->subject);
    return (roster->shared_with & key->item->shared_with) | node_bit(node->self);
}

static node_set holders_of(const struct node *node, const struct node_key *key,
                           const struct record *record)
{
    return epoch_support(node, key, node->peers.reachable, &record->epoch.id).holders &
           record->epoch.eligible;
}

node_set informed_holders(const struct node *node, const struct node_key *key,
                          const struct record *record)
{
    return holders_of(node, key, record) & informed_nodes(node, key);
}

static node_set members_for(const struct node *node, const struct node_key *key,
                            const struct record *record)
{
    return informed_holders(node, key, record) & willing_nodes(node, key);
}

static bool can_be_parent(const struct node *node, const struct node_key *key,
                          const struct record *record)
{
    return record->key.generation == key->entry.generation &&
           set_size(members_for(node, key, record)) >=
               reshare_quorum(&record->epoch, &node->ring.roster);
}

/* An epoch above the parent that k nodes hold is about to be healed to the rest. */
static bool higher_is_spreading(const struct node *node, const struct node_key *key,
                                const struct epoch *parent)
{
    FOR_EACH_NODE (i, node->peers.reachable) {
        const struct peer_epochs *report = key->reports[i];
        if (report == NULL || report->count == 0 || epoch_compare(&report->held[0], parent) <= 0)
            continue;
        struct support support =
            epoch_support(node, key, node->peers.reachable, &report->held[0].id);
        if (set_size(support.holders) >= parent->threshold)
            return true;
    }
    return false;
}

static bool has_k_members(const struct node *node, const struct node_key *key,
                          const struct record *record)
{
    return record->key.generation == key->entry.generation &&
           set_size(members_for(node, key, record)) >= record->epoch.threshold;
}

/* Version 0.1.0 cannot skip numbers. With a quorum, it gets past them one reshare at a time. */
static struct reshare_plan plan_past_stranded(const struct node *node, const struct node_key *key)
{
    const struct record *parent = key_highest_record(node, key, can_be_parent);
    if (parent == NULL)
        parent = key_highest_record(node, key, has_k_members);
    if (parent == NULL)
        return (struct reshare_plan){0};
    struct stranded stranded = stranded_above(node, key, parent);
    node_set members = members_for(node, key, parent) & ~stranded.nodes;
    bool skips = set_within(members & ~node_bit(node->self), node->speakers_of_v2);
    unsigned needed = skips ? stranded_quorum(node, key, parent)
                            : reshare_quorum(&parent->epoch, &node->ring.roster);
    if (stranded.nodes == 0 || set_size(members) < needed)
        return (struct reshare_plan){0};
    uint64_t number = stranded.number;
    /* A liar that stays stranded must not keep staged skips from being erased. */
    if (set_size(members) >= reshare_quorum(&parent->epoch, &node->ring.roster)) {
        uint64_t above_staged = stranded_number_above_staged(node, key, parent, true);
        number = above_staged > number ? above_staged : number;
    }
    /* It always waits, since reports from the middle of a reshare can look the same. */
    return (struct reshare_plan){parent, members, true, stranded.nodes, skips ? number : 0};
}

bool reshare_plan_is_owed(const struct node *node, const struct node_key *key)
{
    struct reshare_plan plan = plan_past_stranded(node, key);
    return plan.parent != NULL && set_next(plan.members, 0) == node->self;
}

struct reshare_plan reshare_plan_choose(const struct node *node, const struct node_key *key,
                                        bool prefers_ordinary)
{
    const struct record *parent = key_highest_record(node, key, can_be_parent);
    struct reshare_plan past_stranded = plan_past_stranded(node, key);
    if (past_stranded.parent != NULL && (parent == NULL || !prefers_ordinary))
        return past_stranded;
    if (parent == NULL)
        return (struct reshare_plan){.may_improve = true};
    node_set members = members_for(node, key, parent);
    bool lacks_some = members != (willing_nodes(node, key) & parent->epoch.eligible);
    /* Version 0.1.0 cannot skip numbers, so it heals afterwards if the others are a quorum. */
    node_set skippers = members & (node->speakers_of_v2 | node_bit(node->self));
    uint64_t number = set_size(skippers) >= reshare_quorum(&parent->epoch, &node->ring.roster)
                          ? stranded_number_above_staged(node, key, parent, !prefers_ordinary)
                          : 0;
    return (struct reshare_plan){
        .parent = parent,
        .members = number != 0 ? skippers : members,
        .number = number,
        .may_improve = lacks_some || higher_is_spreading(node, key, &parent->epoch),
    };
}

static const char *obstacle(const struct node *node, const struct node_key *key, unsigned index)
{
    if (!set_has(node_reachable(node), index))
        return "is unreachable";
    if (!set_has(node_writable(node), index))
        return "cannot write its state directory";
    if (is_full(node, key, index))
        return "holds too many epochs that were never adopted (reshare as the admin)";
    if (!set_has(holders_of(node, key, key->adopted), index))
        return "does not hold it";
    return set_has(informed_nodes(node, key), index) ? NULL : "has an older config";
}

void reshare_plan_explain(const struct node *node, const struct node_key *key, struct error *err)
{
    const struct record *adopted = key->adopted;
    if (adopted == NULL || adopted->key.generation != key->entry.generation) {
        error_set(err, ERROR_NO_SHARE,
                  "too few nodes hold its last deal; bring them back, or repeat the deal with %s",
                  DEAL_COMMAND(&key->entry));
        return;
    }
    error_set(err, ERROR_UNREACHABLE, "resharing epoch %" PRIu64 " needs %u nodes",
              adopted->epoch.number, reshare_quorum(&adopted->epoch, &node->ring.roster));
    FOR_EACH_NODE (i, node->ring.roster.nodes & adopted->epoch.eligible) {
        const char *text = obstacle(node, key, i);
        if (text != NULL)
            error_append(err, "; node %s %s", node_name(node, i), text);
    }
}

static node_set blamed_among(const struct disputes *disputes, node_set members)
{
    node_set blamed = 0;
    FOR_EACH_NODE (i, members)
        blamed |= disputes->blamed_by[i] & members;
    return blamed;
}

node_set disputes_cover(const struct disputes *disputes, node_set members, unsigned most)
{
    node_set blamed = blamed_among(disputes, members);
    node_set involved = blamed;
    FOR_EACH_NODE (i, members)
        involved |= (disputes->blamed_by[i] & members) != 0 ? node_bit(i) : 0;

    node_set best = blamed;
    for (node_set out = involved; out != 0; out = (out - 1) & involved) {
        if (set_size(out) < set_size(best) && set_size(out) <= most &&
            blamed_among(disputes, members & ~out) == 0)
            best = out;
    }
    return set_size(best) <= most ? best : 0;
}
