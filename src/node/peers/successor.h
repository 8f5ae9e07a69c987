/*
 * Setting up a link takes three round trips, or six if the peer has no fresh cookie. So the next
 * link to a distant peer is set up while the present one still serves. mesh.c switches to it.
 */
#pragma once

#include "node/state.h"

/* Unless there is one, or one was dialled a moment ago. */
void successor_dial(struct node *node, unsigned index);
void successor_close(struct node *node, unsigned index);
/* Whether it could carry a presigning message at once. */
bool successor_is_ready(struct node *node, unsigned index);
/* These two are false if the link is not a successor. */
bool successor_opened(struct node *node, link_id link, const struct link_peer *other);
bool successor_receive(struct node *node, link_id link, struct span bytes);
void successor_tick(struct node *node, unsigned index);
