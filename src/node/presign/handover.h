/* Adopting an epoch ends the old stock, so a key in use waits briefly for the new one. */
#pragma once

#include "node/state.h"

bool handover_delays_adoption(struct node *node, const struct node_key *key,
                              const struct record *record);
