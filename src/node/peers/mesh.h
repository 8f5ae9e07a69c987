/*
 * The links between nodes. A node polls, and sends secrets, only on a link that it dialled to the
 * roster's address. It sends a cookie there, and takes secrets and hints only on an inbound link
 * that has echoed a recent cookie. So a stolen node key is useless without present control of the
 * node's address. See "Channels" and "How long a link lasts" in docs/protocols.md.
 */
#pragma once

#include "node/peers/distance.h"

#define DIAL_TIMEOUT 5000

/* What a run message needs of its link, with link keys on. */
enum cargo {
    CARGO_PLAIN,   /* a proof */
    CARGO_RENEWED, /* two renewals as well */
};

/* Dials the peer unless there is a link, or one failed a moment ago. True if there now is one. */
bool mesh_connect(struct node *node, unsigned index);
bool mesh_is_open(const struct node *node, unsigned index);
/* Of the dialled link's link keys. With those off, every open link is proven. */
bool mesh_is_proven(struct node *node, unsigned index);
bool mesh_is_refused(struct node *node, unsigned index);
/* Open or being dialled. */
bool mesh_has_link(const struct node *node, unsigned index);
/* Whether an echo of the cookie on the dialled link would prove the peer's address. */
bool mesh_has_fresh_cookie(const struct node *node, unsigned index);
/* Unless there is such a cookie, dials anew to send one. The peer echoes every new cookie. */
void mesh_challenge(struct node *node, unsigned index);
/* On each link to this peer that is open. */
void mesh_greet(struct node *node, unsigned index);
/*
 * Before a run: dials new links unless these were in use a moment ago, by other keys only. So a
 * pass shares its links among all keys. They are closed as soon as they fall idle.
 */
void mesh_renew(struct node *node, struct node_key *key, node_set peers);
/* After a run, which may have redialled: the key's next one must not share its renewals. */
void mesh_end_run(const struct node *node, struct node_key *key, node_set peers);
/* Replaces the links to a peer that has fallen silent. False if none was open. */
bool mesh_redial(struct node *node, unsigned index);
/* Dials if it must, and holds the message until the link may carry it. */
void mesh_send_secret(struct node *node, unsigned index, enum cargo cargo, struct span message);
/* Sends what the link may carry by now, and drops what it never will. */
void mesh_flush(struct node *node, unsigned index);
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

void mesh_link_opened(struct node *node, link_id link, const struct link_peer *other);
void mesh_link_closed(struct node *node, link_id link, const char *why);
MUST_USE bool mesh_serve_hello(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool mesh_serve_hint(struct node *node, struct inbound_request *call, struct error *err);
/* NULL before the link's first greeting. */
struct inbound_link *mesh_inbound_slot(struct node *node, const struct inbound_request *call);
void mesh_clear_slot(struct inbound_link *slot);
/*
 * For each run message: whether its link has proved the sender's address and link key. If only a
 * renewal is in the way, it sets *is_held, and the message comes back in mesh.released.
 */
MUST_USE bool mesh_admit_secret(struct node *node, const struct inbound_request *call,
                                bool *is_held, struct error *err);
/* Lets through the hint and the run messages that waited for the link to be proven. */
void mesh_release_held(struct node *node, unsigned index, struct inbound_link *slot);
MUST_USE bool mesh_take_welcome(struct node *node, unsigned index, struct message *reply,
                                struct error *err);
void mesh_tick(struct node *node);
void mesh_free(struct mesh *mesh);
