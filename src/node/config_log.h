/* Telling the log and the audit log of a change to the config. */
#ifndef HERMES_NODE_CONFIG_LOG_H
#define HERMES_NODE_CONFIG_LOG_H

#include "node/keyring.h"
#include "node/node.h"

/* After an entry is installed. */
void announce_change(struct node *node, const struct config_item *item);
/* Before a tombstone replaces the item's entry. */
void announce_removal(struct node *node, const struct config_item *item);

#endif
