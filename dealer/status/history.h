/* The part of the status that the nodes report about each other: heals, accusations, alarms. */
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
/* The peers about which the node has raised this alarm. */
node_set histories_alarms(const struct histories *histories, unsigned index, enum note_kind alarm);
/* Adds last_heal, heals_known_for, donations and accusations to a node's row. */
void histories_describe(const struct histories *histories, const struct roster *roster,
                        unsigned index, json_t *row);
