/* How far away the peers are. See "Distant nodes" in docs/protocols.md. */
#pragma once

#include "node/state.h"

/* However slowly a peer answers, so that it cannot stretch a secret's life without bound. */
#define ROUND_TRIP_MAX 1500

/* Smoothed, to the slowest peer that is not known to be down. 0 until one has been measured. */
millis mesh_round_trip(const struct node *node);
/* The time that suits near peers, plus this many round trips if any peer is distant. */
millis mesh_patience(const struct node *node, millis near, unsigned round_trips);
/* How long a run waits for a message. Each end may first have to set up and renew a link. */
millis mesh_silence_max(const struct node *node);
bool peer_is_distant(const struct peer *peer);
void peer_note_handshake(struct peer *peer, millis taken);
void peer_note_answer(struct peer *peer, millis taken);
