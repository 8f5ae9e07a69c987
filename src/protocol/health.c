#include "hermes/protocol/health.h"

#include "hermes/protocol/reshare.h"
#include "hermes/protocol/rules.h"

node_set key_holders(const struct survey_item *key, node_set up, const struct epoch *epoch)
{
    node_set holders = 0;
    FOR_EACH_NODE (i, up) {
        /* By every field, since one node could claim another threshold or number for a real id. */
        for (unsigned n = 0; key->reports[i] != NULL && n < key->reports[i]->count; n++)
            holders |= epoch_equal(&key->reports[i]->held[n], epoch) ? node_bit(i) : 0;
    }
    return holders;
}

node_set key_adopters(const struct survey_item *key, node_set up, const struct epoch *epoch)
{
    node_set adopters = 0;
    FOR_EACH_NODE (i, up) {
        const struct holdings *report = key->reports[i];
        if (report != NULL && report->has_adopted && epoch_compare(&report->adopted, epoch) >= 0)
            adopters |= node_bit(i);
    }
    return adopters;
}

/* The highest adopted epoch, but one node's word does not outweigh an epoch that can sign. */
static const struct epoch *current_epoch(const struct survey_item *key, node_set up)
{
    const struct epoch *best = NULL;
    bool best_signs = false;
    FOR_EACH_NODE (i, up) {
        if (key->reports[i] == NULL || !key->reports[i]->has_adopted)
            continue;
        const struct epoch *epoch = &key->reports[i]->adopted;
        bool signs = set_size(key_holders(key, up, epoch)) >= epoch->threshold;
        if (best == NULL || (signs != best_signs ? signs : epoch_compare(epoch, best) > 0)) {
            best = epoch;
            best_signs = signs;
        }
    }
    return best;
}

static int higher(int a, int b)
{
    return a > b ? a : b;
}

static void weigh_epoch(struct key_health *health, const struct survey_item *key,
                        const struct roster *roster, node_set up, node_set willing,
                        const struct epoch *epoch)
{
    node_set holders = key_holders(key, up, epoch);
    health->signing_spare =
        higher(health->signing_spare,
               (int)set_size(holders) - (int)scheme_nodes_to_use(epoch->scheme, epoch->threshold));
    if (epoch->key_generation != key->key.generation)
        return;
    unsigned quorum = reshare_quorum(epoch, roster);
    health->resharing_spare =
        higher(health->resharing_spare, (int)set_size(holders & willing) - (int)quorum);
}

static node_set willing_nodes(const struct survey *survey, const struct survey_item *key,
                              node_set up)
{
    node_set willing = 0;
    FOR_EACH_NODE (i, up) {
        if (survey->node[i].can_write && key->reports[i] != NULL && !key->reports[i]->full)
            willing |= node_bit(i);
    }
    return willing;
}

static void note_epoch(struct key_health *health, unsigned node, const struct epoch *epoch)
{
    int order = health->current != NULL ? epoch_compare(epoch, health->current) : 1;
    if (order != 0)
        *(order < 0 ? &health->stale : &health->staged) |= node_bit(node);
    if (epoch->number > health->highest_number)
        health->highest_number = epoch->number;
}

/* A healed node staged the epoch late, so the oldest claim is the epoch's age. */
static void describe_current(struct key_health *health, const struct survey *survey,
                             const struct survey_item *key, node_set up)
{
    health->holders = key_holders(key, up, health->current);
    health->expected &= health->current->mask;
    if (health->current->number > health->highest_number)
        health->highest_number = health->current->number;
    FOR_EACH_NODE (i, health->holders) {
        const struct holdings *report = key->reports[i];
        if (holdings_adopted(report, &health->current->id))
            health->age =
                latest(health->age, latest(survey->node[i].date - report->adopted_date, 0));
    }
}

struct key_health key_health_of(const struct survey *survey, const struct survey_item *key,
                                const struct roster *roster, node_set up)
{
    struct key_health health = {
        .current = current_epoch(key, up),
        .age = -1,
        .expected = roster->nodes,
        .signing_spare = -(int)scheme_nodes_to_use(key->key.scheme, key->key.threshold),
        .resharing_spare = -(int)rule_quorum(set_size(roster->nodes), key->key.threshold),
    };
    node_set willing = willing_nodes(survey, key, up);
    FOR_EACH_NODE (i, up) {
        for (unsigned n = 0; key->reports[i] != NULL && n < key->reports[i]->count; n++) {
            note_epoch(&health, i, &key->reports[i]->held[n]);
            weigh_epoch(&health, key, roster, up, willing, &key->reports[i]->held[n]);
        }
    }
    if (health.current != NULL)
        describe_current(&health, survey, key, up);
    health.deal_unfinished =
        health.current == NULL || health.current->key_generation != key->key.generation;
    return health;
}
