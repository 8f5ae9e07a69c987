/* Polling the peers for their config and epochs. See "Epochs" and "Config" in docs/protocols.md. */
#pragma once

#include "node/state.h"

/* Acts on the mesh's signals: asks on new links, and stops counting on lost peers. */
void gossip_follow_links(struct node *node);
MUST_USE bool gossip_take_page(struct node *node, unsigned index, struct message *reply,
                               struct error *err);
/* Whether the node has lately read all that the peer had, so that anything more is new. */
bool gossip_is_in_step(const struct node *node, unsigned peer);
void gossip_tick(struct node *node);
