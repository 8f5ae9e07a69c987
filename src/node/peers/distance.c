#include "node/peers/distance.h"

/* Below this, the fixed times have room for dozens of round trips. */
#define DISTANT_ROUND_TRIP 50

millis mesh_round_trip(const struct node *node)
{
    millis slowest = 0;
    FOR_EACH_NODE (i, node_peers(node)) {
        if (!node->mesh.peer[i].known_down)
            slowest = latest(slowest, node->mesh.peer[i].round_trip);
    }
    return slowest;
}

millis mesh_patience(const struct node *node, millis near, unsigned round_trips)
{
    millis round_trip = mesh_round_trip(node);
    return near + (round_trip >= DISTANT_ROUND_TRIP ? round_trips * round_trip : 0);
}

millis mesh_silence_max(const struct node *node)
{
    return mesh_patience(node, RUN_SILENCE_MAX, 6);
}

bool peer_is_distant(const struct peer *peer)
{
    return peer->round_trip >= DISTANT_ROUND_TRIP;
}

static millis bounded(millis round_trip)
{
    return latest(1, earliest(round_trip, ROUND_TRIP_MAX));
}

/* TCP and TLS take one round trip each. */
void peer_note_handshake(struct peer *peer, millis taken)
{
    if (!peer->is_timed)
        peer->round_trip = bounded(taken / 2);
}

/* A busy peer makes an answer late but nothing makes one early, so a short time counts for more. */
void peer_note_answer(struct peer *peer, millis taken)
{
    taken = bounded(taken);
    if (!peer->is_timed)
        peer->round_trip = taken;
    else if (taken < peer->round_trip)
        peer->round_trip = (peer->round_trip + 3 * taken) / 4;
    else
        peer->round_trip = (3 * peer->round_trip + taken) / 4;
    peer->is_timed = true;
}
