/* What only admins and issuers may ask of a node. See "Config" in docs/protocols.md. */
#pragma once

#include "node/state.h"

MUST_USE bool admin_serve_lock(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool admin_serve_store(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool admin_serve_deal(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool admin_serve_permit(struct node *node, struct inbound_request *call,
                                 struct error *err);
void admin_note_activity(struct node *node, link_id link);
void admin_link_closed(struct node *node, link_id link);
/* Closes idle links that carried a dealt share, in case the dealer's own close never arrives. */
void admin_tick(struct node *node);
