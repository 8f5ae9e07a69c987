/* For directed scenarios: the means to read and forge messages. */
#pragma once

#include "helpers/scene.h"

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
/* Like packet_read_run, for any round of presigning. */
bool packet_read_presigning(const struct sim_packet *packet, struct run_message *run);
/* Flips the lowest bit of this byte of the payload. */
void packet_flip_payload(struct sim_packet *packet, const struct run_message *run, size_t byte);
