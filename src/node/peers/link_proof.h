/* Proving and renewing link keys on one link. Only the end that was dialled renews its key. */
#pragma once

#include "node/state.h"

/* One end of a link to a peer. */
struct proof_end {
    struct node *node;
    unsigned peer;
    link_id link;
    bool is_dialler;
    struct link_proof *proof;
};

struct proof_end dialled_end(struct node *node, unsigned peer);
struct proof_end successor_end(struct node *node, unsigned peer);
struct proof_end inbound_end(struct node *node, unsigned peer, struct inbound_link *slot);

/* Both ends have accepted, this one by the key that it holds now. True with link keys off. */
bool proof_stands(struct proof_end end);
/* And our verdict has been sent, without which the peer takes no run message. */
bool proof_is_settled(struct proof_end end);
/* It stood until the key that this node holds changed, so a new proof should be on its way. */
bool proof_has_lapsed(struct proof_end end);
/* By either end. */
bool proof_is_refused(struct proof_end end);
/* The peer has renewed twice on this dialled link. True with link keys off. */
bool proof_allows_secrets(struct proof_end end);

/* Takes the peer's message. False if it is of another era. */
bool proof_take(struct proof_end end, const struct link_key_message *message);
/* At first contact. Call it only if the peer is known to be at its address. */
void proof_take_first_key(struct proof_end end);
/* Judges the peer's last proof by the key that is held now, and asks again if it must. */
void proof_judge(struct proof_end end);
/* For the dialler, while a secret waits: takes the next key that the peer offers. */
void proof_take_offer(struct proof_end end);
/* For the other end: takes a confirmation, and draws a next key if one is wanted. */
void proof_renew(struct proof_end end, bool has_proved_address);
/* Sends this end's state if it has changed. */
void proof_send(struct proof_end end);
