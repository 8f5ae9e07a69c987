/* The part of the status that the nodes tell of each other: heals and accusations. */
#ifndef HERMES_DEALER_STATUS_HISTORY_H
#define HERMES_DEALER_STATUS_HISTORY_H

#include "dealer/cluster/session.h"
#include "protocol/history_message.h"

#include <jansson.h>

struct histories {
    node_set told; /* the nodes that gave theirs */
    struct history of[NODE_SLOTS];
};

/* After a poll, asks the nodes that keep one. A refusal only leaves a history out. */
void histories_fetch(struct histories *histories, struct cluster *cluster);
/* Adds last_heal, heals_known_for, donations and accusations to a node's row. */
void histories_describe(const struct histories *histories, const struct roster *roster,
                        unsigned index, json_t *row);

#endif
