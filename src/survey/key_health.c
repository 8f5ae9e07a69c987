#include "survey/key_health.h"

#include "protocol/epoch_claims.h"
#include "protocol/epoch_rules.h"

static node_set key_holders(const struct survey_item *key, node_set up, const struct epoch *epoch)
{
    return claim_holders(&(struct claims){.reports = key->reports, .up = up}, epoch);
}

node_set key_adopters(const struct survey_item *key, node_set up, const struct epoch *epoch)
{
    node_set adopters = 0;
    FOR_EACH_NODE (i, up) {
        const struct peer_epochs *report = key->reports[i];
        if (report != NULL && report->has_adopted && epoch_compare(&report->adopted, epoch) >= 0)
            adopters |= node_bit(i);
    }
    return adopters;
}

/* The highest adopted epoch that K nodes hold or, if there is none, the highest adopted one. */
static const struct epoch *current_epoch(const struct claims *claims)
{
    const struct epoch *best = NULL;
    bool best_signs = false;
    FOR_EACH_NODE (i, claims->up) {
        const struct epoch *epoch = claim_adopted_by(claims, i);
        if (epoch == NULL)
            continue;
        bool signs = set_size(claim_holders(claims, epoch)) >= epoch->threshold;
        if (best == NULL || (signs != best_signs ? signs : epoch_compare(epoch, best) > 0)) {
            best = epoch;
            best_signs = signs;
        }
    }
    return best;
}

static const struct epoch *epoch_of_oldest_roster(const struct claims *claims,
                                                  const struct epoch *oldest)
{
    FOR_EACH_NODE (i, claims->up) {
        const struct epoch *epoch = claim_adopted_by(claims, i);
        if (epoch != NULL && epoch->roster_generation < oldest->roster_generation)
            oldest = epoch;
    }
    return oldest;
}

static void raise_number(struct key_health *health, const struct epoch *epoch)
{
    if (epoch->number > health->highest_number)
        health->highest_number = epoch->number;
}

static void note_epoch(struct key_health *health, const struct claims *claims, unsigned node,
                       const struct epoch *epoch)
{
    int order = health->current != NULL ? epoch_compare(epoch, health->current) : 1;
    if (order != 0)
        *(order < 0 ? &health->stale : &health->staged) |= node_bit(node);
    if (epoch->number > health->highest_number &&
        (health->confirmed ? claim_is_confirmed(claims, epoch) : claim_is_signed(claims, epoch)))
        raise_number(health, epoch);
}

/* A healed node staged the epoch late, so the epoch's age is the highest that a holder reports. */
static void describe_current(struct key_health *health, const struct survey *survey,
                             const struct claims *claims)
{
    const struct epoch *current = health->current;
    health->confirmed = claim_is_confirmed(claims, current);
    health->oldest = health->confirmed ? current : epoch_of_oldest_roster(claims, current);
    health->holders = claim_holders(claims, current);
    health->eligible = claim_eligible(claims, current);
    raise_number(health, current);
    FOR_EACH_NODE (i, health->holders) {
        const struct peer_epochs *report = claims->reports[i];
        if (peer_epochs_adopted(report, &current->id))
            health->age =
                latest(health->age, latest(survey->node[i].date - report->adopted_date, 0));
    }
}

static void find_stranded(struct key_health *health, const struct claims *claims)
{
    FOR_EACH_NODE (i, claims->up) {
        const struct epoch *adopted = claim_adopted_by(claims, i);
        if (adopted == NULL || epoch_compare(adopted, health->current) <= 0)
            continue;
        node_set absent = claims->roster->nodes & ~claims->up;
        health->stranded |= node_bit(i);
        health->stranded_far |= !rule_may_overtake(health->current, adopted);
        health->stranded_may_heal |=
            set_size(claim_holders(claims, adopted) | absent) >= adopted->threshold;
    }
}

struct key_health key_health_of(const struct survey *survey, const struct survey_item *key,
                                const struct roster *roster, node_set up,
                                const struct table *records)
{
    struct claims claims = {&key->key, roster, key->reports, up, .records = records};
    FOR_EACH_NODE (i, up)
        claims.writable |= survey->node[i].can_write ? node_bit(i) : 0;
    struct spares spares = claims_spares(&claims);
    struct key_health health = {
        .current = current_epoch(&claims),
        .age = -1,
        .eligible = ALL_NODES,
        .signing_spare = spares.signing,
        .resharing_spare = spares.resharing,
    };
    if (health.current != NULL) {
        describe_current(&health, survey, &claims);
        find_stranded(&health, &claims);
    }
    health.expected = roster->nodes & health.eligible;
    FOR_EACH_NODE (i, up) {
        for (unsigned n = 0; key->reports[i] != NULL && n < key->reports[i]->count; n++)
            note_epoch(&health, &claims, i, &key->reports[i]->held[n]);
    }
    health.deal_unfinished =
        health.current == NULL || health.current->key_generation != key->key.generation;
    return health;
}

/* A stranded node has adopted a higher epoch than the goal, but its share is of no use. */
static node_set holding_adopters(const struct survey_item *key, node_set up,
                                 const struct epoch *goal)
{
    node_set adopters = 0;
    FOR_EACH_NODE (i, key_adopters(key, up, goal)) {
        const struct epoch *adopted = &key->reports[i]->adopted;
        node_set holders = key_holders(key, up, adopted);
        if (epoch_compare(adopted, goal) == 0 || set_size(holders) >= key->key.threshold)
            adopters |= holders & node_bit(i);
    }
    return adopters;
}

struct reshare_progress reshare_progress_of(const struct survey *survey,
                                            const struct survey_item *key,
                                            const struct roster *roster, node_set up,
                                            const struct epoch *goal)
{
    struct key_health health = key_health_of(survey, key, roster, up, NULL);
    node_set eligible = health.deal_unfinished ? roster->nodes : health.expected;
    struct reshare_progress progress = {
        .quorum = rule_quorum(set_size(eligible), key->key.threshold),
        .eligible = eligible,
        .adopters = holding_adopters(key, up & eligible, goal),
    };
    progress.possible = (key_adopters(key, up, goal) | key_holders(key, up, goal) | ~up) & eligible;
    FOR_EACH_NODE (i, up & eligible)
        progress.able |= survey->node[i].can_write ? node_bit(i) : 0;
    return progress;
}
