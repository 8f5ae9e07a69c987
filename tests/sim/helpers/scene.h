/* For directed scenarios: a cluster with one key. */
#pragma once

#include "support/unit.h"
#include "world/actors.h"

#include "node/peers/mesh.h"
#include "node/peers/suspects.h"
#include "node/presign/stock.h"
#include "node/runs/run.h"

/* Several polls, a run's time-out and a heal's longest pause. */
#define A_LONG_WHILE 30000

/* Every node has adopted epoch 1 of sim->keys[0]. */
struct sim *scene_open_family(enum key_family family, unsigned nodes, unsigned threshold);
/* With an RSA key. */
struct sim *scene_open(unsigned nodes, unsigned threshold);
/* Fails the test if the simulation has failed. */
void scene_close(struct sim *sim);
void scene_tamper(struct sim *sim, bool (*tamper)(struct sim *sim, struct sim_packet *packet),
                  void *context);

/* The highest that an honest node has adopted. */
const struct record *scene_adopted(const struct sim *sim);
unsigned scene_shares(const struct sim *sim, unsigned index);
/* Waits until these nodes hold the adopted epoch and no other, and says whether they do. */
bool scene_settles(struct sim *sim, node_set nodes);
/* Cron asks the lowest running node, and the test fails unless all running nodes then settle. */
void scene_reshare(struct sim *sim);
/* Twice, because a leftover rival with a higher id outlasts the first. */
void scene_reshare_past_rivals(struct sim *sim);
/* Cron asks for a reshare. It takes no step. */
struct sim_call *scene_call_leader(struct sim *sim, unsigned leader);
/* Restarts the node with an empty disk. */
void scene_wipe(struct sim *sim, unsigned index);
