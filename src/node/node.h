/*
 * Everything that a node does apart from using shares, as one state machine. It does no I/O and
 * reads no clock: its host reports events with the time, and carries out what it asks for. The
 * daemon and the simulator are two such hosts. All calls come from one thread.
 */
#pragma once

#include "node/host.h"
#include "node/keyring.h"

/* `date` is the Unix time at `now`. It only labels epochs, so that status can show their age. */
struct node *node_new(const struct credentials *credentials, const struct node_network *network,
                      const struct node_storage *storage, const struct node_limits *limits,
                      millis now, millis date, struct error *err);
void node_free(struct node *node);
struct keyring *node_keyring(struct node *node);
/* How the host protects secrets in memory, for status to show. */
void node_set_protection(struct node *node, unsigned protection);

/* Before node_start, the host hands back what it stored: in the order of these functions. */
MUST_USE bool node_restore_policies(struct node *node, const struct id *pin, struct reader *chain,
                                    struct error *err);
/* Fails with ERROR_REVOKED for a page that is no longer needed. */
MUST_USE bool node_restore_manifest_page(struct node *node, struct span page, struct error *err);
MUST_USE bool node_restore_link_keys(struct node *node, struct span keys, struct error *err);
MUST_USE bool node_restore_entry(struct node *node, struct span entry, struct error *err);
MUST_USE bool node_restore_roster_notes(struct node *node, struct span notes, struct error *err);
MUST_USE bool node_restore_share(struct node *node, struct span record, struct span share,
                                 millis date, struct error *err);
MUST_USE bool node_restore_adopted(struct node *node, struct span record, struct error *err);
/*
 * For a share that could not be overwritten: lists its epoch without it, so that status shows it
 * and the node erases it. False unless the epoch is below the adopted one and is not listed yet.
 */
MUST_USE bool node_restore_unerased(struct node *node, struct span record);
MUST_USE bool node_start(struct node *node, millis now, struct error *err);

/* A dialled link has finished its handshake with this key. */
void node_link_opened(struct node *node, link_id link, const struct link_peer *peer, millis now);
void node_link_closed(struct node *node, link_id link, const char *why, millis now);
/* Any message, but a request to use a key only if use_job_end has deferred it. */
void node_receive(struct node *node, link_id link, const struct link_peer *peer, struct span bytes,
                  millis now);
/* Call it after every batch of events, and at the time that it returns. */
millis node_tick(struct node *node, millis now);
