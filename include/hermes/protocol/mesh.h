/*
 * The links between nodes. A node polls, and sends secrets, only on a link that it dialled to the
 * roster's address. It sends a cookie there, and takes secrets only on an inbound link that has
 * echoed that cookie. So a stolen node key is useless without control of the node's address.
 */
#ifndef HERMES_PROTOCOL_MESH_H
#define HERMES_PROTOCOL_MESH_H

#include "hermes/protocol/node.h"
#include "hermes/protocol/wire.h"

#define INBOUND_LINKS_MAX 8

enum dial_state {
    DIAL_NONE,
    DIAL_PENDING,
    DIAL_WRONG_KEY, /* open, but it carries nothing except rosters */
    DIAL_OPEN,
};

struct inbound_link {
    link_id link; /* 0 if the slot is free */
    struct id cookie;
    bool vouched; /* it has echoed our cookie */
    millis since;
};

struct peer {
    enum dial_state state;
    link_id link;
    millis dialled_at;
    struct id cookie;
    bool welcomed; /* the peer has vouched for our link */
    millis greeted_at;
    struct buffer outbox; /* run messages, as blobs, until the peer has vouched */
    millis outbox_since;
    millis used_at; /* when the link was dialled, or last taken for a run */
    bool carried_secrets;
    link_id resting; /* the link before this one, if it carried no secret; else 0 */
    millis resting_since;
    struct id resting_cookie;
    bool resting_welcomed; /* then it goes on where it stopped, without a greeting */
    bool hint_due;
    node_set lost_signers; /* for the next hint: batches shared with the peer died with these */
    bool known_down;       /* so that an outage is logged once */
    millis redial_at;
    struct inbound_link inbound[INBOUND_LINKS_MAX];
};

struct mesh {
    struct peer peer[NODE_SLOTS];
};

struct call;

/* Dials the peer unless there is a link, or one failed a moment ago. True if there now is one. */
bool mesh_connect(struct node *node, unsigned index);
bool mesh_is_open(const struct node *node, unsigned index);
/* Open or being dialled. */
bool mesh_has_link(const struct node *node, unsigned index);
bool mesh_is_vouched(const struct node *node, unsigned index, link_id inbound);
/*
 * Before a run: dials new links unless these were in use a moment ago, by other keys only. So a
 * pass shares its links among all keys. They are closed as soon as they fall idle.
 */
void mesh_renew(struct node *node, struct key *key, node_set peers);
/* Replaces the links to a peer that has fallen silent. False if none was open. */
bool mesh_redial(struct node *node, unsigned index);
/* Dials if it must, and holds the message until the peer has vouched for the link. */
void mesh_send_secret(struct node *node, unsigned index, struct span message);
/* The peer that this link was dialled to, or 0. */
unsigned mesh_dialled_node(const struct node *node, link_id link);
/* Sends on the dialled link, if it is open, and frees the message. */
void mesh_send(struct node *node, unsigned index, struct buffer *message);
/* Tells every peer to poll, once, at the next tick. */
void mesh_hint(struct node *node);
/* Drops the dialled link. */
void mesh_fail(struct node *node, unsigned index, const char *why);
/* Drops everything about an index whose pin or address has changed. */
void mesh_forget(struct node *node, unsigned index);

void mesh_link_opened(struct node *node, link_id link, const struct id *pin);
void mesh_link_closed(struct node *node, link_id link, const char *why);
MUST_USE bool mesh_serve_hello(struct node *node, struct call *call, struct error *err);
MUST_USE bool mesh_serve_hint(struct node *node, struct call *call, struct error *err);
MUST_USE bool mesh_take_welcome(struct node *node, unsigned index, struct message *reply,
                                struct error *err);
void mesh_tick(struct node *node);
void mesh_free(struct mesh *mesh);

#endif
