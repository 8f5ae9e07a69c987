/* What a survey says about one key. */
#ifndef HERMES_SURVEY_KEY_HEALTH_H
#define HERMES_SURVEY_KEY_HEALTH_H

#include "survey/survey.h"

struct key_health {
    /* The adopted epoch, with a signed mode and threshold; NULL if no reachable node has one. */
    const struct epoch *current;
    /* Its holders are too many to be all lying. Otherwise the next two allow for every claim. */
    bool confirmed;
    node_set eligible;          /* the indices that may hold it */
    const struct epoch *oldest; /* the epoch whose roster shows who has left with a share */
    millis age;                 /* of that epoch; -1 if unknown */
    node_set holders;           /* of that epoch */
    node_set stale;             /* they still hold a lower one */
    node_set staged;            /* they hold a higher one that is not adopted */
    node_set expected;          /* the nodes of the roster that may hold it */
    uint64_t highest_number;    /* of a confirmed epoch, or of any if the current one is not */
    /* How many more nodes may fail. Negative if too many already have. */
    int signing_spare;
    int resharing_spare;
    bool deal_unfinished; /* the newest deal reached too few nodes; only another deal helps */
};

/* Counts only the nodes in `up`. `records` is as in claims.h. The result points into the survey. */
struct key_health key_health_of(const struct survey *survey, const struct survey_item *key,
                                const struct roster *roster, node_set up,
                                const struct table *records);
node_set key_holders(const struct survey_item *key, node_set up, const struct epoch *epoch);
/* The nodes that have adopted this epoch or a higher one. */
node_set key_adopters(const struct survey_item *key, node_set up, const struct epoch *epoch);

#endif
