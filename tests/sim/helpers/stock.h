/* For scenarios with one EC key and its stocks. */
#pragma once

#include "helpers/scene.h"
#include "world/ec.h"

/* A few batches, one after the other. */
#define A_MOMENT 100

/* Like scene_open. Nobody has used the key. */
struct sim *scene_open_ec(unsigned nodes, unsigned threshold);
/* The same after enough signatures that every node leads a stock. */
struct sim *scene_open_stocked(unsigned nodes, unsigned threshold);
/* The test fails unless the leader gives one. */
struct ticket scene_ticket(struct sim *sim, unsigned leader);
/* One ticket from this leader, and no second try. */
bool scene_signs_at_once(struct sim *sim, unsigned leader);

/* NULL if the node does not have it. */
struct batch *scene_batch(const struct sim *sim, unsigned index, const struct id *batch_id);
/* The tickets that a leader has yet to give out. */
unsigned scene_stock(const struct sim *sim, unsigned leader);
