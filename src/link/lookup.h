/* Finds the addresses of a host name. It never blocks, and starts no thread. */
#pragma once

#include "link/endpoints.h"

/* How often to call lookup_step, in milliseconds, while something waits for the result. */
#define LOOKUP_STEP_PERIOD 10

struct lookup;

/* Takes HOST:PORT. NULL if it cannot begin, which counts as finding nothing. */
struct lookup *lookup_start(const char *address);
/* True once it is over, and then `found` is empty on failure. Any time may pass between steps. */
MUST_USE bool lookup_step(struct lookup *lookup, struct endpoints *found);
/* Cancels it if it is not over. It is safe in a child of fork, and disturbs no other process. */
void lookup_free(struct lookup *lookup);
