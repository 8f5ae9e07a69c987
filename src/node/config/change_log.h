/* The log lines and audit events for changes to the config. */
#pragma once

#include "node/state.h"

/* Call it once the item is installed. `before` is the roster until then. */
void change_log_entry(struct node *node, const struct config_item *item,
                      const struct roster *before);
/* A grant that comes before its key has no effect and no key name, so its event waits for this. */
void change_log_early_grants(struct node *node, const struct config_item *key);
/* Call it before the item goes. A NULL tombstone means that the newest policy has ended it. */
void change_log_removal(struct node *node, const struct config_item *item,
                        const struct entry *tombstone);
