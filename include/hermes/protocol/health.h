/* What a survey says about one key. */
#ifndef HERMES_PROTOCOL_HEALTH_H
#define HERMES_PROTOCOL_HEALTH_H

#include "hermes/protocol/survey.h"

struct key_health {
    const struct epoch *current; /* the adopted epoch; NULL if no reachable node has one */
    millis age;                  /* of that epoch; -1 if unknown */
    node_set holders;            /* of that epoch */
    node_set stale;              /* they still hold a lower one */
    node_set staged;             /* they hold a higher one that is not adopted */
    node_set expected;           /* the nodes of the roster that may hold it */
    uint64_t highest_number;     /* that any node reports */
    /* How many more nodes may fail. Negative if too many already have. */
    int signing_spare;
    int resharing_spare;
    bool deal_unfinished; /* the newest deal reached too few nodes; only another deal helps */
};

/* Counts only the nodes in `up`. The result points into the survey. */
struct key_health key_health_of(const struct survey *survey, const struct survey_item *key,
                                const struct roster *roster, node_set up);
node_set key_holders(const struct survey_item *key, node_set up, const struct epoch *epoch);
/* The nodes that have adopted this epoch or a higher one. */
node_set key_adopters(const struct survey_item *key, node_set up, const struct epoch *epoch);

#endif
