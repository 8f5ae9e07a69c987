/* What only the admin may ask of a node. */
#ifndef HERMES_NODE_ADMIN_H
#define HERMES_NODE_ADMIN_H

#include "node/node.h"

/* As many links as the admin may have open. */
#define DEAL_LINKS_MAX 64

/* A link that has carried a dealt share, which its keys and a recording would give away. */
struct deal_link {
    link_id link; /* 0 if the slot is free */
    millis heard_at;
    struct id key_id;
    struct id epoch_id;
};

/* It lives in memory, until its link closes or falls idle. It only keeps admins from racing. */
struct admin_lock {
    link_id holder;
    millis used_at;
};

struct inbound_request;

MUST_USE bool admin_serve_lock(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool admin_serve_store(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool admin_serve_deal(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool admin_serve_permit(struct node *node, struct inbound_request *call,
                                 struct error *err);
void admin_note_activity(struct node *node, link_id link);
void admin_link_closed(struct node *node, link_id link);
/* Closes those links, in case the dealer's own close never arrives. */
void admin_tick(struct node *node);

#endif
