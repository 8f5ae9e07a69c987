/* Which stocks a leader looks at in a tick: only those to which something has happened. */
#pragma once

#include "node/state.h"

void schedule_tick(struct node *node);
