/*
 * The life of an epoch on a node: staged on disk, adopted once a poll finds a quorum holding it,
 * and erased once a higher one is adopted. There is no commit message and no abort.
 * See "Epochs" in docs/protocols.md.
 */
#pragma once

#include "node/staging.h"

MUST_USE bool lifecycle_serve_fetch(struct node *node, struct inbound_request *call,
                                    struct error *err);
MUST_USE bool lifecycle_take_record(struct node *node, unsigned peer, struct message *reply,
                                    struct error *err);
void lifecycle_tick(struct node *node);
