/*
 * Generating a key among all nodes. Round 1 carries a hash of each member's commitments, so
 * that none can choose its own after seeing the others'. Round 2 carries the commitments and
 * values. The share stays in memory until the admin deals an epoch for it, with an empty share.
 *
 * The admin sends MESSAGE_GENERATE to every node, then has one lead, and repeats it until each
 * reply has the commitments. See "Generation" in docs/protocols.md.
 */
#pragma once

#include "node/runs/run.h"

extern const struct run_protocol keygen_protocol;

MUST_USE bool keygen_serve(struct node *node, struct inbound_request *call, struct error *err);
/* Whether the record is of the very sharing that this node has generated a share of. */
bool keygen_has_made(const struct keygen *keygen, const struct record *record);
void keygen_tick(struct node *node);
void keygen_forget(struct keygen *keygen);
