#include "survey/reshare_progress.h"

#include "protocol/epoch_rules.h"
#include "survey/key_health.h"

struct progress progress_of(const struct survey *survey, const struct survey_item *key,
                            const struct roster *roster, node_set up, const struct epoch *goal)
{
    struct key_health health = key_health_of(survey, key, roster, up, NULL);
    node_set eligible = health.deal_unfinished ? roster->nodes : health.expected;
    struct progress progress = {
        .quorum = rule_quorum(set_size(eligible), key->key.threshold),
        .eligible = eligible,
        .adopters = key_adopters(key, up & eligible, goal),
    };
    progress.possible = (progress.adopters | key_holders(key, up, goal) | ~up) & eligible;
    FOR_EACH_NODE (i, up & eligible)
        progress.able |= survey->node[i].can_write ? node_bit(i) : 0;
    return progress;
}
