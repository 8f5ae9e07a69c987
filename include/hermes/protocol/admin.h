/* What only the admin may ask of a node. */
#ifndef HERMES_PROTOCOL_ADMIN_H
#define HERMES_PROTOCOL_ADMIN_H

#include "hermes/protocol/node.h"

/* It lives in memory, until its link closes or falls idle. It only keeps admins from racing. */
struct admin_lock {
    link_id holder;
    millis used_at;
};

struct call;

MUST_USE bool admin_serve_lock(struct node *node, struct call *call, struct error *err);
MUST_USE bool admin_serve_store(struct node *node, struct call *call, struct error *err);
MUST_USE bool admin_serve_deal(struct node *node, struct call *call, struct error *err);
MUST_USE bool admin_serve_permit(struct node *node, struct call *call, struct error *err);
void admin_note_activity(struct node *node, link_id link);
void admin_link_closed(struct node *node, link_id link);

#endif
