/* Taking signed entries from anyone, saving and logging them. See "Config" in docs/protocols.md. */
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
MUST_USE bool merge_save(struct node *node, struct config_item *item, struct error *err);
void merge_save_pending(struct node *node);

MUST_USE bool merge_serve_roster(struct node *node, struct inbound_request *call,
                                 struct error *err);
MUST_USE bool merge_take_roster(struct node *node, unsigned peer, struct message *reply,
                                struct error *err);
void merge_tick(struct node *node);
/* A poll has shown the peer's newest policy. */
void merge_take_notice(struct node *node, unsigned peer, const struct policy_head *head);
