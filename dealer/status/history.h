/* The part of the status that the nodes report about each other: heals, accusations, alarms. */
#pragma once

#include "dealer/cluster/session.h"
#include "protocol/history_message.h"

#include <jansson.h>

struct histories {
    node_set answered; /* the nodes that sent their history */
    struct history of[NODE_SLOTS];
    json_t *stocks[NODE_SLOTS]; /* the seconds left, by the name of the key */
};

/* After a poll, fetches each node's history. One that keeps none, or refuses, is left out. */
void histories_fetch(struct histories *histories, struct cluster *cluster);
void histories_free(struct histories *histories);
/*
 * How long a key signs from stock, or null if no node says. While it `can_presign` any leader may
 * be the one to outlast a node, and the least counts. After that, only those that have do.
 */
json_t *histories_stock_seconds(const struct histories *histories, const char *key,
                                bool can_presign);
/* The peers about which the node has raised this alarm. */
node_set histories_alarms(const struct histories *histories, unsigned index, enum note_kind alarm);
/* Adds last_heal, heals_known_for, donations and accusations to a node's row. */
void histories_describe(const struct histories *histories, const struct roster *roster,
                        unsigned index, json_t *row);
