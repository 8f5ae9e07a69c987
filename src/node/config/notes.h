/* A node keeps the notes on rosters for the dealer, and acts on none of them. */
#pragma once

#include "node/state.h"

/* MESSAGE_ROSTER_NOTES: an empty request reads them, and an admin's other requests add to them. */
MUST_USE bool notes_serve(struct node *node, struct inbound_request *call, struct error *err);
/* MESSAGE_UPDATED: the caller's key file has been given the roster in force. */
MUST_USE bool notes_serve_update(struct node *node, struct inbound_request *call,
                                 struct error *err);
void notes_tick(struct node *node);
