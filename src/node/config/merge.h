/*
 * Taking signed entries and policies from anyone, saving and logging them. See "Config" in
 * docs/protocols.md, and docs/custody.md.
 */
#pragma once

#include "node/state.h"
#include "protocol/policy_message.h"

/*
 * Verifies and installs the entry if it beats the known one, and returns the subject's item either
 * way. A revocation must apply even on a full disk, so an entry that cannot be saved still takes
 * effect: the item is then `unsaved`, and saving is retried.
 */
struct config_item *merge_entry(struct node *node, struct span encoded, struct error *err);
/* Merges the record's roster and key entry. Fails with ERROR_REVOKED for a deleted key. */
struct node_key *merge_record(struct node *node, const struct record *record, struct error *err);
/* The same two for what is on the node's own disk, whose signers may have retired since. */
struct config_item *merge_stored_entry(struct node *node, struct span encoded, struct error *err);
struct node_key *merge_stored_record(struct node *node, const struct record *record,
                                     struct error *err);
/* Takes the newest policy's roster, whatever its generation. */
MUST_USE bool merge_roster_of_policy(struct node *node, struct error *err);
/* Drops the entries that the newest policy ends. It does nothing until the manifest is whole. */
void merge_drop_ended(struct node *node);
MUST_USE bool merge_save(struct node *node, struct config_item *item, struct error *err);
void merge_save_pending(struct node *node);

/* Under a policy, a roster that is not valid is no error: the peer may have another policy. */
MUST_USE bool merge_roster(struct node *node, struct span encoded, struct error *err);
MUST_USE bool merge_serve_roster(struct node *node, struct inbound_request *call,
                                 struct error *err);
MUST_USE bool merge_take_roster(struct node *node, unsigned peer, struct message *reply,
                                struct error *err);

/* The rest is in merge_policy.c. */

MUST_USE bool merge_serve_policy(struct node *node, struct inbound_request *call,
                                 struct error *err);
MUST_USE bool merge_take_policy(struct node *node, unsigned peer, link_id link,
                                struct message *reply, struct error *err);
MUST_USE bool merge_serve_proposal(struct node *node, struct inbound_request *call,
                                   struct error *err);
MUST_USE bool merge_serve_page(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool merge_take_page(struct node *node, unsigned peer, struct message *reply,
                              struct error *err);
/* A poll has shown the peer's newest policy. */
void merge_take_notice(struct node *node, unsigned peer, const struct policy_head *head);
/* Whether the peer may have entries that this node cannot check yet. */
bool merge_is_behind(const struct node *node, unsigned peer);
/* Writes what the disk lacks of the policies and the manifest. */
void merge_save_policies(struct node *node);
