/* How far a survey shows a reshare to have come, whatever its leader says. */
#ifndef HERMES_SURVEY_RESHARE_PROGRESS_H
#define HERMES_SURVEY_RESHARE_PROGRESS_H

#include "survey/survey.h"

struct progress {
    unsigned quorum;
    node_set eligible; /* the nodes of the roster that may hold the key */
    node_set able;     /* those that are up and can write, even if they must heal first */
    node_set possible; /* those that hold the goal, have passed it, or cannot be asked */
    node_set adopters; /* those that have adopted the goal or a higher epoch */
};

/* The quorum is the key's, not the goal's: a leader could claim an epoch with a small one. */
struct progress progress_of(const struct survey *survey, const struct survey_item *key,
                            const struct roster *roster, node_set up, const struct epoch *goal);

#endif
