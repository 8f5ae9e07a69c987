#include "node/epochs/reshare_plan.h"

#include "node/epochs/lifecycle.h"
#include "node/runs/reshare.h"

#include <inttypes.h>

static node_set reachable_nodes(const struct node *node)
{
    return (node->polling.reachable & node_peers(node)) | node_bit(node->self);
}

static bool can_write(const struct node *node, unsigned index)
{
    return index == node->self ? !node->write_failed : node->polling.peer[index].can_write;
}

static bool is_full(const struct node *node, const struct node_key *key, unsigned index)
{
    if (index == node->self)
        return staging_is_full(node, key);
    return key->reports[index] != NULL && key->reports[index]->full;
}

static node_set willing_nodes(const struct node *node, const struct node_key *key)
{
    node_set willing = 0;
    FOR_EACH_NODE (i, reachable_nodes(node))
        willing |= can_write(node, i) && !is_full(node, key, i) ? node_bit(i) : 0;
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
    return epoch_support(node, key, node->polling.reachable, &record->epoch.id).holders &
           record->epoch.eligible;
}

node_set informed_holders(const struct node *node, const struct node_key *key,
                          const struct record *record)
{
    return holders_of(node, key, record) & informed_nodes(node, key);
}

static void consider(const struct node *node, const struct node_key *key,
                     const struct record *record, struct parent_choice *choice)
{
    if (record == NULL || record->key.generation != key->entry.generation ||
        !key_may_use(key, &record->epoch) ||
        (choice->parent != NULL && epoch_compare(&record->epoch, &choice->parent->epoch) <= 0))
        return;
    node_set willing = willing_nodes(node, key) & record->epoch.eligible;
    node_set members = informed_holders(node, key, record) & willing;
    if (set_size(members) >= reshare_quorum(&record->epoch, &node->ring.roster))
        *choice = (struct parent_choice){record, members, members != willing};
}

/* An epoch above the parent that k nodes hold is about to be healed to the rest. */
static bool higher_is_spreading(const struct node *node, const struct node_key *key,
                                const struct epoch *parent)
{
    FOR_EACH_NODE (i, node->polling.reachable) {
        const struct peer_epochs *report = key->reports[i];
        if (report == NULL || report->count == 0 || epoch_compare(&report->held[0], parent) <= 0)
            continue;
        struct support support =
            epoch_support(node, key, node->polling.reachable, &report->held[0].id);
        if (set_size(support.holders) >= parent->threshold)
            return true;
    }
    return false;
}

struct parent_choice parent_choose(const struct node *node, const struct node_key *key)
{
    struct parent_choice choice = {.may_improve = true};
    consider(node, key, key->adopted, &choice);
    for (const struct held_share *held_share = key->held; held_share != NULL;
         held_share = held_share->lower)
        consider(node, key, held_share->record, &choice);
    for (const struct peer_record *seen = key->peer_records; seen != NULL; seen = seen->next)
        consider(node, key, seen->record, &choice);
    if (choice.parent != NULL)
        choice.may_improve |= higher_is_spreading(node, key, &choice.parent->epoch);
    return choice;
}

static const char *obstacle(const struct node *node, const struct node_key *key, unsigned index)
{
    if (!set_has(reachable_nodes(node), index))
        return "is unreachable";
    if (!can_write(node, index))
        return "cannot write its state directory";
    if (is_full(node, key, index))
        return "holds too many epochs that were never adopted (reshare as the admin)";
    if (!set_has(holders_of(node, key, key->adopted), index))
        return "does not hold it";
    return set_has(informed_nodes(node, key), index) ? NULL : "has an older config";
}

void parent_explain(const struct node *node, const struct node_key *key, struct error *err)
{
    const struct record *adopted = key->adopted;
    if (adopted == NULL || adopted->key.generation != key->entry.generation) {
        error_set(err, ERROR_NO_SHARE,
                  "too few nodes hold its last deal; bring them back, or repeat the deal with "
                  "'hermes-dealer reshare %s --from-key FILE'",
                  key->entry.name);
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
