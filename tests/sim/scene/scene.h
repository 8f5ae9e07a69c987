/* For directed scenarios: a cluster with one key, and the means to read and forge messages. */
#ifndef HERMES_SIM_SCENE_H
#define HERMES_SIM_SCENE_H

#include "host/actors.h"
#include "support/unit.h"

#include "hermes/protocol/node_state.h"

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

struct run_message {
    struct descriptor descriptor;
    unsigned round;
    struct span payload;
};

bool packet_is(const struct sim_packet *packet, enum message_type type, enum message_kind kind);
/* False unless it is this round of a run of this kind. The payload points into the packet. */
bool packet_read_run(const struct sim_packet *packet, enum run_kind kind, unsigned round,
                     struct run_message *run);
void packet_write_run(struct sim_packet *packet, const struct run_message *run);
void put_run_message(struct buffer *out, const struct run_message *run);
/* An invitation to a run on the adopted epoch, right in all that the caller does not choose. */
struct run_message scene_invitation(const struct sim *sim, enum run_kind kind, unsigned initiator,
                                    node_set members);
/* Sends it on the links that `from` has dialled. */
void scene_send_run(struct sim *sim, unsigned from, node_set to, const struct run_message *run);
/* If it answers a poll, makes it say that the sender holds and has adopted just this epoch. */
void packet_claim_epoch(const struct sim *sim, struct sim_packet *packet,
                        const struct epoch *epoch);
/* Makes a delta a bare invitation: its receiver sends its own deltas, but cannot stage. */
void packet_withhold_delta(struct sim_packet *packet);
/* A hook that does so for the nodes in its context, a node_set. */
bool withhold_deltas(struct sim *sim, struct sim_packet *packet);

#endif
