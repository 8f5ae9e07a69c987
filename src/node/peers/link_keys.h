/* Link keys. See docs/custody.md. */
#pragma once

#include "node/state.h"

MUST_USE bool link_keys_serve(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool link_keys_take_reply(struct node *node, unsigned index, struct message *reply,
                                   struct error *err);
MUST_USE bool link_keys_restore(struct node *node, struct span keys, struct error *err);
/* Before the mesh's tick. */
void link_keys_tick(struct node *node);
void link_keys_free(struct node *node);
