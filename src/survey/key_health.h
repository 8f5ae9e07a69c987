/* What a survey says about one key, by the rules of docs/protocols.md, "Epochs". */
#pragma once

#include "survey/survey.h"

struct key_health {
    /* The adopted epoch, with a signed mode and threshold; NULL if no reachable node has one. */
    const struct epoch *current;
    /* K nodes hold it, so one is honest. If not, the next two fields assume the worst case. */
    bool confirmed;
    node_set eligible;          /* the indices that may hold it */
    const struct epoch *oldest; /* the epoch whose roster shows who has left with a share */
    millis age;                 /* of that epoch; -1 if unknown */
    node_set holders;           /* of that epoch */
    node_set stale;             /* they still hold a lower one */
    node_set staged;            /* they hold a higher one that is not adopted */
    node_set stranded;          /* they have adopted a higher one, which too few nodes hold */
    bool stranded_may_heal;     /* enough nodes would hold that one if all that are down did */
    bool stranded_far;          /* it is further ahead than a reshare may skip unaided */
    node_set expected;          /* the nodes of the roster that may hold it */
    uint64_t highest_number;    /* of a confirmed epoch, or of any if the current one is not */
    /* How many more nodes may fail. Negative if too many already have. */
    int signing_spare;
    int resharing_spare;
    bool deal_unfinished; /* the newest deal reached too few nodes; only another deal helps */
};

/* Counts only the nodes in `up`. `records` is as in epoch_claims.h. Points into the survey. */
struct key_health key_health_of(const struct survey *survey, const struct survey_item *key,
                                const struct roster *roster, node_set up,
                                const struct table *records);
/* The nodes that have adopted this epoch or a higher one. */
node_set key_adopters(const struct survey_item *key, node_set up, const struct epoch *epoch);

/* How far a reshare has come, by the nodes' own reports and whatever its leader says. */
struct reshare_progress {
    unsigned quorum;
    node_set eligible; /* the nodes of the roster that may hold the key */
    node_set able;     /* those that are up and can write, even if they must heal first */
    node_set possible; /* those that hold the goal, have passed it, or cannot be asked */
    node_set adopters; /* those that hold and have adopted the goal, or a usable later epoch */
};

/* The quorum is the key's, not the goal's: a leader could claim an epoch with a small one. */
struct reshare_progress reshare_progress_of(const struct survey *survey,
                                            const struct survey_item *key,
                                            const struct roster *roster, node_set up,
                                            const struct epoch *goal);
