/* The part of the status that the nodes report about each other: heals and accusations. */
#pragma once

#include "dealer/cluster/session.h"
#include "protocol/history_message.h"

#include <jansson.h>

struct histories {
    node_set answered; /* the nodes that sent their history */
    struct history of[NODE_SLOTS];
};

/* After a poll, fetches each node's history. One that keeps none, or refuses, is left out. */
void histories_fetch(struct histories *histories, struct cluster *cluster);
/* Adds last_heal, heals_known_for, donations and accusations to a node's row. */
void histories_describe(const struct histories *histories, const struct roster *roster,
                        unsigned index, json_t *row);
